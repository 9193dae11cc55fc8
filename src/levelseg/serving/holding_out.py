"""Which cases decide whether a new model takes over."""

from collections.abc import Mapping, Sequence

from levelseg.data import Case
from levelseg.errors import UsageError
from levelseg.imaging import read_scan
from levelseg.runs import Run


def hold_out(
    folds: Mapping[Case, int], earlier: Sequence[int | str], served: Run | None
) -> tuple[int | str, list[Case]]:
    """A fold, and those of its cases that the served model was not trained on. An `earlier` fold is kept if it can be.

    A first model has nothing to beat, so it may be trained on all cases.
    """
    seen, filled = set(served.record()["trained_on"] if served else ()), sorted(set(folds.values()))
    for fold in dict.fromkeys([*earlier, *filled]) if len(filled) > 1 else ():
        own = (case for case in folds if folds[case] == fold)
        if unseen := [case for case in own if not seen or read_scan(case.image).fingerprint not in seen]:
            return fold, unseen
    if served:
        raise UsageError("the model was trained on every labelled scan, so none can test a new one; label more scans")
    return "all", []
