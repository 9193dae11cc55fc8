"""Moving voxels from one grid to another."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from nibabel.affines import from_matvec
from scipy import ndimage

from levelseg.imaging.grid import Grid, from_ras, to_ras
from levelseg.threads import map_in_threads

ORDERS = {"nearest": 0, "linear": 1, "cubic": 3}
SLAB_VOXELS = 2**21
VOXELS_A_CACHE_LINE = 32
# Grids whose axes part by less than this over the whole scan count as parallel.
PARALLEL_TOLERANCE_VOXELS = 0.05
# How much finer than its target an oblique scan is kept.
OVERSAMPLING = 1.5
# As far as SciPy repeats the edge before it fits a spline.
MARGIN = 12


def resample(
    array: np.ndarray,
    source: Grid,
    target: Grid,
    mode: str,
    fill: float | None = None,
    device: torch.device | str = "cpu",
    pick_towards: str | None = None,
) -> np.ndarray:
    """Interpolate `array`, which lies on `source`, at the voxels of `target`, as SciPy's splines do.

    "nearest" keeps the number type; the other modes give float32. Voxels outside the source get `fill`, or the
    nearest value if that is None. Axis order and flips do not change the result. A large oblique source that is much
    finer than the target is first thinned along its own axes. Only work along the axes is done on `device`.
    With `pick_towards`, such as "I", the nearest slices along that axis are picked, unless the source is oblique. Of
    two that are as near, it takes the one further that way.
    """
    array, source, upright, order = to_ras(array, source), source.as_ras(), target.as_ras(), ORDERS[mode]
    to_source = np.linalg.inv(source.affine) @ upright.affine
    skew = np.abs(to_source[:3, :3] * (1 - np.eye(3))) @ upright.shape
    if skew.max() < PARALLEL_TOLERANCE_VOXELS:
        return from_ras(_resample_parallel(array, to_source, upright.shape, order, fill, device, pick_towards), target)
    shape = np.minimum(source.shape, np.ceil(OVERSAMPLING * source.spacing_mm * source.shape / upright.spacing_mm))
    if order and array.size > max(2 * shape.prod(), SLAB_VOXELS):
        thinning = from_matvec(np.diag(steps := source.shape / shape), (steps - 1) / 2)
        array = _resample_parallel(array, thinning, tuple(shape.astype(int)), order, None, device)
        to_source = np.linalg.inv(thinning) @ to_source
    return from_ras(_resample_oblique(array, to_source, upright.shape, order, fill), target)


def _resample_parallel(
    array: np.ndarray,
    to_source: np.ndarray,
    shape: tuple[int, ...],
    order: int,
    fill: float | None,
    device: torch.device | str,
    pick_towards: str | None = None,
) -> np.ndarray:
    # Rounding keeps the noise of the affines from deciding which of two equally near voxels wins.
    positions = [(to_source[axis, axis] * np.arange(shape[axis]) + to_source[axis, 3]).round(6) for axis in range(3)]
    inside = [np.clip(where, -0.5, size - 0.5) for where, size in zip(positions, array.shape, strict=True)]
    halves = [0.5 - 1e-7 * (pick_towards == end) for end in "LPI"]
    nearest = [np.clip(inside[axis] + halves[axis], 0, size - 1).astype(int) for axis, size in enumerate(array.shape)]
    if order == 0:
        result = array[np.ix_(*nearest)]
    else:
        picked = "RASLPI".index(pick_towards) % 3 if pick_towards else None
        weights = [
            torch.eye(size)[nearest[axis]] if axis == picked else _weights(size, inside[axis], order)
            for axis, size in enumerate(array.shape)
        ]
        try:
            result = _multiply_along_axes(array, [each.to(device) for each in weights])
        except torch.OutOfMemoryError:  # Other scans may be filling the GPU.
            result = _multiply_along_axes(array, weights)
    if fill is not None:
        for axis in range(3):
            np.moveaxis(result, axis, 0)[np.abs(positions[axis] - inside[axis]) > 0.01] = fill
    return result


def _weights(size: int, positions: np.ndarray, order: int) -> torch.Tensor:
    """The matrix that interpolates a row of `size` values at `positions`."""
    coefficients = np.pad(np.eye(size), [(MARGIN, MARGIN), (0, 0)], mode="edge")
    if order == 3:
        coefficients = ndimage.spline_filter1d(coefficients, order, axis=0)
    reach = (order + 1) // 2
    taps = np.floor(positions).astype(int)[:, None] + np.arange(1 - reach, reach + 1)
    distance = np.abs(taps - positions[:, None])
    basis = 1 - distance if order == 1 else ((2 - distance) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6
    weights = np.einsum("pt,pts->ps", basis, coefficients[taps + MARGIN])
    weights[np.abs(weights) < 1e-9] = 0  # Denormal numbers would slow the product many times over.
    return torch.from_numpy(weights.astype(np.float32))


def _multiply_along_axes(array: np.ndarray, weights: list[torch.Tensor]) -> np.ndarray:
    """Works slab by slab, so that the scan is never held in float at full size."""
    first, second, third = weights
    partial = first.new_empty(array.shape[0], len(second), len(third))
    thickness = max(1, SLAB_VOXELS // (array.shape[1] * array.shape[2]))
    for start, slab in _slabs(array, thickness):
        partial[start : start + thickness] = second @ (slab.to(first.device) @ third.T)
    return (first @ partial.flatten(1)).reshape(len(first), len(second), len(third)).cpu().numpy()


def _slabs(array: np.ndarray, thickness: int) -> Iterator[tuple[int, torch.Tensor]]:
    """Where the first axis is the fastest in memory, a thin slab would use a fraction of each cache line it reads."""
    is_across_lines = abs(array.strides[0]) < max(map(abs, array.strides))
    together = thickness * (math.ceil(VOXELS_A_CACHE_LINE / thickness) if is_across_lines else 1)
    for start in range(0, len(array), together):
        block = array[start : start + together].copy("K" if is_across_lines else "C")
        for offset in range(0, len(block), thickness):
            slab = torch.from_numpy(block[offset : offset + thickness])
            yield start + offset, slab.to(torch.float32, memory_format=torch.contiguous_format).contiguous()


def _resample_oblique(
    array: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...], order: int, fill: float | None
) -> np.ndarray:
    margin, sizes = MARGIN if order == 3 else 0, array.shape
    result = np.empty(shape, np.float32 if order else array.dtype)
    if order == 3:
        array = np.pad(array.astype(np.float32, copy=False), margin, mode="edge")
        ndimage.spline_filter(array, order, output=array, mode="nearest")

    def fill_plane(index: int) -> None:
        positions = np.tensordot(to_source[:3, 1:3], np.indices(shape[1:]), 1)
        positions += (to_source[:3, 0] * index + to_source[:3, 3])[:, None, None]
        ndimage.map_coordinates(array, positions + margin, result[index], order, mode="nearest", prefilter=False)
        if fill is not None:
            result[index][((positions < -0.51) | (positions > np.reshape(sizes, (3, 1, 1)) - 0.49)).any(0)] = fill

    list(map_in_threads(fill_plane, range(shape[0])))
    return result
