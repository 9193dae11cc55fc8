"""The Dice coefficient."""

from typing import Any


def dice(prediction: Any, truth: Any) -> float:
    """2 |P ∩ T| / (|P| + |T|) of two boolean arrays or tensors; soft Dice if `prediction` holds probabilities.

    Two empty masks score 1, and one empty mask scores 0.
    """
    return dice_of_counts(float((prediction * truth).sum()), float(prediction.sum()), float(truth.sum()))


def dice_of_counts(shared: float, predicted: float, true: float) -> float:
    return 2 * shared / (predicted + true) if predicted + true else 1.0
