"""Placing as few windows as cover some boxes."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from levelseg.imaging.grid import Box

# In training windows. Sliding over a region a little larger than one would compute two to four. Memory sets the limit.
LARGEST_WINDOW = 1.5


@dataclass(frozen=True)
class RegionPlanner:
    """A region is a block of the scan that is segmented by itself, in one window or by sliding one over it.

    Attributes:
        shape: the size of the scan.
        window: the size that the network was trained at.
        multiple: if windows may take other shapes, what their sides must be multiples of.
        alignment: regions start at multiples of these, as the windows of the sweep do.
    """

    shape: Sequence[int]
    window: Sequence[int]
    overlap: float
    multiple: Sequence[int] | None = None
    alignment: Sequence[int] = (1, 1, 1)

    def plan(self, boxes: Sequence[Box]) -> list[Box]:
        """Regions that hold the boxes and do not overlap. Boxes share one where that is no more work."""
        groups = [self._aligned(box) for box in boxes]
        while pair := next((pair for pair in itertools.combinations(groups, 2) if self._belong_together(*pair)), None):
            groups.remove(pair[0])
            groups.remove(pair[1])
            groups.append(_union(*pair))
        return [self._region(box) for box in groups]

    def window_for(self, region: Box) -> list[int]:
        if self.multiple is None:
            return list(self.window)
        # Instance norm needs several voxels at the coarsest stage.
        fitted = [
            max(2, math.ceil(size / step)) * step for size, step in zip(_sizes(region), self.multiple, strict=True)
        ]
        is_one = math.prod(fitted) <= LARGEST_WINDOW * math.prod(self.window)
        return fitted if is_one else list(map(min, fitted, self.window))

    def voxels_computed(self, region: Box) -> int:
        window = self.window_for(region)
        steps = (
            max(0, size - side) / max(1, int(side * (1 - self.overlap)))
            for size, side in zip(_sizes(region), window, strict=True)
        )
        return math.prod(window) * math.prod(1 + math.ceil(each) for each in steps)

    def grown(self, box: Box, before: Sequence[int], after: Sequence[int]) -> Box:
        sides = zip(box, before, after, self.shape, strict=True)
        return tuple(slice(max(0, side.start - low), min(size, side.stop + high)) for side, low, high, size in sides)

    def _region(self, box: Box) -> Box:
        """At least a window, with the box in its middle where the scan allows."""
        region = []
        for side, least, limit, step in zip(box, self.window_for(box), self.shape, self.alignment, strict=True):
            size = least + step * max(0, math.ceil((side.stop - side.start - least) / step))
            middle = math.ceil((side.start + side.stop - size) // 2 / step)
            start = step * max(0, min(middle, math.ceil((limit - size) / step)))
            region.append(slice(start, min(limit, start + size)))
        return tuple(region)

    def _aligned(self, box: Box) -> Box:
        return tuple(
            slice(side.start // step * step, side.stop) for side, step in zip(box, self.alignment, strict=True)
        )

    def _belong_together(self, one: Box, other: Box) -> bool:
        first, second = self._region(one), self._region(other)
        if all(a.start < b.stop and b.start < a.stop for a, b in zip(first, second, strict=True)):
            return True
        return self.voxels_computed(_union(one, other)) <= self.voxels_computed(first) + self.voxels_computed(second)


def _sizes(box: Box) -> list[int]:
    return [side.stop - side.start for side in box]


def _union(one: Box, other: Box) -> Box:
    return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(one, other, strict=True))
