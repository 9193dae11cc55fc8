"""Distances between two masks' surfaces, as the challenges define them (Nikolov et al., arXiv:1809.04430).

A surface is a set of elements, one at each corner where voxels of both kinds meet, and each counts by its area. Most
lie within a few voxels of the other surface, so looking there first spares a distance transform of the whole block.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

REACH_VOXELS = 4
MOST_OFFSETS = 150


class Surface(NamedTuple):
    """Each element's distance to the other surface, and its area."""

    distances_mm: np.ndarray
    areas_mm2: np.ndarray

    def percentile_mm(self, percent: float) -> float:
        return float(np.percentile(self.distances_mm, percent, weights=self.areas_mm2, method="inverted_cdf"))


class SurfacePair:
    """Of two boolean masks in 2D or 3D, neither of them empty. A mask that reaches the edge is closed there."""

    def __init__(self, one: np.ndarray, other: np.ndarray, spacing_mm: Sequence[float]) -> None:
        areas_mm2 = _areas_mm2(tuple(spacing_mm))
        order = np.argsort(np.abs(one.strides))[::-1].tolist()  # As it lies in memory.
        first, second = (_elements(mask.transpose(order), order) for mask in (one, other))
        steps_mm = np.array(spacing_mm)[order]
        self.surfaces = [
            Surface(_distances_mm(own, theirs, steps_mm), areas_mm2[own.codes])
            for own, theirs in ((first, second), (second, first))
        ]
        self._both = Surface(*map(np.concatenate, zip(*self.surfaces, strict=True)))

    def dice(self, tolerance_mm: float) -> float:
        """The share of both surfaces that lies within the tolerance of the other."""
        return float(np.average(self._both.distances_mm <= tolerance_mm, weights=self._both.areas_mm2))

    def hausdorff_mm(self, percent: float) -> float:
        """The greater of the two surfaces' percentiles."""
        return max(surface.percentile_mm(percent) for surface in self.surfaces)

    def mean_distance_mm(self) -> float:
        """Over both surfaces together."""
        return float(np.average(self._both.distances_mm, weights=self._both.areas_mm2))


class _Elements(NamedTuple):
    """`places` index the flattened `is_element`. Each code has a bit for each voxel round that corner."""

    is_element: np.ndarray
    places: np.ndarray
    codes: np.ndarray


def _elements(mask: np.ndarray, axes: Sequence[int]) -> _Elements:
    padded = np.zeros([size + 2 * REACH_VOXELS + 2 for size in mask.shape], np.uint8)
    padded[(slice(REACH_VOXELS + 1, -REACH_VOXELS - 1),) * mask.ndim] = mask
    codes, spare = padded.reshape(-1), np.zeros(padded.size, np.uint8)
    for axis, shift in zip(axes, padded.strides, strict=True):
        np.multiply(codes, np.uint8(2**2 ** (mask.ndim - 1 - axis)), out=spare)
        spare[:-shift] += codes[shift:]
        codes, spare = spare, codes
    # Taking 1 away turns "no voxel is inside" into 255, above "all are".
    is_element = np.subtract(codes, 1, out=spare) < 2**2**mask.ndim - 2
    places = np.flatnonzero(is_element)
    return _Elements(is_element.reshape(padded.shape), places, codes[places])


def _distances_mm(own: _Elements, other: _Elements, spacing_mm: np.ndarray) -> np.ndarray:
    shape, is_target = own.is_element.shape, other.is_element.reshape(-1)
    distances_mm, waiting, places = np.empty(len(own.places)), np.arange(len(own.places)), own.places
    offsets, lengths_mm = _nearest_offsets(spacing_mm)
    shifts = offsets @ own.is_element.strides
    for length_mm in np.unique(lengths_mm):
        found = np.logical_or.reduce([is_target.take(places + shift) for shift in shifts[lengths_mm == length_mm]])
        distances_mm[waiting[found]] = length_mm
        waiting, places = waiting[~found], places[~found]
    if len(waiting):
        points, targets = (
            np.column_stack(np.unravel_index(each, shape)) * spacing_mm for each in (places, other.places)
        )
        distances_mm[waiting] = KDTree(targets, 32, compact_nodes=False, balanced_tree=False).query(points)[0]
    return distances_mm


def _nearest_offsets(spacing_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """No offset that is left out is shorter than any of these."""
    offsets = np.argwhere(np.ones([2 * REACH_VOXELS + 1] * len(spacing_mm))) - REACH_VOXELS
    lengths_mm = np.linalg.norm(offsets * spacing_mm, axis=1)
    nearest = np.argsort(lengths_mm)[:MOST_OFFSETS]
    nearest = nearest[lengths_mm[nearest] <= (REACH_VOXELS + 1) * spacing_mm.min()]
    return offsets[nearest], lengths_mm[nearest]


@lru_cache(maxsize=16)
def _areas_mm2(spacing_mm: tuple[float, ...]) -> np.ndarray:
    from monai.metrics.utils import get_code_to_measure_table

    return np.asarray(get_code_to_measure_table(spacing_mm)[0], float)
