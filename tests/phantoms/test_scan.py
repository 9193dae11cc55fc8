from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from levelseg.phantoms import paint_scan

REAL_LABELS = Path(__file__).parents[3] / "shared" / "data" / "ct" / "kits19_labels"
AFFINE = np.diag([6.0, 6.0, 6.0, 1.0])
LEFT_KIDNEY, RIGHT_KIDNEY = np.s_[23:32, 26:34, 8:26], np.s_[48:57, 26:34, 8:26]


def label_map(*parts):
    label = np.zeros((80, 70, 34), dtype=np.uint8)
    for box, value in parts:
        label[box] = value
    return label


def assert_body_encloses(label, image):
    """Looking along x and y from any labelled voxel, muscle or bone comes before the edge of the scan."""
    wall = (image > 0) & ~ndimage.binary_dilation(label > 0)
    for axis in (0, 1):
        before = wall.cumsum(axis)
        after = wall.sum(axis, keepdims=True) - before
        assert (np.minimum(before, after)[label > 0] > 0).mean() > 0.95
    assert np.percentile(image[ndimage.binary_dilation(label > 0)], 0.5) > -250


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param([(LEFT_KIDNEY, 1), (RIGHT_KIDNEY, 1)], id="two kidneys"),
        pytest.param([(LEFT_KIDNEY, 1)], id="left kidney alone"),
        pytest.param([(RIGHT_KIDNEY, 2)], id="tumour alone"),
        pytest.param([(LEFT_KIDNEY, 1), (RIGHT_KIDNEY, 1), (np.s_[30:50, 31:35, 8:13], 1)], id="horseshoe"),
        pytest.param([(LEFT_KIDNEY, 1), (RIGHT_KIDNEY, 1), (np.s_[42:66, 30:54, 3:31], 2)], id="huge tumour"),
    ],
)
def test_body_encloses_the_label(parts):
    label = label_map(*parts)
    assert_body_encloses(label, paint_scan(label, AFFINE, seed=0))


def test_empty_label_gives_a_body_in_air():
    image = paint_scan(label_map(), AFFINE, seed=0)
    assert np.median(image[0]) == pytest.approx(-1000, abs=5)
    assert np.median(image[30:50, 25:45]) > -120


@pytest.mark.parametrize("axes", ["IPL", "LPS", "ASR"])
def test_axis_order_changes_only_the_storage(axes):
    ras = nib.Nifti1Image(label_map((LEFT_KIDNEY, 1), (RIGHT_KIDNEY, 2)), np.diag([5.0, 6.0, 7.0, 1.0]))
    change = nib.orientations.ornt_transform(nib.io_orientation(ras.affine), nib.orientations.axcodes2ornt(axes))
    stored = ras.as_reoriented(change)
    expected = nib.apply_orientation(paint_scan(ras.dataobj, ras.affine, seed=1), change)
    assert np.array_equal(paint_scan(stored.dataobj, stored.affine, seed=1), expected)


def test_outline_is_painted_at_full_resolution():
    label = np.zeros((60, 60, 60), dtype=np.uint8)
    label[21:41, 10:50, 10:50] = 1
    # Off centre, since the renal vessels end in the middle of a kidney.
    profile_hu = paint_scan(label, np.diag([0.5, 0.5, 0.5, 1.0]), seed=0)[:, 14:20, 14:20].mean(axis=(1, 2))
    half_way_hu = (profile_hu[25] + profile_hu[16]) / 2
    assert np.array_equal(profile_hu[16:46] > half_way_hu, label[16:46, 30, 30])


@pytest.mark.parametrize("shape", [(1, 1, 1), (40, 40, 1), (3, 3, 3)])
@pytest.mark.parametrize("spacing_mm", [0.5, 5.0])
def test_scan_that_is_all_label_is_painted(shape, spacing_mm):
    image = paint_scan(np.ones(shape), np.diag([spacing_mm] * 3 + [1]), seed=0)
    assert (image.shape, image.dtype) == (shape, np.int16)


@pytest.mark.parametrize(
    ("label", "affine", "rule"),
    [
        (np.zeros((4, 4)), AFFINE, "3D volume"),
        (np.full((4, 4, 4), 3), AFFINE, "only 0, 1 and 2"),
        (np.zeros((4, 4, 4)), np.zeros((4, 4)), "invertible"),
    ],
)
def test_bad_input_is_refused(label, affine, rule):
    with pytest.raises(ValueError, match=rule):
        paint_scan(label, affine, seed=0)


@pytest.mark.skipif(not REAL_LABELS.is_dir(), reason="needs the KiTS19 label maps")
def test_real_label_map_gets_bright_kidneys_inside_a_body():
    volume = nib.load(REAL_LABELS / "case_00007" / "segmentation.nii.gz").slicer[:, ::3, ::3]
    label = np.asarray(volume.dataobj)
    image = paint_scan(label, volume.affine, seed=0)
    assert 80 < np.median(image[label == 1]) < 230
    assert_body_encloses(label.T, image.T)
