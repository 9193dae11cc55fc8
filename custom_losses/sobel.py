"""The length of the gradient under unnormalised Sobel filters, in 2D and 3D.

[1, 2, 1] is [1, 1] twice, and [1, 0, −1] is [1, 1] and then [1, −1]. So all filters share one sum over neighbours along
each axis, and differ only in a second. On the flattened image, each is one addition of two shifted views.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

PADDING_MODES = {"zeros": "constant", "replicate": "replicate", "reflect": "reflect"}
# A CPU works through pieces that stay in its cache.
PIECE_VOXELS = 2**19


def sobel_length(images: Tensor, padding_mode: str, epsilon: float, scales: Sequence[float] | None = None) -> Tensor:
    """sqrt(Σ (scale · S(images))² + epsilon) for (B, C, *spatial), with a scale for each axis that is 1 by default.

    Each S is [1, 0, −1] on one axis, and [1, 2, 1] on the others.
    """
    padded = functional.pad(images, (1, 1) * (images.ndim - 2), PADDING_MODES[padding_mode]).contiguous()
    shifts = [math.prod(padded.shape[axis + 1 :]) for axis in range(2, padded.ndim)]
    weights = [scale**2 for scale in scales or [1] * len(shifts)]
    length = _Length.apply(padded.view(-1), shifts, weights, epsilon).view(padded.shape)
    return length[(..., *map(slice, images.shape[2:]))]


def unit_step_response(spatial_dims: int) -> int:
    """The length at a flat edge from 0 to 1."""
    return int(4 ** (spatial_dims - 1))


class _Length(torch.autograd.Function):
    """Each value stands at the first corner of its 3×3×3 block. Those whose block wraps round mean nothing."""

    @staticmethod
    def forward(
        context: Any, values: Tensor, shifts: Sequence[int], weights: Sequence[float], epsilon: float
    ) -> Tensor:
        length = torch.empty_like(values)
        for piece, reads in _pieces(values, shifts):
            squares = length[piece].fill_(epsilon)
            for response, weight in zip(_responses(values[reads], shifts), weights, strict=True):
                squares.addcmul_(response, response, value=weight)
            squares.sqrt_()
        length[len(values) - 2 * sum(shifts) :] = 0
        context.save_for_backward(values, length)
        context.shifts, context.weights = shifts, weights
        return length

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        (values, length), shifts = context.saved_tensors, context.shifts
        total = torch.zeros_like(values)
        for piece, reads in _pieces(values, shifts):
            scale = gradient[piece] / length[piece]
            pairs = zip(_responses(values[reads], shifts), context.weights, strict=True)
            total[reads] += _transposed(
                [each.mul_(scale if weight == 1 else scale * weight) for each, weight in pairs], shifts
            )
        return total, None, None, None


def _pieces(values: Tensor, shifts: Sequence[int]) -> Iterator[tuple[slice, slice]]:
    """The values that each piece gives, and those that it reads."""
    reach = 2 * sum(shifts)
    size = len(values) - reach
    step = max(PIECE_VOXELS, 4 * reach) if values.is_cpu and not torch.compiler.is_compiling() else size
    for start in range(0, size, step):
        yield slice(start, min(size, start + step)), slice(start, start + step + reach)


def _responses(values: Tensor, shifts: Sequence[int]) -> list[Tensor]:
    for shift in shifts:
        values = _pairs(values, shift)
    responses: list[Tensor] = []
    for shift in shifts:
        responses = [*(_pairs(response, shift) for response in responses), _pairs(values, shift, -1)]
        if len(responses) < len(shifts):
            values = _pairs(values, shift)
    return responses


def _transposed(responses: list[Tensor], shifts: Sequence[int]) -> Tensor:
    """The transpose of `_responses`. Only the differences change sign when a filter is turned round."""
    reach = 2 * sum(shifts)
    total, *others = (functional.pad(response, (reach, reach)) for response in responses)
    total = _pairs(total, shifts[0], -1)
    for done, shift in itertools.pairwise(shifts):
        own, *others = (_pairs(response, done) for response in others)
        total = _pairs(total, shift).add_(_pairs(own, shift, -1))
    for shift in shifts:
        total = _pairs(total, shift)
    return total.neg_()


def _pairs(values: Tensor, shift: int, sign: int = 1) -> Tensor:
    return torch.add(values[:-shift], values[shift:], alpha=sign)
