"""Dividing a data set into training and validation cases."""

from functools import cached_property
from pathlib import Path

from levelseg.data.folders import Case, Folder
from levelseg.data.folds import FoldsByName
from levelseg.errors import InputError, UsageError, require_path
from levelseg.terminal import count, say

# With no case held out, the curves follow a few training cases.
MONITORED_CASES = 2


class Split:
    """`fold` is held out, and the others are trained on; "all" holds nothing out. The disk is read on first use."""

    def __init__(self, dataset_dir: Path | str | None, fold: int | str, rule: FoldsByName) -> None:
        if fold != "all" and (type(fold) is not int or fold not in range(rule.folds)):
            raise UsageError(f"fold must be 0 to {rule.folds - 1}, or all, but is {fold!r}")
        self._dataset_dir, self.fold, self._rule = dataset_dir, fold, rule

    @property
    def holds_out(self) -> bool:
        return self.fold != "all"

    @cached_property
    def training(self) -> list[Case]:
        cases = [case for case, fold in self.folds.items() if fold != self.fold]
        if not cases:
            raise UsageError(f"fold {self.fold} holds every case, which leaves none to train on; use --fold all")
        return cases

    @cached_property
    def validation(self) -> list[Case]:
        if not self.holds_out:
            return self.training[:MONITORED_CASES]
        cases = [case for case, fold in self.folds.items() if fold == self.fold]
        if not cases:
            filled = ", ".join(map(str, sorted(set(self.folds.values())))) + " or " if len(self.folds) > 1 else ""
            raise UsageError(f"fold {self.fold} holds no case to validate on; use --fold {filled}all")
        return cases

    @cached_property
    def folds(self) -> dict[Case, int]:
        root = require_path("dataset_dir", self._dataset_dir)
        listing = Folder(root).pair()
        if listing.problems:
            raise listing.problems[0]
        folds = {case: fold for case in listing.cases if (fold := self._rule(case)) is not None}
        if not folds:
            raise InputError(root, "holds no labelled scan, such as CASE/imaging.nii.gz with CASE/segmentation.nii.gz")
        if listing.unlabelled:
            say(f"Leaving out {count(len(listing.unlabelled), 'scan')} with no label, such as {listing.unlabelled[0]}")
        if len(folds) < len(listing.cases):
            say(f"Leaving out {count(len(listing.cases) - len(folds), 'case')} that the split excludes")
        return folds
