"""Which cases decide whether a new model takes over."""

from collections.abc import Iterator, Mapping, Sequence
from http import HTTPStatus

from levelseg.data import Case
from levelseg.imaging import read_labels
from levelseg.labels import LabelScheme
from levelseg.runs import Run
from levelseg.serving.refusals import Refusal
from levelseg.serving.studies import fingerprint


def choose_fold(
    folds: Mapping[Case, int], earlier: Sequence[int | str], served: Run | None, scheme: LabelScheme
) -> int | str:
    """One with an unseen case that is not empty, and an `earlier` one if it can be. A first model may take all."""
    if len(filled := sorted(set(folds.values()))) > 1:
        for fold in dict.fromkeys([*earlier, *filled]):
            if any(read_labels(case.label, scheme).array.any() for case in unseen_in(fold, folds, served)):
                return fold
    if served is None:
        return "all"
    rule = "the labels must lie in two folds, and one that is not empty be of a scan that the model was not trained on"
    raise Refusal(f"to test a new model, {rule}; label more scans", HTTPStatus.CONFLICT)


def unseen_in(fold: int | str, folds: Mapping[Case, int], served: Run | None) -> Iterator[Case]:
    """The fold's cases that the served model was not trained on, nor on another of their group."""
    seen = set(served.record()["trained_on"] if served else ())
    groups: dict[str | Case, list[Case]] = {}
    for case in (case for case in folds if folds[case] == fold):
        groups.setdefault(case.group or case, []).append(case)
    for group in groups.values():
        yield from () if seen and any(fingerprint(case.image) in seen for case in group) else group
