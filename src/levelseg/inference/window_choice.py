"""Choosing, one by one, those of a sweep's windows that decide its mask round some boxes."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from levelseg.imaging.grid import Box, bounding_box

# A window is computed if the sweep would give it this share of the say over a label's voxels.
LEAST_SAY = 0.05
CELLS_A_SIDE = 16


class WindowChoice:
    """It works on cells of a few voxels. `wanted` are those in the boxes, or within the margin of a mask in those.

    Args:
        says: for each axis, the weight that each of its windows gives to each voxel, as (windows, voxels).
    """

    def __init__(self, says: Sequence[np.ndarray], boxes: Sequence[Box], margin_voxels: Sequence[int]) -> None:
        self.steps = np.array([max(1, np.count_nonzero(say[0]) // CELLS_A_SIDE) for say in says])
        self._says = [(say / say.sum(0))[:, ::step] for say, step in zip(says, self.steps, strict=True)]
        self._holds = [(say > 0).astype(float) for say in self._says]
        self._reach = 2 * np.maximum(1, np.asarray(margin_voxels) // self.steps) + 1
        self.wanted, self._covered = np.zeros((2, *(say.shape[1] for say in self._says)), bool)
        self._is_left, self._first = np.ones([len(say) for say in says], bool), []
        for box in boxes:
            own = np.zeros_like(self.wanted)
            own[*(slice(a.start // step, -(-a.stop // step)) for a, step in zip(box, self.steps, strict=True))] = True
            self._first.append(_summed(own, self._says).argmax())
            self.wanted |= own

    def next(self, classes: np.ndarray) -> int | None:
        """The window's place in the sweep, given the mask so far; or None once no other matters.

        First comes each box's own, then those with most say, and then as few as cover all that is wanted.
        """
        number = next((each for each in self._first if self._is_left.flat[each]), None)
        if number is None:
            say = self._greatest_say(classes) * self._is_left
            covering = _summed(self.wanted & ~self._covered, self._holds) * self._is_left
            if say.max() < LEAST_SAY and not covering.any():
                return None
            number = (say if say.max() >= LEAST_SAY else covering).argmax()
        self._is_left.flat[number] = False
        indices = np.unravel_index(number, self._is_left.shape)
        self._covered[np.ix_(*(holds[index] > 0 for holds, index in zip(self._holds, indices, strict=True)))] = True
        return int(number)

    def wanted_voxels(self, shape: Sequence[int]) -> np.ndarray:
        voxels = self.wanted
        for axis, (size, step) in enumerate(zip(shape, self.steps, strict=True)):
            voxels = voxels.take(np.arange(size) // step, axis)
        return voxels

    def _greatest_say(self, classes: np.ndarray) -> np.ndarray:
        """Each window's, over any label. What is wanted first grows to follow the mask."""
        say = np.zeros(self._is_left.shape)
        if (box := bounding_box(classes)) is None:
            return say
        voxels = np.nonzero(classes[box])
        places = (np.transpose(voxels) + [side.start for side in box]) // self.steps
        cells, values = np.ravel_multi_index(places.T, self.wanted.shape), classes[box][voxels]
        self._follow(self._counts(cells) > 0)
        for value in np.unique(values):
            if (counts := self._counts(cells[values == value]) * self.wanted).any():
                np.maximum(say, _summed(counts / counts.sum(), self._says), out=say)
        return say

    def _counts(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(cells, minlength=self.wanted.size).reshape(self.wanted.shape)

    def _follow(self, found: np.ndarray) -> None:
        parts, _ = ndimage.label(found, np.ones((3, 3, 3)))
        self.wanted |= ndimage.maximum_filter(np.isin(parts, parts[found & self.wanted]), self._reach)


def _summed(cells: np.ndarray, weights: Sequence[np.ndarray]) -> np.ndarray:
    """Over the cells, for each window."""
    return np.einsum("xyz,ix,jy,kz->ijk", cells.astype(float), *weights, optimize=True)
