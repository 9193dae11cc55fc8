"""The Dice coefficient."""

from typing import Any

import numpy as np


def dice(prediction: Any, truth: Any) -> float:
    """2 |P ∩ T| / (|P| + |T|) of two boolean arrays or tensors; soft Dice if `prediction` holds probabilities.

    Two empty masks score 1, and one empty mask scores 0.
    """
    return _of_sizes(float((prediction * truth).sum()), float(prediction.sum()), float(truth.sum()))


def overlap(prediction: np.ndarray, truth: np.ndarray) -> tuple[float, int, int]:
    """The Dice of two masks, and the size of each."""
    shared, predicted, true = (int(np.count_nonzero(mask)) for mask in (prediction & truth, prediction, truth))
    return _of_sizes(shared, predicted, true), predicted, true


def iou_of(dice: float) -> float:
    return dice / (2 - dice)


def _of_sizes(shared: float, predicted: float, true: float) -> float:
    return 2 * shared / (predicted + true) if predicted + true else 1.0
