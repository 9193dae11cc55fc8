"""How unsure a model is of a mask."""

import statistics
from collections.abc import Sequence

import numpy as np
from scipy.special import entr
from torch import Tensor

from levelseg.imaging.grid import joint_box
from levelseg.imaging.writing import PROBABILITY_STEPS

# A class with less than this probability is no candidate. The background's faint haze would outweigh a lesion.
LEAST_PROBABILITY = 0.05
# Doubt about far less than this is not worth a look.
SLIGHT_ML = 0.5


def uncertainty_score(scores: Tensor, voxel_ml: float) -> float:
    """1 − the Dice that the model expects of its own mask, as a mean over the foreground classes.

    `scores` (C, X, Y, Z) are logits.
    """
    near = scores[1:].amax(0) > scores[0] + np.log(LEAST_PROBABILITY)
    probabilities = scores[:, near].float().softmax(0)
    classes, doubts = probabilities.argmax(0), []
    for value, probability in enumerate(probabilities[1:], start=1):
        total = probability[probability > LEAST_PROBABILITY].sum() + (classes == value).sum()
        doubts.append(float((total - 2 * probability[classes == value].sum()) / (total + SLIGHT_ML / voxel_ml)))
    return statistics.fmean(doubts)


def entropy_steps(probability_steps: Sequence[np.ndarray]) -> np.ndarray:
    """From each foreground class's uint8 map, the entropy as uint8, where 255 is all classes alike."""
    steps, box = np.zeros_like(probability_steps[0]), joint_box(*probability_steps)
    table = (entr(np.arange(PROBABILITY_STEPS + 1) / PROBABILITY_STEPS) / np.log(len(probability_steps) + 1)).astype(
        "f"
    )
    background = np.maximum(0, PROBABILITY_STEPS - np.sum([each[box] for each in probability_steps], 0, np.int16))
    entropy = sum((table[each[box]] for each in probability_steps), table[background])
    steps[box] = np.rint(entropy.clip(0, 1) * PROBABILITY_STEPS)
    return steps
