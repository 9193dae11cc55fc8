"""MONAI's usual options, for losses that compare probabilities with a one-hot label."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn


class ProbabilityLoss(nn.Module):
    """Base class. A subclass gives `compare`; this one activates and encodes."""

    reads_image = False

    def __init__(
        self, include_background: bool, to_onehot_y: bool, sigmoid: bool, softmax: bool, reduction: str
    ) -> None:
        super().__init__()
        if sigmoid and softmax:
            raise ValueError("at most one of sigmoid and softmax may be set, but both are")
        if reduction not in ("mean", "sum", "none"):
            raise ValueError(f"reduction must be 'mean', 'sum' or 'none', but is {reduction!r}")
        self.include_background = include_background
        self.to_onehot_y = to_onehot_y
        self.sigmoid = sigmoid
        self.softmax = softmax
        self.reduction = reduction

    def forward(self, input: Tensor, target: Tensor, image: Tensor | None = None) -> Tensor:
        """`input` is (B, C, H, W[, D]); `target` the same, or (B, 1, ...) with `to_onehot_y`."""
        if input.ndim not in (4, 5):
            raise ValueError(f"input must be (B, C, H, W) or (B, C, H, W, D), but is {tuple(input.shape)}")
        with full_precision(input) as input:
            return self.from_probabilities(self._activate(input), self._encode(target, input), image)

    def from_probabilities(self, probability: Tensor, label: Tensor, image: Tensor | None = None) -> Tensor:
        """For a caller that has activated and encoded already, so that several losses can share that work."""
        if not self.include_background and probability.shape[1] > 1:
            probability, label = probability[:, 1:], label[:, 1:]
        return self.compare(probability, label, *[image] * self.reads_image)

    def compare(self, probability: Tensor, label: Tensor) -> Tensor:
        raise NotImplementedError

    def reduce(self, losses: Tensor) -> Tensor:
        if self.reduction == "none":
            return losses
        return losses.sum() if self.reduction == "sum" else losses.sum() / losses.numel()

    def _activate(self, input: Tensor) -> Tensor:
        if self.sigmoid:
            return input.sigmoid()
        # As in MONAI, a single channel is a foreground score, which a softmax would turn into 1.
        return input.softmax(1) if self.softmax and input.shape[1] > 1 else input

    def _encode(self, target: Tensor, input: Tensor) -> Tensor:
        if self.to_onehot_y and input.shape[1] > 1:
            return one_hot(target, input)
        if target.shape != input.shape:
            raise ValueError(f"target must have the shape of input {tuple(input.shape)}, but is {tuple(target.shape)}")
        return target.to(input.dtype)


@contextmanager
def full_precision(input: Tensor) -> Iterator[Tensor]:
    """A sum over a patch overflows half precision."""
    with nullcontext() if input.is_meta else torch.autocast(input.device.type, enabled=False):
        yield input.to(torch.promote_types(input.dtype, torch.float32))


def checked_spacing(spacing_mm: Sequence[float]) -> tuple[float, ...]:
    if len(spacing_mm) not in (2, 3) or min(spacing_mm) <= 0:
        raise ValueError(f"spacing_mm must be two or three lengths above 0, but is {spacing_mm}")
    return tuple(map(float, spacing_mm))


def require_axes(spacing_mm: Sequence[float], input: Tensor) -> None:
    if len(spacing_mm) != input.ndim - 2:
        raise ValueError(
            f"spacing_mm must have a length for each axis of {tuple(input.shape[2:])}, but is {spacing_mm}"
        )


def one_hot(target: Tensor, like: Tensor) -> Tensor:
    if target.shape != (like.shape[0], 1, *like.shape[2:]):
        raise ValueError(
            f"with to_onehot_y, target must have one channel and the size of input {tuple(like.shape)}, "
            f"but is {tuple(target.shape)}"
        )
    return torch.zeros_like(like).scatter_(1, target.long(), 1.0)
