"""From planes in DICOM's patient space (LPS+) to a grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from nibabel import affines
from pydicom import Dataset

from levelseg.dicom import tags
from levelseg.errors import InputError
from levelseg.imaging.grid import LPS_TO_RAS, Grid
from levelseg.imaging.source import checked_grid, checked_shape

SAME_POSITION_MM = 0.01
# Some scanners write positions with one decimal.
ROUNDING_MM = 0.11
# A quarter of a pixel across an image of 512.
_LAYOUT_TOLERANCE = 5e-4


@dataclass(frozen=True, order=True)
class Plane:
    """Where one image lies. Pairs are ordered along a row, then down a column."""

    size: tuple[int, int]
    spacing_mm: tuple[float, ...]
    cosines: tuple[float, ...]
    position_mm: tuple[float, ...]

    @cached_property
    def directions(self) -> np.ndarray:
        """Unit vectors along a row, down a column and through the plane, as the rows of a matrix."""
        in_plane = np.reshape(self.cosines, (2, 3))
        directions = np.vstack([in_plane, np.cross(*in_plane)])
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)

    def stacks_with(self, other: "Plane") -> bool:
        pairs = zip(self.spacing_mm + self.cosines, other.spacing_mm + other.cosines, strict=True)
        return self.size == other.size and all(abs(mine - theirs) <= _LAYOUT_TOLERANCE for mine, theirs in pairs)


def read_plane(path: Path, dataset: Dataset, frame: int) -> Plane:
    def require(group: str, keyword: str, count: int) -> tuple[float, ...]:
        found = tags.numbers(tags.frame_group(dataset, frame, group), keyword)
        if len(found) != count:
            raise InputError(path, f"must have {count} numbers in {keyword}, but has {len(found)}")
        return found

    position = require("PlanePositionSequence", "ImagePositionPatient", 3)
    cosines = require("PlaneOrientationSequence", "ImageOrientationPatient", 6)
    spacing = require("PixelMeasuresSequence", "PixelSpacing", 2)
    if min(spacing) <= 0:
        raise InputError(path, f"must have a positive PixelSpacing, but has {spacing}")
    row, column = cosines[:3], cosines[3:]
    overlap = sum(along * down for along, down in zip(row, column, strict=True))
    if max(abs(math.hypot(*row) - 1), abs(math.hypot(*column) - 1), abs(overlap)) > 0.02:
        raise InputError(path, f"must have perpendicular unit vectors in ImageOrientationPatient, but has {cosines}")
    return Plane((int(dataset.Columns), int(dataset.Rows)), spacing[::-1], cosines, position)


def depths_mm(planes: Sequence[Plane]) -> np.ndarray:
    """How far each of these parallel planes lies along their normal."""
    return np.array([plane.position_mm for plane in planes]) @ planes[0].directions[2]


def stack_grid(path: Path, planes: Sequence[Plane]) -> Grid:
    """The grid of which these planes, in order of depth, are all the slices."""
    gaps_mm = np.diff(depths_mm(planes))
    if repeats := np.count_nonzero(gaps_mm < SAME_POSITION_MM):
        found = f"{repeats} of its {len(planes)} repeat one, and no tag tells them apart"
        raise InputError(path, f"must have one slice at each position, but {found}; put each scan in its own folder")
    return sparse_grid(path, planes, np.arange(len(planes)))


def sparse_grid(path: Path, planes: Sequence[Plane], indices: np.ndarray) -> Grid:
    """The grid, indexed by column, row and slice, that has each plane at its slice index. Tilt makes it sheared."""
    shape = checked_shape(path, (*planes[0].size, indices.max() + 1))
    first, last = planes[int(indices.argmin())], planes[int(indices.argmax())]
    span_mm = np.subtract(last.position_mm, first.position_mm)
    along_row, down_column, normal = first.directions
    straight_mm = normal * (span_mm @ normal)
    step_mm = span_mm / indices.max()
    _require_even(path, planes, first.position_mm + np.outer(indices, step_mm), float(step_mm @ normal))
    if np.linalg.norm(span_mm - straight_mm) <= ROUNDING_MM:
        step_mm = straight_mm / indices.max()
    axes_mm = np.column_stack([along_row * first.spacing_mm[0], down_column * first.spacing_mm[1], step_mm])
    return checked_grid(path, shape, LPS_TO_RAS @ affines.from_matvec(axes_mm, first.position_mm))


def _require_even(path: Path, planes: Sequence[Plane], expected_mm: np.ndarray, step_mm: float) -> None:
    errors_mm = np.array([plane.position_mm for plane in planes]) - expected_mm
    # One missing slice moves some other by at least a third of a step.
    tolerance_mm = min(step_mm / 4, max(ROUNDING_MM, step_mm / 10))
    if np.abs(errors_mm @ planes[0].directions[2]).max() > tolerance_mm:
        gaps_mm = np.diff(np.unique(depths_mm(planes)))
        found = f"they lie {gaps_mm.min():.3g} to {gaps_mm.max():.3g} mm apart"
        raise InputError(path, f"must have evenly spaced slices, but {found}; if some are missing, copy it again")
    if (aside_mm := np.abs(errors_mm @ planes[0].directions[:2].T).max()) > max(tolerance_mm, 2 * ROUNDING_MM):
        raise InputError(path, f"must have its slices in a straight line, but one is {aside_mm:.3g} mm to the side")
