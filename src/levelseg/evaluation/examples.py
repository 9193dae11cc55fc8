"""The cases that a comparison shows."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from levelseg.evaluation.arms import Arm, ScoredRun
from levelseg.evaluation.scores import cases_with
from levelseg.imaging import read_labels, read_scan
from levelseg.reports.panel import draw_panel

# In each direction, for each arm.
CHANGED_CASES = 2


def middle_case(arms: Sequence[Arm]) -> str:
    scheme = arms[0].runs[0].label_scheme
    lesion_frames = sorted(cases_with(scheme.names[1], arms[0].rows)) if scheme.frames else []
    ranked = sorted(lesion_frames or arms[0].cases, key=lambda case: sum(_dice(arm, case) for arm in arms))
    return ranked[len(ranked) // 2]


def changed_most(arm: Arm, reference: Arm) -> Iterator[tuple[str, float]]:
    """The greatest gains in mean Dice, and then the greatest losses."""
    changes = {case: _dice(arm, case) - _dice(reference, case) for case in arm.cases}
    for sign in (1, -1):
        ranked = sorted(changes, key=lambda case: -sign * changes[case])
        yield from ((case, changes[case]) for case in ranked[:CHANGED_CASES] if sign * changes[case] > 0)


def draw_case(arms: Sequence[Arm], name: str, path: Path, shows_change: bool = False) -> None:
    """Each arm's seed is the one that scores in the middle. The slice shows the lesion, or the arms' difference."""
    first, case = arms[0].runs[0], arms[0].cases[name]
    scan, scheme = read_scan(case["image"], first.label_scheme.frames), first.label_scheme
    masks = [read_labels(case["label"], scheme, on=scan.source).array]
    titles = ["Truth"]
    for arm in arms:
        run = _middle_run(arm, name)
        masks.append(read_labels(run.validation_mask(name, scheme.mask_suffix), scheme.unmapped, on=scan.source).array)
        titles.append(f"{arm.name}: Dice {run.scores[name]['dice_mean']:.3f}")
    telling = np.maximum(masks[1], masks[-1]) * (masks[1] != masks[-1]) if shows_change else masks[0]
    draw_panel(
        name, scan, dict(zip(titles, masks, strict=True)), scheme, first.config.get("window_hu", ()), path, telling
    )


def _dice(arm: Arm, case: str) -> float:
    return float(np.mean([run.scores[case]["dice_mean"] for run in arm.runs_of(case)]))


def _middle_run(arm: Arm, case: str) -> ScoredRun:
    runs = sorted(arm.runs_of(case), key=lambda run: run.scores[case]["dice_mean"])
    return runs[len(runs) // 2]
