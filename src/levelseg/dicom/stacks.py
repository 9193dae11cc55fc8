"""Sorting slices into the stacks that each make one volume."""

import filecmp
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from levelseg.dicom.geometry import ROUNDING_MM, SAME_POSITION_MM, depths_mm
from levelseg.dicom.slices import PHASE_TAGS, Slice

Item = TypeVar("Item")
Stack = list[Slice]


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def find_copies(slices: Sequence[Slice]) -> list[Slice]:
    """The slices whose file repeats an earlier one byte for byte, as when a series was exported twice."""
    twins = grouped(slices, lambda one: (one.uids["SOPInstanceUID"], one.instance_number, one.frame, one.plane))
    return [one for first, *rest in twins for one in rest if filecmp.cmp(first.path, one.path, shallow=False)]


def find_stacks(slices: Sequence[Slice]) -> list[Stack]:
    """Each stack in order of depth. The order of the stacks comes from their tags, not from the names of files."""
    slices = sorted(slices, key=lambda one: (one.series.key, one.instance_number, one.frame, one.plane))
    return [
        [phase[index] for index in np.argsort(_depths_mm(phase), kind="stable")]
        for series in grouped(slices, lambda one: (one.series.key, one.modality))
        for parallel in _by_layout(series)
        for stack in _by_phase(parallel, list(PHASE_TAGS))
        for phase in _by_runs_of_acquisitions(stack)
    ]


def continues(stack: Stack, image: Slice) -> bool:
    """Whether the image lies just where the stack's next slice would, at either end."""
    first, last = (np.array(one.plane.position_mm) for one in (stack[0], stack[-1]))
    step_mm = (last - first) / (len(stack) - 1)
    misses_mm = np.linalg.norm(np.array([first - step_mm, last + step_mm]) - image.plane.position_mm, axis=1)
    return bool(misses_mm.min() <= 2 * ROUNDING_MM)


def _by_layout(slices: Stack) -> list[Stack]:
    stacks: list[Stack] = []
    for one in slices:
        if home := next((stack for stack in stacks if stack[0].plane.stacks_with(one.plane)), None):
            home.append(one)
        else:
            stacks.append([one])
    return stacks


def _by_phase(slices: Stack, keywords: Sequence[str]) -> list[Stack]:
    if not keywords:
        return _by_pass(slices)
    parts = _by_tag(slices, keywords[0])
    parts = parts if _cover_one_place(parts) else [slices]
    return [phase for part in parts for phase in _by_phase(part, keywords[1:])]


def _by_tag(slices: Stack, keyword: str) -> list[Stack]:
    """Shorter values first, so that acquisition 9 comes before 10."""
    parts = grouped(slices, lambda one: one.phase[keyword])
    return sorted(parts, key=lambda part: (len(part[0].phase[keyword]), part[0].phase[keyword]))


def _by_runs_of_acquisitions(slices: Stack) -> list[Stack]:
    """For positions that still repeat: a phase may take several acquisitions, and a bolus tracker one image."""
    if not _repeats(slices):
        return [slices]
    phases: list[Stack] = []
    for part in _by_tag(slices, "AcquisitionNumber"):
        if phases and _shared_mm(phases[-1], part) < -SAME_POSITION_MM:
            phases[-1] += part
        else:
            phases.append(part)
    longest = max(phases, key=lambda phase: np.ptp(_depths_mm(phase)))
    # Slabs that only overlap at their ends are one volume, which must not be cut in two.
    lie_within = all(_shared_mm(longest, phase) >= np.ptp(_depths_mm(phase)) / 2 for phase in phases)
    return phases if lie_within and not any(map(_repeats, phases)) else [slices]


def _repeats(slices: Stack) -> bool:
    return bool((np.diff(np.sort(_depths_mm(slices))) <= SAME_POSITION_MM).any())


def _shared_mm(one: Stack, other: Stack) -> float:
    """How far their ranges overlap, or less than 0 by how far they lie apart."""
    first, second = np.split(_depths_mm(one + other), [len(one)])
    return float(min(first.max(), second.max()) - max(first.min(), second.min()))


def _cover_one_place(parts: Sequence[Stack]) -> bool:
    """Phases overlap. The acquisitions of a step-and-shoot scan follow one another, and make one volume."""
    if len(parts) < 2 or min(map(len, parts)) < 2:
        return False
    ranges_mm = [(depths.min(), depths.max()) for depths in map(_depths_mm, parts)]
    start, end = max(ranges_mm, key=np.ptp)
    return all(min(end, high) - max(start, low) > SAME_POSITION_MM for low, high in ranges_mm)


def _by_pass(slices: Stack) -> list[Stack]:
    """Split where the instance numbers run through the very same positions again and again."""
    count = len({one.plane.position_mm for one in slices})
    passes = [slices[start : start + count] for start in range(0, len(slices), count)]
    numbered = len({(one.instance_number, one.frame) for one in slices}) == len(slices)
    whole = all(len({one.plane.position_mm for one in part}) == count for part in passes)
    return passes if numbered and whole else [slices]


def _depths_mm(slices: Stack) -> np.ndarray:
    return depths_mm([one.plane for one in slices])
