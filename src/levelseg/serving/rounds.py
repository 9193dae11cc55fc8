"""The models that retraining has made, and which of them is served."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from levelseg.data import Case
from levelseg.errors import UsageError
from levelseg.evaluation.dice import dice
from levelseg.evaluation.frames import is_called_right
from levelseg.files import read_json, write_json
from levelseg.imaging import read_labels
from levelseg.networks import load_weights
from levelseg.runs import VERDICT, Run
from levelseg.serving.model import Model
from levelseg.serving.recipe import Recipe
from levelseg.serving.studies import Studies


class Rounds:
    """STUDIES/models/round_N is a whole run with its verdict. It gets there by one rename, and is never changed."""

    def __init__(self, studies: Studies, recipe: Recipe) -> None:
        self._studies, self._recipe, self.folder = studies, recipe, studies.root / "models"
        self.current: Model | None = None
        if run := accepted[0] if (accepted := self.last_accepted()) else recipe.run:
            self._serve(run)
            load_weights(recipe.value("network_def"), run.weights)  # Or else every round would fail.

    @property
    def served(self) -> Run | None:
        return self.current.run if self.current else None

    def verdicts(self) -> list[tuple[Run, dict[str, Any]]]:
        """Of the rounds that go back to the run that the server was started with, oldest first."""
        found = [(Run(file.parent), read_json(file)) for file in self.folder.glob(f"round_*/{VERDICT}")]
        own = [each for each in found if each[1]["origin"] == self._recipe.origin]
        return sorted(own, key=lambda each: each[1]["round"])

    def last_accepted(self) -> tuple[Run, dict[str, Any]] | None:
        return next((each for each in reversed(self.verdicts()) if each[1]["took_over"]), None)

    def folds_so_far(self) -> list[int | str]:
        """Those that were held out, the latest first."""
        runs = [*filter(None, [self._recipe.run]), *(run for run, _ in self.verdicts())]
        return [run.record()["fold"] for run in reversed(runs)]

    def judge(self, run: Run, cases: Sequence[Case], check: Callable[[], None]) -> dict[str, Any]:
        """Keeps `run` as the next round, and serves it unless it scores lower. `check` may raise, to stop this."""
        new = _mean_dice(self._load(run), cases, check) if cases else None
        old = _mean_dice(self.current, cases, check) if self.current else None
        numbers = [folder.name.removeprefix("round_") for folder in self.folder.glob("round_*")]
        number = 1 + max((int(each) for each in numbers if each.isdecimal()), default=0)
        verdict = {
            "format": 1,
            "round": number,
            "origin": self._recipe.origin,
            "cases": [case.name for case in cases],
            "dice": new,
            "dice_before": old,
            "took_over": old is None or (new is not None and new >= old),
        }
        write_json(run.root / VERDICT, verdict)
        self.folder.mkdir(exist_ok=True)
        kept = Run(run.root.rename(self.folder / f"round_{number}"))
        if verdict["took_over"]:
            self._serve(kept)
        return verdict

    def _serve(self, run: Run) -> None:
        self.current = self._load(run)
        self.current.drop_other_masks()

    def _load(self, run: Run) -> Model:
        model = Model(run, self._recipe.overrides_for_segmenting(run), self._studies.private / "findings")
        if (theirs := model.segmenter.label_scheme.names) != (ours := self._studies.scheme.names):
            raise UsageError(f"{run.root}: has the labels {', '.join(theirs)}, but the server has {', '.join(ours)}")
        return model


def _mean_dice(model: Model, cases: Sequence[Case], check: Callable[[], None]) -> float:
    """Over cases and regions, on each scan's own grid. Lesion frames count as much as all the normal ones.

    A frame's call makes the events, so a wrong one scores 0, whatever is drawn.
    """
    scores: dict[bool, list[float]] = {False: [], True: []}
    for case in cases:
        check()
        mask = model.segmenter(case.image)
        truth = read_labels(case.label, mask.label_scheme, on=mask.source).array
        has_lesion = mask.label_scheme.frames and bool(truth.any())
        is_right = mask.frame_probability is None or is_called_right(mask.frame_probability, has_lesion)
        for values in mask.label_scheme.region_values.values():
            is_in = np.isin(np.arange(len(mask.label_scheme.names)), values)
            scores[has_lesion].append(is_right * dice(is_in[mask.array], is_in[truth]))
    return statistics.fmean(statistics.fmean(kind) for kind in scores.values() if kind)
