"""A sum of named losses."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn


class WeightedSumLoss(nn.Module):
    """Σ weight · loss(input, target). A loss with no weight listed counts once.

    Args:
        ramps: for any loss, the two points of a run, from 0 to 1, between which its weight rises from nothing.
            Until `set_progress` is called, and in `eval` mode, every weight is whole.
    """

    progress: Tensor

    def __init__(
        self,
        losses: Mapping[str, nn.Module],
        weights: Mapping[str, float] | None = None,
        ramps: Mapping[str, Sequence[float] | None] | None = None,
    ) -> None:
        super().__init__()
        weights, ramps = weights or {}, ramps or {}
        if not losses:
            raise ValueError("losses must hold at least one loss, but is empty")
        if strays := sorted({*weights, *ramps} - set(losses)):
            raise ValueError(f"weights and ramps must name losses ({', '.join(losses)}), but name {', '.join(strays)}")
        self.losses = nn.ModuleDict(losses)
        self.weights = {name: float(weights.get(name, 1.0)) for name in losses}
        self.ramps = {name: ramp for name, ramp in ramps.items() if ramp is not None}
        if not all(len(ramp) == 2 and 0 <= ramp[0] < ramp[1] <= 1 for ramp in self.ramps.values()):
            raise ValueError(f"a ramp must be [start, end] with 0 <= start < end <= 1, but ramps are {self.ramps}")
        # A tensor, so that a compiled loss is not compiled again when it changes.
        self.register_buffer("progress", torch.ones(()), persistent=False)

    def set_progress(self, progress: float) -> None:
        self.progress.fill_(progress)

    def terms(self, input: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Each weighted term by name, on the device of `input`. They add up to the loss."""
        terms = {name: self.weights[name] * loss(input, target) for name, loss in self.losses.items()}
        for name, (start, end) in self.ramps.items() if self.training else ():
            terms[name] = terms[name] * ((self.progress - start) / (end - start)).clamp(0, 1)
        return terms

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        first, *others = self.terms(input, target).values()
        return sum(others, first)
