"""Where voxels lie in the patient."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from nibabel import affines, orientations

Box = tuple[slice, ...]

# Headers hold float32. Spacings are rounded past that noise, so that one scan gives one result however it is stored.
SPACING_DECIMALS = 5
# DICOM and ITK count towards the left and the back.
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Grid:
    """A shape, and the affine from voxel indices to millimetres towards the patient's right, front and head (RAS+)."""

    shape: tuple[int, ...]
    affine: np.ndarray

    def __str__(self) -> str:
        origin = ", ".join(f"{value:.1f}" for value in self.affine[:3, 3])
        return f"{format_sizes(self.shape)} voxels of {format_sizes(self.spacing_mm)} mm, {self.axes}, at ({origin})"

    @property
    def spacing_mm(self) -> np.ndarray:
        return affines.voxel_sizes(self.affine).round(SPACING_DECIMALS)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def axes(self) -> str:
        """The direction that each axis runs towards, such as "IPL"."""
        return "".join(orientations.aff2axcodes(self.affine))

    @property
    def orientation(self) -> np.ndarray:
        """nibabel's table of the axis order and flips that lead to RAS."""
        return orientations.io_orientation(self.affine)

    def as_ras(self) -> "Grid":
        """The same voxels, with the axes ordered and flipped to lie nearest to RAS."""
        return self.reoriented(self.orientation)

    def reoriented(self, orientation: np.ndarray) -> "Grid":
        shape = tuple(self.shape[axis] for axis in np.argsort(orientation[:, 0]))
        return Grid(shape, self.affine @ orientations.inv_ornt_aff(orientation, self.shape))

    def cropped(self, box: Box) -> "Grid":
        shift = affines.from_matvec(np.eye(3), [side.start for side in box])
        return Grid(tuple(side.stop - side.start for side in box), self.affine @ shift)

    def corners_mm(self, margin_voxels: float = 0.0) -> np.ndarray:
        """The centres of the eight corner voxels, moved outwards by a margin."""
        ends = [(-margin_voxels, size - 1 + margin_voxels) for size in self.shape]
        return affines.apply_affine(self.affine, list(itertools.product(*ends)))

    def matches(self, other: "Grid", tolerance_voxels: float = 1 / 3) -> bool:
        """Whether both hold the same voxels, in any axis order. Header rounding passes."""
        mine, theirs = self.as_ras(), other.as_ras()
        offsets = (mine.corners_mm() - theirs.corners_mm()) @ np.linalg.inv(mine.affine[:3, :3]).T
        return mine.shape == theirs.shape and bool(np.abs(offsets).max() <= tolerance_voxels)

    def upright(self, spacing_mm: Sequence[float], axes: str = "RAS") -> "Grid":
        """A grid of this spacing that runs exactly along the patient's axes, and covers the same space."""
        corners = self.corners_mm(margin_voxels=0.5)
        low, high = corners.min(axis=0), corners.max(axis=0)
        from_ras = _orientation_from_ras(orientations.axcodes2ornt(axes))
        spacing = np.asarray(spacing_mm, dtype=float)[from_ras[:, 0].astype(int)]
        shape = np.maximum(1, np.floor(((high - low) / spacing).round(2) + 0.5)).astype(int)
        origin = (low + high) / 2 - spacing * (shape - 1) / 2
        return Grid(tuple(shape.tolist()), affines.from_matvec(np.diag(spacing), origin)).reoriented(from_ras)

    def box_around(self, points_mm: np.ndarray) -> Box:
        """The smallest block of voxels that holds these points, cut to the grid."""
        indices = affines.apply_affine(np.linalg.inv(self.affine), points_mm)
        low = np.clip(np.floor(indices.min(axis=0)), 0, np.array(self.shape) - 1)
        high = np.clip(np.ceil(indices.max(axis=0)) + 1, low + 1, self.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))


def to_ras(array: np.ndarray, grid: Grid) -> np.ndarray:
    """A view of `array`, which lies on `grid`, as it lies on `grid.as_ras()`."""
    return orientations.apply_orientation(array, grid.orientation)


def from_ras(array: np.ndarray, grid: Grid) -> np.ndarray:
    """The inverse of `to_ras`."""
    return orientations.apply_orientation(array, _orientation_from_ras(grid.orientation))


def _orientation_from_ras(orientation: np.ndarray) -> np.ndarray:
    return orientations.ornt_transform(orientations.axcodes2ornt("RAS"[: len(orientation)]), orientation)


def bounding_box(mask: np.ndarray, margin_voxels: int = 0) -> Box | None:
    """The smallest block that holds every non-zero voxel, or None if there is none."""
    # `any` would first turn each byte into a boolean. The axis that is outermost in memory is the quickest to cut.
    holds_any, box = np.max if mask.dtype == np.uint8 and mask.size else np.any, [slice(None)] * mask.ndim
    shape = mask.shape
    for axis in np.argsort(np.abs(mask.strides))[::-1].tolist():
        others = tuple(other for other in range(mask.ndim) if other != axis)
        filled = np.flatnonzero(holds_any(mask, axis=others))
        if not filled.size:
            return None
        box[axis] = slice(int(filled[0]), int(filled[-1]) + 1)
        mask = holds_any(mask[(*[slice(None)] * axis, box[axis])], axis=axis, keepdims=True)
    return widened(tuple(box), margin_voxels, shape)


def widened(box: Box, margin_voxels: int | np.ndarray, shape: Sequence[int]) -> Box:
    """With one margin, or one for each axis, and cut to `shape`."""
    sides = zip(box, np.broadcast_to(margin_voxels, len(shape)).tolist(), shape, strict=True)
    return tuple(slice(max(0, side.start - far), min(size, side.stop + far)) for side, far, size in sides)


def placed_in(outer: Box, inner: Box) -> Box:
    """`inner` is counted from the corner of `outer`. This is where it lies in the whole."""
    return tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(outer, inner, strict=True))


def joint_box(*masks: np.ndarray) -> Box:
    """The smallest block that holds every non-zero voxel of them all. It is empty if there is none."""
    boxes = [box for mask in masks if (box := bounding_box(mask))] or [(slice(0, 0),) * masks[0].ndim]
    sides = zip(*boxes, strict=True)
    return tuple(slice(min(side.start for side in each), max(side.stop for side in each)) for each in sides)


def format_sizes(sizes: Sequence[float] | np.ndarray) -> str:
    return "×".join(str(size) if isinstance(size, int | np.integer) else f"{size:.3g}" for size in sizes)
