"""The Dice coefficient."""

from typing import Any


def dice(prediction: Any, truth: Any) -> float:
    """2 |P ∩ T| / (|P| + |T|) of two boolean arrays or tensors; soft Dice if `prediction` holds probabilities.

    Two empty masks score 1, and one empty mask scores 0.
    """
    total = float(prediction.sum()) + float(truth.sum())
    return 2 * float((prediction * truth).sum()) / total if total else 1.0
