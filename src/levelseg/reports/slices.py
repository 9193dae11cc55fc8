"""One axial slice, as radiologists view it: from the feet, with the patient's front up."""

import numpy as np

from levelseg.imaging import Grid
from levelseg.imaging.frames import FrameGrid
from levelseg.imaging.grid import to_ras


def telling_slice(labels: np.ndarray, grid: Grid) -> int:
    """The slice with most of the highest class present, which is the lesion; the middle one if there is none."""
    if isinstance(grid, FrameGrid):
        return 0
    upright, highest = to_ras(labels, grid), labels.max()
    return int((upright == highest).sum(axis=(0, 1)).argmax()) if highest else upright.shape[2] // 2


def axial_slice(array: np.ndarray, grid: Grid, index: int) -> np.ndarray:
    """A frame is its own slice."""
    return array if isinstance(grid, FrameGrid) else to_ras(array, grid)[::-1, ::-1, index].T.copy()
