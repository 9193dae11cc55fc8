"""The published formulas, transcribed line by line. Tests and benchmarks hold our losses to them."""

import functools

import torch
from torch import Tensor
from torch.nn import functional


def literal_lsf(p: Tensor, label: Tensor, tau: float = 0.5) -> Tensor:
    return torch.stack([((p[:, c] - tau) - label[:, c]).abs().mean() for c in range(1, p.shape[1])]).sum()


def literal_gac(
    p: Tensor, label: Tensor, alpha: float = 1, reduction: str = "mean", padding: str = "zeros", by_range: bool = False
) -> Tensor:
    reduce = getattr(torch, reduction)
    dims = p.ndim - 2
    convolve = functional.conv3d if dims == 3 else functional.conv2d
    padded = functional.pad(p, (1, 1) * dims, "constant" if padding == "zeros" else padding)
    squares = []
    for axis in range(dims):
        rows = [p.new_tensor([1, 0, -1] if other == axis else [1, 2, 1]) for other in range(dims)]
        kernel = functools.reduce(lambda outer, row: outer[..., None] * row, rows)
        squares.append(convolve(padded, kernel.expand(p.shape[1], 1, *kernel.shape), groups=p.shape[1]) ** 2)
    length = torch.sqrt(torch.stack(squares).sum(0) + 1e-8)
    if by_range:
        length = length / (length.max() - length.min() + 1e-8)
    region = reduce((p * (label - 1) ** 2).abs()) + reduce(((1 - p) * label**2).abs())
    return alpha * region + reduce(length)
