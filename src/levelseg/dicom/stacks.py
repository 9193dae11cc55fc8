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
        for phase in _by_phase(parallel, list(PHASE_TAGS))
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
    parts = grouped(slices, lambda one: one.phase[keywords[0]])
    # Shorter first, so that acquisition 9 comes before 10.
    parts.sort(key=lambda part: (len(part[0].phase[keywords[0]]), part[0].phase[keywords[0]]))
    parts = parts if _cover_one_place(parts) else [slices]
    return [phase for part in parts for phase in _by_phase(part, keywords[1:])]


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
