"""Folds with like shares of lesion frames, which keep groups, near twins and look-alikes together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from levelseg.data import Case, FoldsByName
from levelseg.data.twins import TWIN_DISTANCE, find_alike
from levelseg.errors import InputError, UsageError
from levelseg.imaging import read_labels
from levelseg.imaging.frames import NORMAL
from levelseg.labels import LabelScheme
from levelseg.threads import map_in_threads

# About one part in this many of the training frames chooses the weights and the skip's threshold.
INNER_PARTS = 6
# Frames that have no group are joined to those that look alike, up to this share of all, so that folds stay even.
LARGEST_SHARE = 0.1


class StratifiedFolds(FoldsByName):
    """A listed fold comes first. The others follow from the whole data set, so adding frames can move them."""

    def __init__(self, label_scheme: LabelScheme, folds: int = 5) -> None:
        super().__init__(folds)
        self.label_scheme = label_scheme

    def assign(self, cases: Sequence[Case]) -> dict[Case, int]:
        """A frame with near twins and no group gets theirs, so that statistics too take them for one."""
        if all(case.fold is not None for case in cases):
            return super().assign(cases)
        groups, folds = _groups(cases), dict[Case, int]()
        listed = [next((case.fold for case in group if case.fold in range(self.folds)), None) for group in groups]
        for group, fold in zip(groups, _deal(self._counts(groups), self.folds, listed), strict=True):
            name = next((case.group for case in group if case.group), group[0].name if len(group) > 1 else None)
            folds |= {
                replace(each, group=each.group or name): fold if each.fold is None else each.fold for each in group
            }
        return dict(sorted(folds.items(), key=lambda item: item[0].name))

    def inner(self, cases: Sequence[Case]) -> list[Case]:
        """The first small part that has both kinds of frame, and leaves both to train on, if any does."""
        groups = _groups(cases)
        if len(groups) < 2:
            raise UsageError("the training frames are one group, which leaves no inner split; set --inner_split false")
        counts = self._counts(groups)
        ways = (_parts(counts, number) for number in range(min(INNER_PARTS, len(groups)), 1, -1))
        parts = [part for way in ways for part in way if 0 < len(part) < len(groups)]

        def rank(part: list[int]) -> tuple[bool, ...]:
            own = counts[part].sum(0)
            return bool((own < counts.sum(0)).all()), bool(own.all()), bool(own[1])

        return [case for index in max(parts, key=rank) for case in groups[index]]

    def _counts(self, groups: Sequence[Sequence[Case]]) -> np.ndarray:
        """Each group's normal frames and lesion frames."""
        found = map_in_threads(self._has_lesion, (case for group in groups for case in group))
        return np.array([np.bincount([next(found) for _ in group], minlength=2) for group in groups])

    def _has_lesion(self, case: Case) -> bool:
        try:
            return case.label.suffix != NORMAL and bool(read_labels(case.label, self.label_scheme).array.any())
        except InputError:  # Training and `check` report it.
            return False


def _groups(cases: Sequence[Case]) -> list[list[Case]]:
    joined, named = DisjointSet(range(len(cases))), defaultdict(list)
    for index, case in enumerate(cases):
        named[case.group or index].append(index)
        joined.merge(named[case.group or index][0], index)
    for distance, one, other in find_alike(cases):
        has_room = joined.subset_size(one) + joined.subset_size(other) <= LARGEST_SHARE * len(cases)
        if distance < TWIN_DISTANCE or (has_room and not (cases[one].group or cases[other].group)):
            joined.merge(one, other)
    return [[cases[index] for index in group] for group in sorted(map(sorted, joined.subsets()))]


def _deal(counts: np.ndarray, folds: int, listed: Sequence[int | None]) -> list[int]:
    """The largest group first, each to the fold that has least of what it holds."""
    shares, loads, dealt = counts / np.maximum(1, counts.sum(0)), np.zeros((folds, 2)), [0] * len(counts)
    shuffled = np.random.default_rng(0).permutation(len(counts)).tolist()
    for index in sorted(shuffled, key=lambda index: (listed[index] is None, -shares[index].sum())):
        least = int(np.lexsort([loads.sum(1), loads @ shares[index]])[0])
        dealt[index] = least if (fold := listed[index]) is None else fold
        loads[dealt[index]] += shares[index]
    return dealt


def _parts(counts: np.ndarray, number: int) -> list[list[int]]:
    dealt = np.array(_deal(counts, number, [None] * len(counts)))
    return sorted(
        (np.flatnonzero(dealt == part).tolist() for part in range(number)), key=lambda part: counts[part].sum()
    )
