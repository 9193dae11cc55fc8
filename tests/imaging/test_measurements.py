import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

from benchmarks.metrics import SCHEME
from levelseg.imaging import read_labels, read_scan
from levelseg.imaging.grid import joint_box
from levelseg.imaging.measurements import measure
from levelseg.imaging.sides import midline_mm
from tests.helpers import REAL_CT, needs_real_ct, orientations

BALL_ML = 4 / 3 * np.pi / 1000


def patient(shapes, tilt=(0, 0, 0), shift_mm=0, spine=True):
    """Ellipsoids of (label, HU, centre, radii) in a body that lies `shift_mm` from the middle, far from the origin."""
    matrix = Rotation.from_euler("xyz", tilt, degrees=True).as_matrix() * [1.5, 1.25, 2]
    shape = (160, 112, 50)
    affine = from_matvec(matrix, [500, 0, 0] - matrix @ shape / 2)
    points = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1)) - [500 + shift_mm, 0, 0]
    hu, mask = np.full(shape, -1000, np.int16), np.zeros(shape, np.uint8)
    body = [(0, 30, (0, 0, 0), (110, 60, 900)), *[(0, 500, (0, -30, 0), (12, 12, 900))] * spine]
    for label, value, centre, radii in (*body, *shapes):
        inside = np.square((points - centre) / radii).sum(-1) <= 1
        hu[inside], mask[inside] = value, label
    return nib.Nifti1Image(hu, affine), nib.Nifti1Image(mask, affine)


def measured(images):
    return measure(read_scan(images[0]), np.asarray(images[1].dataobj), SCHEME)


@settings(max_examples=8)
@given(orientations, st.tuples(*[st.sampled_from([0, 0, 12, -20])] * 3))
def test_shapes_of_known_size_in_any_orientation(orientation, tilt):
    shapes = [
        (1, 180, (55, -15, 0), (20, 18, 22)),
        (1, 180, (-55, -15, 0), (15, 15, 15)),
        (2, 60, (-50, 25, 0), (21, 10, 10)),
        (2, 90, (50, 25, 0), (9, 9, 9)),
    ]
    found = measured([image.as_reoriented(orientation) for image in patient(shapes, tilt)])
    expected = {"kidney_left": BALL_ML * 15**3, "kidney_right": BALL_ML * 20 * 18 * 22}
    assert found.sides_ml == pytest.approx(expected, rel=0.03)
    assert [(each.number, each.side, each.mean_hu) for each in found.lesions] == [(1, "left", 60), (2, "right", 90)]
    assert [each.volume_ml for each in found.lesions] == pytest.approx([BALL_ML * 2100, BALL_ML * 729], rel=0.04)
    assert [each.longest_diameter_mm for each in found.lesions] == pytest.approx([42, 18], abs=1.6)
    assert found.lesions[0].centre_mm == pytest.approx((450, 25, 0), abs=1.5)


@pytest.mark.parametrize(("shift_mm", "spine"), [(-60, True), (0, False)])
def test_a_single_kidney_has_its_side_wherever_the_patient_lies(shift_mm, spine):
    found = measured(patient([(1, 180, (45, -15, 0), (20, 20, 20))], shift_mm=shift_mm, spine=spine))
    assert found.sides_ml == pytest.approx({"kidney_left": 0, "kidney_right": BALL_ML * 8000}, rel=0.03)


def test_a_tumour_that_grows_across_the_midline_keeps_its_kidneys_side():
    found = measured(patient([(1, 180, (50, 15, 0), (20, 20, 20)), (2, 60, (-10, 15, 0), (45, 15, 15))]))
    assert [lesion.side for lesion in found.lesions] == ["right"]


def test_an_empty_mask_and_a_flat_lesion():
    assert measured(patient([])).sides_ml == {"kidney_left": 0, "kidney_right": 0}
    (lesion,) = measured(patient([(2, 60, (50, 0, 0), (15, 15, 0.5))])).lesions
    assert lesion.longest_diameter_mm == pytest.approx(30, abs=1)


@needs_real_ct
@pytest.mark.parametrize("case", ["case_00000", "case_00001"])
def test_a_real_midline_lies_well_between_the_kidneys(case):
    scan = read_scan(REAL_CT / "kits19_3mm" / case / "imaging.nii.gz")
    mask = read_labels(REAL_CT / "kits19_3mm" / case / "segmentation.nii.gz", SCHEME).array
    across_mm = apply_affine(scan.grid.affine, np.argwhere(mask))[:, 0] - midline_mm(scan, mask, joint_box(mask))
    assert across_mm[across_mm < 0].max() < -20 and across_mm[across_mm > 0].min() > 20
