"""A sum of named losses."""

from collections.abc import Mapping

from torch import Tensor, nn


class WeightedSumLoss(nn.Module):
    """Σ weight · loss(input, target). A loss with no weight listed counts once."""

    def __init__(self, losses: Mapping[str, nn.Module], weights: Mapping[str, float] | None = None) -> None:
        super().__init__()
        weights = weights or {}
        if not losses:
            raise ValueError("losses must hold at least one loss, but is empty")
        if strays := sorted(set(weights) - set(losses)):
            raise ValueError(f"weights must name losses ({', '.join(losses)}), but names {', '.join(strays)}")
        self.losses = nn.ModuleDict(losses)
        self.weights = {name: float(weights.get(name, 1.0)) for name in losses}

    def terms(self, input: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Each weighted term by name, on the device of `input`. They add up to the loss."""
        return {name: self.weights[name] * loss(input, target) for name, loss in self.losses.items()}

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        first, *others = self.terms(input, target).values()
        return sum(others, first)
