"""Averaging what several runs make of one scan."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from levelseg.imaging import Grid
from levelseg.imaging.resampling import resample

# Keeps the logarithm finite, and is far below what a probability map shows.
LEAST_PROBABILITY = 1e-6


class Prediction(NamedTuple):
    """`scores` (C, X, Y, Z) lie on the grid of the preprocessed image in `data`."""

    data: dict[str, Any]
    scores: Tensor
    mode: str

    @property
    def grid(self) -> Grid:
        return Grid(tuple(self.scores.shape[1:]), self.data["image"].affine.numpy())


def average(first: Prediction, others: Iterable[Prediction]) -> Prediction:
    """The logarithm of the mean probabilities, on the grid of the first. One other is held at a time."""
    total, modes = first.scores.softmax(0), [first.mode]
    for other in others:
        probabilities = other.scores.softmax(0)
        if not other.grid.matches(first.grid, tolerance_voxels=0.01) or other.grid.axes != first.grid.axes:
            moved = [resample(each, other.grid, first.grid, "linear") for each in probabilities.cpu().numpy()]
            probabilities = torch.stack([torch.from_numpy(each.copy()) for each in moved])
        total += probabilities.to(total.device)
        modes.append(other.mode)
    scores = total.div_(len(modes)).clamp_(min=LEAST_PROBABILITY).log_()
    return Prediction(first.data, scores, "; ".join(dict.fromkeys(modes)))
