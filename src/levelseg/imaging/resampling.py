"""Moving voxels from one grid to another."""

import numpy as np
import torch
from scipy import ndimage

from levelseg.imaging.grid import Grid, from_ras, to_ras

ORDERS = {"nearest": 0, "linear": 1, "cubic": 3}
SLAB_VOXELS = 2**21
# Grids whose axes part by less than this over the whole scan count as parallel.
PARALLEL_TOLERANCE_VOXELS = 0.05


def resample(array: np.ndarray, source: Grid, target: Grid, mode: str, fill: float | None = None) -> np.ndarray:
    """Interpolate `array`, which lies on `source`, at the voxels of `target`, as SciPy's splines do.

    "nearest" keeps the number type; the other modes give float32. Voxels outside the source get `fill`, or the
    nearest value if that is None. Axis order and flips do not change the result.
    """
    upright_source, upright_target = source.as_ras(), target.as_ras()
    to_source = np.linalg.inv(upright_source.affine) @ upright_target.affine
    skew = np.abs(to_source[:3, :3] * (1 - np.eye(3))) @ upright_target.shape
    method = _resample_parallel if skew.max() < PARALLEL_TOLERANCE_VOXELS else _resample_oblique
    return from_ras(method(to_ras(array, source), to_source, upright_target.shape, ORDERS[mode], fill), target)


def _resample_parallel(
    array: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...], order: int, fill: float | None
) -> np.ndarray:
    # Rounding keeps the noise of the affines from deciding which of two equally near voxels wins.
    positions = [(to_source[axis, axis] * np.arange(shape[axis]) + to_source[axis, 3]).round(6) for axis in range(3)]
    inside = [np.clip(where, -0.5, size - 0.5) for where, size in zip(positions, array.shape, strict=True)]
    if order == 0:
        nearest = [
            np.minimum(where + 0.5, size - 1).astype(int) for where, size in zip(inside, array.shape, strict=True)
        ]
        result = array[np.ix_(*nearest)]
    else:
        weights = [_weights(size, where, order) for where, size in zip(inside, array.shape, strict=True)]
        result = _multiply_along_axes(array, weights)
    if fill is not None:
        for axis in range(3):
            np.moveaxis(result, axis, 0)[np.abs(positions[axis] - inside[axis]) > 0.01] = fill
    return result


def _weights(size: int, positions: np.ndarray, order: int) -> torch.Tensor:
    """The matrix that interpolates a row of `size` values at `positions`."""
    margin = 12  # As far as SciPy repeats the edge before it fits a spline.
    coefficients = np.pad(np.eye(size), [(margin, margin), (0, 0)], mode="edge")
    if order == 3:
        coefficients = ndimage.spline_filter1d(coefficients, order, axis=0)
    reach = (order + 1) // 2
    taps = np.floor(positions).astype(int)[:, None] + np.arange(1 - reach, reach + 1)
    distance = np.abs(taps - positions[:, None])
    basis = 1 - distance if order == 1 else ((2 - distance) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6
    weights = np.einsum("pt,pts->ps", basis, coefficients[taps + margin])
    weights[np.abs(weights) < 1e-9] = 0  # Denormal numbers would slow the product many times over.
    return torch.from_numpy(weights.astype(np.float32))


def _multiply_along_axes(array: np.ndarray, weights: list[torch.Tensor]) -> np.ndarray:
    """Works slab by slab, so that the scan is never held in float at full size."""
    first, second, third = weights
    partial = torch.empty(array.shape[0], len(second), len(third))
    thickness = max(1, SLAB_VOXELS // (array.shape[1] * array.shape[2]))
    for start in range(0, array.shape[0], thickness):
        slab = torch.from_numpy(np.array(array[start : start + thickness], dtype=np.float32, order="C"))
        partial[start : start + thickness] = second @ (slab @ third.T)
    return (first @ partial.flatten(1)).reshape(len(first), len(second), len(third)).numpy()


def _resample_oblique(
    array: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...], order: int, fill: float | None
) -> np.ndarray:
    dtype = np.float32 if order else array.dtype
    result = ndimage.affine_transform(array, to_source, output_shape=shape, output=dtype, order=order, mode="nearest")
    if fill is not None:
        indices = np.ogrid[tuple(slice(size) for size in shape)]
        for row, size in zip(to_source, array.shape, strict=False):
            position = row[0] * indices[0] + row[1] * indices[1] + (row[2] * indices[2] + row[3])
            result[(position < -0.51) | (position > size - 0.49)] = fill
    return result
