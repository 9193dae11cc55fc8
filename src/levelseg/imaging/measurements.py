"""What a reader would measure in a mask: each side's volume, and each lesion."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial import ConvexHull, distance

from levelseg.imaging.grid import Grid, bounding_box, joint_box, widened
from levelseg.imaging.lesions import number_lesions
from levelseg.imaging.reading import Volume
from levelseg.imaging.sides import midline_mm
from levelseg.labels import LabelScheme


@dataclass(frozen=True)
class Lesion:
    """
    Attributes:
        number: from 1 for the largest of its label.
        side: "left" or "right": that of the paired organ which it touches, or else its own.
        longest_diameter_mm: in any direction, between the centres of two voxels.
        centre_mm: its voxel nearest to its middle, in RAS+.
    """

    label: str
    number: int
    side: str
    volume_ml: float
    longest_diameter_mm: float
    mean_hu: float
    centre_mm: tuple[float, ...]


@dataclass(frozen=True)
class Measurements:
    """`sides_ml` has such names as "kidney_left"."""

    sides_ml: dict[str, float]
    lesions: list[Lesion]


def measure(scan: Volume, mask: np.ndarray, scheme: LabelScheme) -> Measurements:
    box = joint_box(mask)
    labels, hu, grid = mask[box], scan.array[box], scan.grid.cropped(box)
    midline = midline_mm(scan, mask, box) if labels.size else 0
    sides_ml: dict[str, float] = {}
    organs = np.zeros_like(labels, bool)
    for name in (name for name in scheme.names[1:] if name in scheme.paired):
        organs |= (organ := labels == scheme.labels[name])
        right = np.count_nonzero(organ & _lies_right(grid, midline))
        counts = {"left": np.count_nonzero(organ) - right, "right": right}
        sides_ml |= {f"{name}_{side}": float(number * grid.voxel_ml) for side, number in counts.items()}
    lesions = []
    for name in scheme.lesion_names:
        near = bounding_box(is_lesion := labels == scheme.labels[name], margin_voxels=1) or joint_box(is_lesion)
        parts, count = number_lesions(is_lesion[near], grid.voxel_ml)
        for number, tight in enumerate(ndimage.find_objects(parts) if count else (), start=1):
            own = widened(tight, 1, parts.shape)
            arrays = parts[own] == number, hu[near][own], organs[near][own]
            lesions.append(_lesion(name, number, *arrays, grid.cropped(near).cropped(own), midline))
    return Measurements(sides_ml, lesions)


def _lesion(
    name: str, number: int, inside: np.ndarray, hu: np.ndarray, organs: np.ndarray, grid: Grid, midline: float
) -> Lesion:
    touched = organs & ndimage.maximum_filter(inside, 3)
    is_right = _lies_right(grid, midline)[touched if touched.any() else inside].mean() > 0.5
    voxels = np.argwhere(inside)
    centre = voxels[np.square((voxels - voxels.mean(0)) * grid.spacing_mm).sum(1).argmin()]
    return Lesion(
        name,
        number,
        "right" if is_right else "left",
        len(voxels) * grid.voxel_ml,
        _longest_diameter_mm(inside, grid),
        float(hu[inside].mean(dtype=float)),
        tuple(apply_affine(grid.affine, centre).tolist()),
    )


def _longest_diameter_mm(inside: np.ndarray, grid: Grid) -> float:
    """Its ends are corners of the convex hull, and such a corner has a free neighbour along every axis."""
    padded, corners = np.pad(inside, 1), inside.copy()
    for axis in range(3):
        corners &= ~(np.roll(padded, 1, axis) & np.roll(padded, -1, axis))[1:-1, 1:-1, 1:-1]
    points_mm = apply_affine(grid.affine, np.argwhere(corners))
    if len(points_mm) > 1000:
        points_mm = points_mm[ConvexHull(points_mm, qhull_options="QJ").vertices]
    return float(distance.pdist(points_mm).max(initial=grid.spacing_mm.min()))


def _lies_right(grid: Grid, midline: float) -> np.ndarray:
    first, second, third = (
        index * np.float32(step)
        for index, step in zip(np.indices(grid.shape, np.float32, sparse=True), grid.affine[0], strict=False)
    )
    return np.asarray(first + second > np.float32(midline - grid.affine[0, 3]) - third)
