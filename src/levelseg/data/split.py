"""Dividing a data set into training and validation cases."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from levelseg.data.cases import Case, Listing
from levelseg.data.checks import leaks
from levelseg.data.folds import FoldsByName
from levelseg.data.lists import find_cases, without_test_set
from levelseg.data.names import is_for_testing
from levelseg.errors import InputError, Problems, UsageError, require_path
from levelseg.terminal import count, say

# With no case held out, the curves follow a few training cases.
MONITORED_CASES = 2


class Split:
    """`fold` is held out, and the others are trained on; "all" holds nothing out. The disk is read on first use.

    With `inner`, some of the others are set aside to choose weights and thresholds on.
    """

    def __init__(
        self,
        dataset_dir: Path | str | None,
        fold: int | str,
        rule: FoldsByName,
        frames: bool = False,
        inner: bool = False,
    ) -> None:
        if fold != "all" and (type(fold) is not int or fold not in range(rule.folds)):
            raise UsageError(f"fold must be 0 to {rule.folds - 1}, all or (for levelseg train) each, but is {fold!r}")
        self._dataset_dir, self.fold, self._rule = dataset_dir, fold, rule
        self.frames, self.has_inner = frames, inner

    @property
    def fold_count(self) -> int:
        return self._rule.folds

    def require_every_fold(self) -> None:
        if empty := sorted(set(range(self.fold_count)) - set(self.folds.values())):
            if self.listing.problems:
                raise Problems(self.listing.problems)
            raise UsageError(f"fold {empty[0]} holds no case; add cases, or lower fold_rule#folds")

    @property
    def holds_out(self) -> bool:
        return self.fold != "all"

    @cached_property
    def root(self) -> Path:
        return require_path("dataset_dir", self._dataset_dir)

    @cached_property
    def listing(self) -> Listing:
        listing = find_cases(self.root, self.frames)
        listing.cases = without_test_set(self.root, listing.cases)
        bare = [frame for frame in listing.unlabelled if not is_for_testing(frame, self.root)] if self.frames else []
        if bare:  # Leaving them out could leave out every normal frame.
            cure = "put normal frames in a folder named normal, or give normal as their label in a list"
            listing.problems.append(
                InputError(bare[0], f"has no mask, like {count(len(bare), 'frame')} in all; {cure}")
            )
        return listing

    @cached_property
    def folds(self) -> dict[Case, int]:
        folds = self._rule.assign(self.listing.cases)
        if len(folds) < len(self.listing.cases):
            say(f"Leaving out {count(len(self.listing.cases) - len(folds), 'case')} that the published split excludes")
        return folds

    @cached_property
    def training(self) -> list[Case]:
        if not self.folds:
            example = "A.png with A_mask.png" if self.frames else "A/imaging.nii.gz with A/segmentation.nii.gz"
            raise InputError(self.root, f"holds no labelled {'frame' if self.frames else 'scan'}, such as {example}")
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
    def parts(self) -> dict[str, list[Case]]:
        inner = dict.fromkeys(self._rule.inner(self.training) if self.has_inner else ())
        parts = {"training": [case for case in self.training if case not in inner], "validation": self.validation}
        return parts | ({"inner": list(inner)} if inner else {})

    def problems(self, fingerprints: Mapping[Case, str]) -> list[InputError]:
        """What is wrong with the data set as a whole, given each readable scan's fingerprint."""
        problems = [*self.listing.problems, *(leaks(self.folds, fingerprints) if self.holds_out else ())]
        if strays := [case for case, fold in self.folds.items() if fold >= self._rule.folds]:
            cause = f"puts {strays[0].name} in fold {strays[0].fold}, but folds run from 0 to {self._rule.folds - 1}"
            problems.append(InputError(self.root, f"{cause}; renumber them, or set fold_rule#folds"))
        return problems
