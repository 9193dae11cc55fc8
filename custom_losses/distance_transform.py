"""The signed distance to a mask's surface, on the mask's device."""

from collections.abc import Sequence

import torch
from torch import Tensor


def signed_distance_mm(masks: Tensor, spacing_mm: Sequence[float], band_mm: float) -> Tensor:
    """For masks (B, C, *spatial) of 0 and 1: each voxel's distance to the nearest of the other kind, up to `band_mm`.

    It is exact, and positive inside. Nothing is assumed past the edges, so a mask with no surface gives ±`band_mm`.
    """
    squares = torch.stack([masks, 1 - masks]) * band_mm**2
    for axis, step_mm in enumerate(spacing_mm, start=3):
        squares = _least_along(squares, axis, step_mm, band_mm)
    inside, outside = squares.sqrt()
    return inside - outside


def _least_along(squares: Tensor, axis: int, step_mm: float, band_mm: float) -> Tensor:
    """A squared distance is a sum over the axes, so each can be minimised in turn."""
    least, size = squares.clone(), squares.shape[axis]
    for shift in range(1, min(size - 1, int(band_mm / step_mm)) + 1):
        further = squares + (shift * step_mm) ** 2
        for target, source in ((0, shift), (shift, 0)):
            least.narrow(axis, target, size - shift).clamp_(max=further.narrow(axis, source, size - shift))
    return least
