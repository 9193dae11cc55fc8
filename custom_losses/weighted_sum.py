"""A sum of named losses."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from .probability import ProbabilityLoss, full_precision, one_hot


class WeightedSumLoss(nn.Module):
    """Σ weight · loss(input, target). A loss with no weight listed counts once.

    Our losses share one softmax and one one-hot label, where they ask for both. A loss whose `reads_image` is true
    also gets the image.

    Args:
        ramps: for any loss, the two points of a run, from 0 to 1, between which its weight rises from nothing.
            Until `set_progress` is called, every weight is whole.
    """

    progress: Tensor
    reads_image = True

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
        self._sharing = {
            name: loss for name, loss in losses.items() if isinstance(loss, ProbabilityLoss) and _can_share(loss)
        }
        self.weights = {name: float(weights.get(name, 1.0)) for name in losses}
        self.ramps = {name: ramp for name, ramp in ramps.items() if ramp is not None}
        if not all(len(ramp) == 2 and 0 <= ramp[0] < ramp[1] <= 1 for ramp in self.ramps.values()):
            raise ValueError(f"a ramp must be [start, end] with 0 <= start < end <= 1, but ramps are {self.ramps}")
        # A tensor, so that a compiled loss is not compiled again when it changes.
        self.register_buffer("progress", torch.ones(()), persistent=False)

    def set_progress(self, progress: float) -> None:
        self.progress.fill_(progress)

    def terms(self, input: Tensor, target: Tensor, image: Tensor | None = None) -> dict[str, Tensor]:
        """Each weighted term by name, on the device of `input`. Ramps are left out, so that a term's curve is fair."""
        shared = {}
        if self._sharing and input.shape[1] > 1:
            with full_precision(input) as scores:
                probability, label = scores.softmax(1), one_hot(target, scores)
                shared = {
                    name: loss.from_probabilities(probability, label, image) for name, loss in self._sharing.items()
                }
        return {
            name: self.weights[name]
            * (shared[name] if name in shared else loss(input, target, *[image] * _reads_image(loss)))
            for name, loss in self.losses.items()
        }

    def total(self, terms: Mapping[str, Tensor]) -> Tensor:
        """The sum of `terms`, with the ramps applied."""
        shares = {
            name: ((self.progress - start) / (end - start)).clamp(0, 1) for name, (start, end) in self.ramps.items()
        }
        first, *others = (term * shares[name] if name in shares else term for name, term in terms.items())
        return sum(others, first)

    def forward(self, input: Tensor, target: Tensor, image: Tensor | None = None) -> Tensor:
        return self.total(self.terms(input, target, image))


def _reads_image(loss: nn.Module) -> bool:
    return bool(getattr(loss, "reads_image", False))


def _can_share(loss: ProbabilityLoss) -> bool:
    return type(loss).forward is ProbabilityLoss.forward and loss.softmax and loss.to_onehot_y
