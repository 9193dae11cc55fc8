"""One axial slice with a mask's outlines, as radiologists view it: from the feet, with the patient's front up."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from levelseg.imaging import Grid
from levelseg.imaging.frames import FrameGrid
from levelseg.imaging.grid import to_ras
from levelseg.labels import LabelScheme
from levelseg.reports.colours import class_colour


def telling_slice(labels: np.ndarray, grid: Grid) -> int:
    """The slice with most of the highest class present, which is the lesion; the middle one if there is none."""
    if isinstance(grid, FrameGrid):
        return 0
    upright, highest = to_ras(labels, grid), labels.max()
    return int((upright == highest).sum(axis=(0, 1)).argmax()) if highest else upright.shape[2] // 2


def axial_slice(array: np.ndarray, grid: Grid, index: int) -> np.ndarray:
    """A frame is its own slice."""
    return array if isinstance(grid, FrameGrid) else to_ras(array, grid)[::-1, ::-1, index].T.copy()


def draw_slice(axes: Axes, image: np.ndarray, mask: np.ndarray | None, grid: Grid, window_hu: Sequence[float]) -> None:
    across_mm, down_mm, _ = grid.as_ras().spacing_mm
    low, high = window_hu or (None, None)
    axes.imshow(image, "gray", vmin=low, vmax=high, aspect=down_mm / across_mm)
    axes.set_axis_off()
    if mask is not None:
        for value in np.unique(mask[mask > 0]).tolist():
            axes.contour(mask == value, [0.5], colors=class_colour(value), linewidths=1)


def add_legend(drawing: Figure, scheme: LabelScheme) -> None:
    names = scheme.names[1:]
    handles = [Line2D([], [], color=class_colour(value)) for value in range(1, len(scheme.names))]
    drawing.legend(handles, names, loc="outside lower center", ncols=min(len(names), 8))
