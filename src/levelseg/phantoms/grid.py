"""Voxel positions in patient space: x to the patient's right, y to the front, z to the head."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from levelseg.imaging.grid import Box


@dataclass(frozen=True)
class Grid:
    """The voxel centres along x, y and z, ascending, in mm from the middle of the field of view."""

    axes_mm: tuple[np.ndarray, ...]
    spacing_mm: np.ndarray

    @classmethod
    def centred(cls, shape: ArrayLike, spacing_mm: np.ndarray) -> Grid:
        axes_mm = [(np.arange(n) - (n - 1) / 2) * step for n, step in zip(np.asarray(shape), spacing_mm, strict=True)]
        return cls(tuple(axis.astype(np.float32) for axis in axes_mm), spacing_mm)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes_mm)

    def __getitem__(self, box: Box) -> Grid:
        axes_mm = tuple(axis[part] for axis, part in zip(self.axes_mm, box, strict=True))
        return Grid(axes_mm, self.spacing_mm * [part.step or 1 for part in box])

    def box(self, low_mm: np.ndarray, high_mm: np.ndarray) -> Box:
        """The voxels between two corners; empty where they lie outside the grid."""
        bounds = zip(self.axes_mm, low_mm, high_mm, strict=True)
        return tuple(slice(*axis.searchsorted([low, high])) for axis, low, high in bounds)

    def offsets_mm(self, origin_mm: ArrayLike = (0, 0, 0)) -> tuple[np.ndarray, ...]:
        """x, y and z from a point, shaped to broadcast against each other."""
        origin = np.asarray(origin_mm, dtype=np.float32)
        return np.ix_(*(axis - start for axis, start in zip(self.axes_mm, origin, strict=True)))

    def points_mm(self, mask: np.ndarray) -> np.ndarray:
        """The positions of a mask's voxels, a row each. A 2D mask gives x and y."""
        return np.stack([axis[index] for axis, index in zip(self.axes_mm, mask.nonzero(), strict=False)], axis=1)


def resample(values: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """Interpolate linearly into a new array, repeating the edge beyond the source."""
    # The strided gather along z comes before the array has grown along y.
    for axis in (0, 2, 1):
        values = _resample_axis(values, axis, source.axes_mm[axis], target.axes_mm[axis])
    return values


def _resample_axis(values: np.ndarray, axis: int, source_mm: np.ndarray, target_mm: np.ndarray) -> np.ndarray:
    index = np.interp(target_mm, source_mm, np.arange(len(source_mm)))
    below = index.astype(int)
    weight = (index - below).astype(np.float32).reshape([-1 if other == axis else 1 for other in range(3)])
    result = values.take(below, axis)
    if weight.any():
        rise = values.take(below + 1, axis, mode="clip")
        rise -= result
        rise *= weight
        result += rise
    return result
