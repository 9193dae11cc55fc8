"""How often a comparison claims a difference, on simulated runs."""

import numpy as np
from scipy.special import expit

from levelseg.evaluation.contrasts import NO_EVIDENCE, Contrast, corrected
from levelseg.evaluation.significance import paired_difference

SCORES = 4
# The deviation of a whole run's luck, in the log odds of Dice. A single score's is 0.4.
LUCK = (0, 0.1, 0.3, 1)


def simulate(
    random: np.random.Generator, arms: int, seeds: int, patients: int, luck: float, gain: float = 0
) -> np.ndarray:
    """Dice as (scores, arms, seeds, patients). A patient suits each arm differently, and the scores go together."""

    def draw(deviation: float, *shape: int) -> np.ndarray:
        return (random.normal(size=shape) + random.normal(size=(SCORES, *shape))) * deviation / 2**0.5

    odds = 1 + draw(1, 1, 1, patients) + draw(0.3, arms, 1, patients) + draw(luck, arms, seeds, 1)
    odds += draw(0.4, arms, seeds, patients)
    odds[:, 1:] += gain
    return expit(odds)


def share_that_claims(trials: int, arms: int, seeds: int, patients: int, luck: float, gain: float = 0) -> float:
    """Of whole comparisons, those with any verdict of better or worse."""
    random, claims, tests = np.random.default_rng(0), 0, SCORES * (arms - 1)
    for _ in range(trials):
        tables = simulate(random, arms, seeds, patients, luck, gain)
        found = [paired_difference(arm, score[0], tests=tests, resamples=500) for score in tables for arm in score[1:]]
        contrasts = corrected([Contrast("", "dice", "", {}, patients, True, each) for each in found])
        claims += any(each.verdict != NO_EVIDENCE for each in contrasts)
    return claims / trials


def main() -> None:
    print(f"With no true difference, 30 patients, and luck of {LUCK}:")
    print(f"2 arms, 1 seed: {share_that_claims(1000, 2, 1, 30, 0):.1%}")
    for arms, seeds, trials in ((2, 3, 1000), (6, 3, 500)):
        shares = ", ".join(f"{share_that_claims(trials, arms, seeds, 30, luck):.1%}" for luck in LUCK)
        print(f"{arms} arms, {seeds} seeds: {shares}", flush=True)


if __name__ == "__main__":
    main()
