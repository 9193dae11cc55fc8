"""One slice as CT, truth and each model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from levelseg.imaging import Grid, Volume
from levelseg.imaging.grid import bounding_box
from levelseg.labels import LabelScheme
from levelseg.reports.colours import class_colour
from levelseg.reports.figures import figure
from levelseg.reports.slices import axial_slice, telling_slice

MARGIN_MM = 45
COLUMNS = 4


def draw_panel(
    title: str,
    scan: Volume,
    masks: Mapping[str, np.ndarray],
    scheme: LabelScheme,
    window_hu: Sequence[float],
    path: Path,
    telling: np.ndarray,
) -> None:
    """`telling` is a mask that chooses the slice. The view closes in on what any mask holds there."""
    index = telling_slice(telling, scan.grid)
    image = axial_slice(scan.array, scan.grid, index)
    outlines = {name: axial_slice(mask, scan.grid, index) for name, mask in masks.items()}
    margin = int(MARGIN_MM / scan.grid.as_ras().spacing_mm[0])
    view = bounding_box(np.any(list(outlines.values()), axis=0), margin) or (slice(None), slice(None))
    height, width = image[view].shape[:2]
    columns, rows = min(COLUMNS, len(masks) + 1), len(masks) // COLUMNS + 1
    with figure(path, 3.2 * columns, rows * (3.2 * min(1.5, height / width) + 0.3) + 0.6, for_print=True) as drawing:
        for number, (name, mask) in enumerate([("Frame" if scheme.frames else "CT", None), *outlines.items()], start=1):
            axes = drawing.add_subplot(rows, columns, number)
            _draw_slice(axes, image[view], None if mask is None else mask[view], scan.grid, window_hu)
            axes.set_title(name)
        drawing.suptitle(title)
        _add_legend(drawing, scheme)


def _draw_slice(axes: Axes, image: np.ndarray, mask: np.ndarray | None, grid: Grid, window_hu: Sequence[float]) -> None:
    across_mm, down_mm, _ = grid.as_ras().spacing_mm
    low, high = window_hu or (None, None)
    axes.imshow(image, "gray", vmin=low, vmax=high, aspect=down_mm / across_mm)
    axes.set_axis_off()
    if mask is not None:
        for value in np.unique(mask[mask > 0]).tolist():
            axes.contour(mask == value, [0.5], colors=class_colour(value), linewidths=1)


def _add_legend(drawing: Figure, scheme: LabelScheme) -> None:
    names = scheme.names[1:]
    handles = [Line2D([], [], color=class_colour(value)) for value in range(1, len(scheme.names))]
    drawing.legend(handles, names, loc="outside lower center", ncols=min(len(names), 8))
