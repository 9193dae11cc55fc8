"""One slice as CT, truth and each model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from levelseg.imaging import Volume
from levelseg.imaging.grid import bounding_box
from levelseg.labels import LabelScheme
from levelseg.reports.figures import figure
from levelseg.reports.slices import add_legend, axial_slice, draw_slice, telling_slice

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
            draw_slice(axes, image[view], None if mask is None else mask[view], scan.grid, window_hu)
            axes.set_title(name)
        drawing.suptitle(title)
        add_legend(drawing, scheme)
