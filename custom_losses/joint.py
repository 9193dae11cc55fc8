"""The published losses of a network that segments a frame and classifies it."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .log_jaccard import LogJaccardLoss
from .probability import full_precision
from .weighted_sum import WeightedSumLoss


class JointLoss(WeightedSumLoss):
    """With H the binary cross-entropy, and J the soft Jaccard index:

        type 1 = H_pixels − log J + H_frame
        type 2 = H_pixels + H_frame
        type 3 = H_pixels + H_frame, with lesion frames weighted by negatives / positives

    `input` is (B, 2, H, W): each pixel's logit, and the frame's at every pixel. `target` is (B, 1, H, W) of 0 and 1. A
    frame is positive if its target holds any 1.

    Args:
        classifies: without it there is no H_frame, and type 1 is AlbuNet's own loss.
        boundary: further losses, which get the pixels' logits. `weights` and `ramps` are as in `WeightedSumLoss`.
    """

    def __init__(
        self,
        kind: int = 1,
        classifies: bool = True,
        boundary: Mapping[str, nn.Module] | None = None,
        weights: Mapping[str, float] | None = None,
        ramps: Mapping[str, Sequence[float] | None] | None = None,
    ) -> None:
        if kind not in (1, 2, 3):
            raise ValueError(f"kind must be 1, 2 or 3, but is {kind!r}")
        jaccard = {"log_jaccard": LogJaccardLoss(sigmoid=True)} if kind == 1 else {}
        on_pixels = {"cross_entropy": nn.BCEWithLogitsLoss(), **jaccard, **(boundary or {})}
        losses: dict[str, nn.Module] = {name: _OnPixels(loss) for name, loss in on_pixels.items()}
        super().__init__(losses | ({"frame": _OnFrames()} if classifies else {}), weights, ramps)
        self.kind = kind

    def balance(self, positives: int, negatives: int) -> None:
        """Tells type 3 how many training frames there are of each kind. Until then both weigh alike."""
        if self.kind == 3 and "frame" in self.losses and positives and negatives:
            self.get_buffer("losses.frame.positive_weight").fill_(negatives / positives)


class _OnPixels(nn.Module):
    def __init__(self, loss: nn.Module) -> None:
        super().__init__()
        self.loss, self.reads_image = loss, getattr(loss, "reads_image", False)

    def forward(self, input: Tensor, target: Tensor, *image: Tensor) -> Tensor:
        with full_precision(input[:, :1]) as pixels:
            return self.loss(pixels, target.to(pixels.dtype), *image)


class _OnFrames(nn.Module):
    positive_weight: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("positive_weight", torch.ones(()), persistent=False)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        with full_precision(input[:, 1, 0, 0]) as frames:
            labels, weight = target.amax((1, 2, 3)).to(frames.dtype), self.positive_weight.to(frames.dtype)
            return functional.binary_cross_entropy_with_logits(frames, labels, pos_weight=weight)
