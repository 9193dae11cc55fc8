"""The geodesic loss that reads the image (Caselles, Kimmel and Sapiro, 1997)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .probability import ProbabilityLoss, checked_spacing, require_axes
from .sobel import sobel_length, unit_step_response

EPSILON = 1e-10
# The labels' surface counts as at least this many mm² in each mm³, so that a batch with little or none is no shock.
LEAST_SURFACE_PER_MM = 0.002


class EdgeGuidedLoss(ProbabilityLoss):
    """Σ g·|∇p| / Σ |∇l|, with g = 1 / (1 + (|∇(smoothed image)| / κ)²) and gradients in millimetres.

    That is the area of the predicted surface, which costs little along the image's edges, as a share of the labels'
    area. Alone, it favours an empty mask. Call it as `loss(input, target, image)`.

    Args:
        spacing_mm: the size of a voxel along each axis.
        sigma_mm: the smoothing of the image.
        contrast: κ, in the image's units per mm. By default, the mean on the labels' boundaries in the batch.
        reduction: "mean" as above; "sum" is not divided; "none" gives g·|∇p| as (B, classes, H, W[, D]).

    The other arguments are those of `monai.losses.DiceLoss`.
    """

    reads_image = True

    def __init__(
        self,
        spacing_mm: Sequence[float],
        include_background: bool = False,
        to_onehot_y: bool = False,
        sigmoid: bool = False,
        softmax: bool = False,
        reduction: str = "mean",
        sigma_mm: float = 1,
        contrast: float | None = None,
    ) -> None:
        super().__init__(include_background, to_onehot_y, sigmoid, softmax, reduction)
        if sigma_mm < 0 or (contrast is not None and contrast <= 0):
            raise ValueError(
                f"sigma_mm must not be negative and contrast must be above 0, but are {sigma_mm}, {contrast}"
            )
        self.spacing_mm, self.sigma_mm, self.contrast = checked_spacing(spacing_mm), sigma_mm, contrast

    def compare(self, probability: Tensor, label: Tensor, image: Tensor | None = None) -> Tensor:
        require_axes(self.spacing_mm, probability)
        if image is None or (len(image), *image.shape[2:]) != (len(label), *label.shape[2:]):
            given = None if image is None else tuple(image.shape)
            raise ValueError(f"image must have the batch and the size of input {tuple(label.shape)}, but is {given}")
        with torch.no_grad():
            boundary = self._slope(label)
            stopping = self._stopping(image.to(label.dtype), boundary.sum(1, keepdim=True))
        costs = stopping * self._slope(probability)
        if self.reduction == "mean":
            return costs.sum() / boundary.sum().clamp(min=LEAST_SURFACE_PER_MM * label[:, 0].numel())
        return self.reduce(costs)

    def _stopping(self, image: Tensor, boundary: Tensor) -> Tensor:
        """Where a batch holds no boundary, that is `EPSILON`'s root everywhere, and κ is the mean over the image."""
        edges = self._slope(self._smoothed(image)).mean(1, keepdim=True)
        contrast = self.contrast or (edges * boundary).sum() / boundary.sum()
        return 1 / (1 + (edges / contrast).square())

    def _slope(self, images: Tensor) -> Tensor:
        scales = [1 / (2 * step_mm * unit_step_response(len(self.spacing_mm))) for step_mm in self.spacing_mm]
        return sobel_length(images, "replicate", EPSILON, scales)

    def _smoothed(self, image: Tensor) -> Tensor:
        reaches = [round(3 * self.sigma_mm / step_mm) for step_mm in self.spacing_mm]
        smoothed = functional.pad(image, [reach for reach in reversed(reaches) for _ in range(2)], "replicate")
        for axis, (reach, step_mm) in enumerate(zip(reaches, self.spacing_mm, strict=True), start=2):
            if reach:
                taps = [math.exp(-((step * step_mm / self.sigma_mm) ** 2) / 2) for step in range(-reach, reach + 1)]
                first, *others = (
                    smoothed.narrow(axis, start, image.shape[axis]) * (tap / sum(taps))
                    for start, tap in enumerate(taps)
                )
                smoothed = sum(others, first)
        return smoothed
