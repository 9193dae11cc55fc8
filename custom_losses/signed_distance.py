"""The level-set loss on a true signed distance."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .distance_transform import signed_distance_mm
from .probability import ProbabilityLoss, checked_spacing, require_axes

# A float32 probability tells no logit beyond about ±14.
LEAST_PROBABILITY = 1e-6


class SignedDistanceLoss(ProbabilityLoss):
    """Fits the network's level set, `mm_per_logit` · logit(p), to the label's signed distance φ (positive inside).

    The error is |level set − φ| / `band_mm`. Outside the band, φ is cut off, and only falling short of the band is an
    error. Each class gives its mean error in the band plus its mean error outside, so a small lesion counts in full.

    Args:
        spacing_mm: the size of a voxel along each axis.
        reduction: "mean" or "sum" over the classes; "none" gives (classes,).

    The other arguments are those of `monai.losses.DiceLoss`.
    """

    def __init__(
        self,
        spacing_mm: Sequence[float],
        include_background: bool = False,
        to_onehot_y: bool = False,
        sigmoid: bool = False,
        softmax: bool = False,
        reduction: str = "mean",
        band_mm: float = 8,
        mm_per_logit: float = 1,
    ) -> None:
        super().__init__(include_background, to_onehot_y, sigmoid, softmax, reduction)
        self.spacing_mm, self.band_mm, self.mm_per_logit = checked_spacing(spacing_mm), band_mm, mm_per_logit
        if band_mm <= min(self.spacing_mm):
            raise ValueError(f"band_mm must be more than a voxel, {min(self.spacing_mm)} mm, but is {band_mm}")
        if not 0 < band_mm <= 13 * mm_per_logit:
            raise ValueError(f"mm_per_logit must be at least band_mm / 13, {band_mm / 13:.3g}, but is {mm_per_logit}")

    def compare(self, probability: Tensor, label: Tensor) -> Tensor:
        require_axes(self.spacing_mm, probability)
        target = signed_distance_mm(label.detach(), self.spacing_mm, self.band_mm) / self.band_mm
        logit = (probability + LEAST_PROBABILITY).log() - (1 - probability + LEAST_PROBABILITY).log()
        level = logit * (self.mm_per_logit / self.band_mm)
        in_band = (target.abs() < 0.9999).to(level.dtype)
        near = _class_means((level - target).abs(), in_band)
        return self.reduce(near + _class_means(torch.relu(1 - level * target), 1 - in_band))


def _class_means(errors: Tensor, chosen: Tensor) -> Tensor:
    total, count = (each.flatten(2).sum(2).sum(0) for each in (errors * chosen, chosen))
    return total / count.clamp(min=1)
