"""What the DICOM tests share."""

import numpy as np
import SimpleITK as sitk
from nibabel import affines
from scipy.spatial.transform import Rotation

from levelseg.dicom import survey
from tests.dicom.synthetic import AXIAL

# No two sides are alike, and a frame of single bits does not fill its last byte.
CT = np.random.default_rng(0).integers(-1000, 1500, (13, 11, 6)).astype(np.int16)
MASK = np.random.default_rng(1).integers(0, 3, CT.shape).astype(np.uint8) * (np.arange(6) % 5 > 0).astype(np.uint8)


def _turned(*degrees):
    return affines.from_matvec(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()) @ AXIAL


AFFINES = {
    "axial": AXIAL,
    "feet first": AXIAL @ np.diag([1, 1, -1, 1]),
    "coronal": _turned(90, 0, 0),
    "sagittal": _turned(90, 0, 90),
    "oblique": _turned(20, -35, 50),
    "tilted": np.column_stack([_turned(18, 0, 0)[:, :2], AXIAL[:, 2:]]),
}


def survey_of(folder):
    return survey(list(folder.iterdir()))


def only_volume(folder):
    found = survey_of(folder)
    assert not found.refused
    (volume,) = found.volumes
    return volume


def only_refusal(folder):
    found = survey_of(folder)
    assert not found.volumes
    (refusal,) = found.refused
    return refusal


def assert_same_in_patient(source, array, affine_ras, tolerance_voxels=0.01):
    """Every voxel of `array` is found in `source` at the same place, whatever the order of its axes."""
    read = source.read()
    assert read.size == array.size
    to_source = np.linalg.inv(source.grid.affine) @ affine_ras
    for index in range(array.shape[2]):
        voxels = np.indices((*array.shape[:2], 1)).reshape(3, -1).T + np.array([0, 0, index])
        places = affines.apply_affine(to_source, voxels)
        nearest = np.rint(places).astype(int)
        assert np.abs(places - nearest).max() <= tolerance_voxels and nearest.min() >= 0
        assert np.array_equal(read[tuple(nearest.T)], array[:, :, index].ravel())


def from_itk(image):
    """The array, and the affine to RAS+."""
    axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return sitk.GetArrayFromImage(image).T, np.diag([-1, -1, 1, 1]) @ affines.from_matvec(axes, image.GetOrigin())
