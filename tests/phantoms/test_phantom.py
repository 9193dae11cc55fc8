import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from levelseg.phantoms import make_phantom

TINY_MM = (6, 6, 6)


@pytest.fixture(scope="module")
def phantoms():
    return [make_phantom(seed, TINY_MM) for seed in range(12)]


def points_mm(phantom, mask):
    return nib.affines.apply_affine(phantom.affine, np.argwhere(mask))


def volume_ml(phantom, mask):
    return mask.sum() * abs(np.linalg.det(phantom.affine)) / 1000


def patient_spacing_mm(phantom):
    return np.abs(phantom.affine[:3, :3]).sum(axis=1)


def best_window_dice(image, mask):
    """The best Dice of any range of intensities, chosen with the answer in hand."""
    edges_hu = np.arange(-100, 400, 5)
    inside, total = (np.histogram(values, edges_hu)[0].cumsum() for values in (image[mask], image))
    return np.max(2 * (inside[:, None] - inside) / (np.abs(total[:, None] - total) + mask.sum()))


def test_default_phantom_has_a_scanners_types_and_geometry():
    phantom = make_phantom(0)
    x_mm, y_mm, z_mm = patient_spacing_mm(phantom)
    assert (phantom.image.dtype, phantom.label.dtype) == (np.int16, np.uint8)
    assert phantom.image.shape == phantom.label.shape
    assert phantom.image.flags.c_contiguous and phantom.label.flags.c_contiguous
    assert 1.5 <= x_mm == y_mm <= 2.5 <= z_mm <= 5
    assert phantom.affine[:3, 3].all()


def test_seed_decides_the_phantom(phantoms):
    assert np.array_equal(make_phantom(0, TINY_MM).image, phantoms[0].image)
    assert not np.array_equal(phantoms[1].image, phantoms[0].image)


def test_axis_order_varies_while_spacing_stays_with_the_patient():
    phantoms = [make_phantom(seed, (8, 9, 10)) for seed in range(8)]
    assert len({nib.aff2axcodes(phantom.affine) for phantom in phantoms}) > 4
    assert all(patient_spacing_mm(phantom).tolist() == [8, 9, 10] for phantom in phantoms)


@pytest.mark.parametrize("seed", range(3))
def test_anatomy_is_the_same_at_any_spacing(seed, phantoms):
    coarse, fine = phantoms[seed], make_phantom(seed, (3, 3, 4))
    to_fine = np.linalg.inv(fine.affine) @ coarse.affine
    label = ndimage.affine_transform(fine.label, to_fine, output_shape=coarse.label.shape, order=0)
    image = ndimage.affine_transform(fine.image, to_fine, output_shape=coarse.label.shape, order=1, mode="nearest")
    for value in (1, 2):
        assert (label[coarse.label == value] == value).mean() > 0.85
    assert np.corrcoef(image.clip(-200, 300).ravel(), coarse.image.clip(-200, 300).ravel())[0, 1] > 0.9


def test_two_whole_kidneys_of_adult_size_carry_a_tumour(phantoms):
    for phantom in phantoms:
        assert ndimage.label(phantom.label > 0, np.ones((3, 3, 3)))[1] == 2
        assert 200 < volume_ml(phantom, phantom.label == 1) < 450
        assert 6 < volume_ml(phantom, phantom.label == 2) < 230
        assert phantom.label[1:-1, 1:-1, 1:-1].sum() == phantom.label.sum()


def test_liver_lies_on_the_patients_right_above_the_kidneys(phantoms):
    for phantom in phantoms:
        smooth = ndimage.uniform_filter(phantom.image, 2)
        solid = ndimage.binary_erosion((smooth > 55) & (smooth < 130), iterations=3)
        liver_mm = np.median(points_mm(phantom, solid), axis=0)
        assert (liver_mm - points_mm(phantom, phantom.label == 1).mean(axis=0) > [25, 0, 25]).all()


def test_tissues_have_real_hounsfield_units(phantoms):
    for phantom in phantoms:
        assert phantom.image.min() == -1024
        assert np.median(phantom.image[np.abs(phantom.image + 100) < 60]) == pytest.approx(-100, abs=10)
        assert 70 < np.median(phantom.image[phantom.label == 1]) < 230
        assert 20 < np.median(phantom.image[phantom.label == 2]) < 175


def test_no_threshold_finds_kidney_or_tumour(phantoms):
    for phantom in phantoms:
        assert best_window_dice(phantom.image, phantom.label == 1) < 0.75
        assert best_window_dice(phantom.image, phantom.label == 2) < 0.3


def test_saved_case_reads_back_unchanged(phantoms, tmp_path):
    phantom, folder = phantoms[0], tmp_path / "data" / "case_0"
    phantom.save(folder)
    for name, voxels in (("imaging", phantom.image), ("segmentation", phantom.label)):
        volume = nib.load(folder / f"{name}.nii.gz")
        assert np.array_equal(volume.dataobj, voxels)
        assert volume.get_data_dtype() == voxels.dtype
        assert volume.header.get_xyzt_units()[0] == "mm"
        assert np.allclose(volume.get_sform(coded=True)[0], phantom.affine, atol=1e-3)
        assert np.allclose(volume.get_qform(coded=True)[0], phantom.affine, atol=0.01)


@pytest.mark.parametrize("spacing_mm", [(6, 6), (6, 0, 6), (6, -6, 6), (6, np.nan, 6)])
def test_bad_spacing_is_refused(spacing_mm):
    with pytest.raises(ValueError, match="three positive numbers"):
        make_phantom(0, spacing_mm)


def test_importing_does_not_load_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, levelseg.phantoms; sys.exit('torch' in sys.modules)"], check=True
    )
