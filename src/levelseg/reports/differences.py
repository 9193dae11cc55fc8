"""The distribution of paired differences."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from levelseg.evaluation.contrasts import Contrast
from levelseg.reports.colours import COLOURS
from levelseg.reports.figures import figure


def draw_differences(contrasts: Sequence[Contrast], reference: str, path: Path) -> None:
    """A dot for each case, and a bar for the mean's interval."""
    scores, arms = (list(dict.fromkeys(getattr(each, key) for each in contrasts)) for key in ("score", "arm"))
    rows = len(scores) // 2
    with figure(path, 11, rows * (0.45 * len(arms) + 1), for_print=True) as drawing:
        for axes, score in zip(drawing.subplots(rows, 2, sharey=True, squeeze=False).flat, scores, strict=True):
            axes.axvline(0, color="grey", linewidth=0.8)
            for each in (each for each in contrasts if each.score == score):
                height, found, values = arms.index(each.arm), each.difference, list(each.by_case.values())
                spread = np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
                axes.scatter(values, height + spread, 14, COLOURS[(height + 1) % 6], alpha=0.55, linewidths=0)
                if found.low is not None and found.high is not None:
                    axes.plot([found.low, found.high], [height] * 2, color="black", linewidth=2)
                axes.plot(found.mean, height, "D", color="black", markersize=5)
            axes.set(title=score, xlabel=f"Difference from {reference}", ylim=(len(arms) - 0.5, -0.5))
            axes.set_yticks(range(len(arms)), arms)
