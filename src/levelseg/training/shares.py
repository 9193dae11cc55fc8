"""Each term's share of the gradient, which shows a weight that does nothing."""

from collections.abc import Callable

import torch
from torch import Tensor

SAMPLES_AN_EPOCH = 4
LEAST_STEPS_BETWEEN_SAMPLES = 25


def is_sampled(step_in_epoch: int, steps_per_epoch: int) -> bool:
    """It costs about three passes through the losses, so few steps are taken. An epoch's first is one."""
    return step_in_epoch % max(LEAST_STEPS_BETWEEN_SAMPLES, steps_per_epoch // SAMPLES_AN_EPOCH) == 0


def gradient_sizes(terms: dict[str, Tensor], total: Callable[[dict[str, Tensor]], Tensor], scores: Tensor) -> dict:
    """The length of each term's gradient at the network's scores, with its weight and its ramp."""
    return {name: _size(total({name: term}), scores) for name, term in terms.items()}


def share_columns(sizes: dict[str, Tensor]) -> dict[str, float]:
    whole = sum(size.item() for size in sizes.values())
    return {f"train_share_{name}": size.item() / (whole or 1) for name, size in sizes.items()}


def _size(term: Tensor, scores: Tensor) -> Tensor:
    if not term.requires_grad:
        return scores.new_zeros(())
    return torch.autograd.grad(term, scores, retain_graph=True, materialize_grads=True)[0].norm()
