"""What every image format offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from levelseg.errors import InputError
from levelseg.hashes import digest, file_digest
from levelseg.imaging.grid import Grid, format_sizes
from levelseg.labels import LabelScheme

# Four times a whole body in 0.5 mm slices of 512×512.
MAX_VOXELS = 2**32
MAX_SIDE_VOXELS = 2**14
MAX_EXTENT_MM = 3000
MIN_EXTENT_MM = 2


class Source(ABC):
    """An image whose header has been read and checked, and whose voxels have not."""

    path: Path
    grid: Grid
    # The format that its mask is written in, unless another is asked for.
    mask_suffix = ".nii.gz"
    # Why that is not the image's own format, if it is not.
    mask_note = ""

    @property
    def files(self) -> list[Path]:
        """Every file that the image is read from."""
        return [self.path]

    @property
    def segment_names(self) -> dict[int, str]:
        """What a label map calls its values, in formats that say."""
        return {}

    def content_digest(self) -> str:
        return digest([file_digest(file) for file in self.files])

    @abstractmethod
    def read(self) -> np.ndarray:
        """The values on `grid`, with any scaling applied, in an array that the caller may change."""

    def encode_dicom_seg(self, mask: np.ndarray, scheme: LabelScheme) -> bytes:
        """`mask`, which lies on `grid`, as a DICOM SEG that refers to this image."""
        raise InputError(self.path, "is not a DICOM series, so its mask cannot be a DICOM SEG")


def checked_shape(path: Path, shape: Sequence[int]) -> tuple[int, ...]:
    """The shape less trailing axes of length 1, if it is one volume of a size that we take."""
    shape = tuple(int(size) for size in shape)
    if len(shape) < 3 or min(shape[:3]) < 2 or any(size != 1 for size in shape[3:]):
        raise InputError(path, f"must be one 3D volume of several slices, but has shape {format_sizes(shape)}")
    if math.prod(shape) > MAX_VOXELS or max(shape) > MAX_SIDE_VOXELS:
        limit = f"{MAX_VOXELS:,} voxels, and {MAX_SIDE_VOXELS:,} a side"
        raise InputError(path, f"must have at most {limit}, but has shape {format_sizes(shape)}")
    return shape[:3]


def checked_grid(path: Path, shape: tuple[int, ...], affine_mm: np.ndarray) -> Grid:
    """Refuse geometry that is missing or cannot be a patient's."""
    grid = Grid(shape, affine_mm)
    if not np.isfinite(affine_mm).all() or grid.voxel_ml * 1000 <= 0.1 * np.prod(grid.spacing_mm) or not grid.voxel_ml:
        raise InputError(
            path, "spacing unknown: its affine is singular or not finite; convert it again from the original"
        )
    if np.array_equal(np.abs(affine_mm), np.eye(4)) and sorted(shape)[1] >= 512:
        raise InputError(path, "spacing unknown: its affine is the identity; convert it again from the original")
    extent_mm = grid.spacing_mm * shape
    if extent_mm.max() > MAX_EXTENT_MM or extent_mm.max() < MIN_EXTENT_MM:
        rule = f"must span {MIN_EXTENT_MM} to {MAX_EXTENT_MM} mm"
        raise InputError(path, f"{rule}, but spans {format_sizes(extent_mm)} mm; correct the units in its header")
    return grid
