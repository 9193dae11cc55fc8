"""Unnormalised Sobel filters in 2D and 3D."""

import torch
from torch import Tensor
from torch.nn import functional

PADDING_MODES = {"zeros": "constant", "replicate": "replicate", "reflect": "reflect"}


def sobel(images: Tensor, padding_mode: str) -> list[Tensor]:
    """Filter (B, C, *spatial) once for each spatial axis: [1, 0, −1] along it, [1, 2, 1] along the others."""
    smoothed = images
    responses: list[Tensor] = []
    for axis in range(2, images.ndim):
        smooth, difference = _filter_matrices(images, axis, padding_mode)
        responses = [*(_along(axis, smooth, response) for response in responses), _along(axis, difference, smoothed)]
        if axis < images.ndim - 1:
            smoothed = _along(axis, smooth, smoothed)
    return responses


def unit_step_response(spatial_dims: int) -> int:
    """What `sobel` gives at a flat edge from 0 to 1."""
    return int(4 ** (spatial_dims - 1))


def _filter_matrices(images: Tensor, axis: int, padding_mode: str) -> tuple[Tensor, Tensor]:
    # A banded matrix holds the padding too, and multiplying by it beats a one-channel convolution.
    identity = torch.eye(images.shape[axis], dtype=images.dtype, device=images.device)
    padded = functional.pad(identity[None], (1, 1), mode=PADDING_MODES[padding_mode])[0].T
    return padded[:-2] + 2 * padded[1:-1] + padded[2:], padded[:-2] - padded[2:]


def _along(axis: int, matrix: Tensor, images: Tensor) -> Tensor:
    if axis == images.ndim - 1:
        return images @ matrix.T
    return (matrix @ images.flatten(axis + 1)).reshape(images.shape)
