"""However a scan is stored, its mask lies at the same place in the patient."""

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
import torch
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from levelseg import Segmenter
from levelseg.evaluation.dice import dice
from tests.helpers import orientations, voxels

CENTRE_MM = np.array([-40.0, 130.0, 700.0])
storages = st.sampled_from(["int16.nii.gz", "float32.nii", "float64.nii.gz", "int32.nrrd", "float32.mha", "int16.mhd"])


def store(folder, array, affine, storage):
    """Each format is written, and below read, by another reader than ours."""
    array, path = array.astype(storage.partition(".")[0]), folder / storage
    if ".nii" in storage:
        nib.Nifti1Image(array, affine).to_filename(path)
        return path
    lps, image = np.diag([-1, -1, 1, 1]) @ affine, SimpleITK.GetImageFromArray(array.T)
    image.SetSpacing(np.linalg.norm(lps[:3, :3], axis=0).tolist())
    image.SetDirection((lps[:3, :3] / image.GetSpacing()).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    SimpleITK.WriteImage(image, path)
    return path


def segment(segmenter, path):
    mask = segmenter(path)
    saved = path.with_name(f"mask{mask.source.mask_suffix}")
    mask.save(saved)
    if ".nii" in saved.name:
        return nib.load(saved)
    image = SimpleITK.ReadImage(saved)
    lps = from_matvec(np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin())
    return nib.Nifti1Image(SimpleITK.GetArrayFromImage(image).T, np.diag([-1, -1, 1, 1]) @ lps)


@pytest.fixture(scope="module")
def trained(run):
    return Segmenter.load(run)


@given(orientations, storages)
def test_axis_order_flips_and_storage_change_no_voxel(trained, run, data, tmp_path_factory, orientation, storage):
    stored = nib.load(data / "case_00000" / "imaging.nii.gz").as_reoriented(orientation)
    path = store(tmp_path_factory.mktemp("scan"), np.asarray(stored.dataobj), stored.affine, storage)
    found = nib.as_closest_canonical(segment(trained, path))
    clean = nib.as_closest_canonical(nib.load(run / "validation" / "case_00000_seg.nii.gz"))
    assert np.count_nonzero(clean.dataobj) > 1000
    np.testing.assert_array_equal(found.dataobj, clean.dataobj)
    np.testing.assert_allclose(found.affine, clean.affine, atol=1e-3)


def scene(matrix):
    """A lopsided bright body in fat, sampled on any grid round it."""
    shape = np.ceil(np.linalg.norm(np.linalg.inv(matrix), axis=1) * 112).astype(int)
    affine = from_matvec(matrix, CENTRE_MM - matrix @ (shape - 1) / 2)
    places = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1)) - CENTRE_MM
    balls = (([8, -5, 3], 38), ([-22, 18, -14], 20))
    depth_mm = np.max([radius - np.linalg.norm(places - centre, axis=-1) for centre, radius in balls], axis=0)
    return np.rint(50 + 150 * np.tanh(depth_mm / 6)), affine


@pytest.fixture(scope="module")
def thresholding(run):
    """The default recipe's whole pipeline round a network that knows nothing, so that only geometry can differ."""
    segmenter = Segmenter.load(run, spacing_mm=[1.62, 1.62, 3.22], precision="float32")
    threshold = torch.nn.Conv3d(1, 3, 1)
    threshold.weight.data = torch.tensor([0.0, 1, 0]).view(3, 1, 1, 1, 1)
    threshold.bias.data = torch.tensor([0, (101 - 50) / 76.9, -1])
    segmenter.network.forward = threshold.forward
    return segmenter


@pytest.fixture(scope="module")
def clean(thresholding, tmp_path_factory):
    path = store(tmp_path_factory.mktemp("clean"), *scene(np.eye(3) * 0.8), "int16.nii")
    mask = segment(thresholding, path)
    assert dice(np.asarray(mask.dataobj) > 0, voxels(path) > 50) > 0.99
    return mask


@given(
    orientations,
    st.tuples(st.floats(1.2, 2), st.floats(1.2, 2), st.floats(1.2, 5)),
    st.tuples(*[st.floats(-45, 45)] * 3),
    st.sampled_from([0, 1e-4, 0.3]),
    storages,
)
def test_rotation_spacing_and_shear_leave_the_mask_in_place(
    thresholding, clean, tmp_path_factory, orientation, spacing, degrees, shear, storage
):
    sheared = np.array([[1, 0, 0], [0, 1, shear], [0, 0, 1]])
    array, affine = scene(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() @ sheared @ np.diag(spacing))
    stored = nib.Nifti1Image(array, affine).as_reoriented(orientation)
    mask = segment(thresholding, store(tmp_path_factory.mktemp("scan"), stored.get_fdata(), stored.affine, storage))
    to_clean = np.linalg.inv(clean.affine) @ mask.affine
    expected = ndimage.affine_transform(clean.get_fdata(), to_clean, output_shape=mask.shape, order=1) > 0.5
    assert dice(np.asarray(mask.dataobj) > 0, expected) >= 0.99


@pytest.mark.parametrize("shape", [(512, 796, 4), (24, 24, 1100)])
def test_wide_thin_and_long_scans_are_segmented(thresholding, shape):
    array = np.full(shape, -100, np.int16)
    array[4:20, 4:20] = 200
    mask = thresholding(nib.Nifti1Image(array, np.diag([0.7, 0.7, 0.5, 1])))
    assert dice(mask.array > 0, array > 0) > 0.9
