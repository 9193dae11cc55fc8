"""One slice of every case, with its label map drawn on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from levelseg.imaging import Grid, Volume
from levelseg.labels import LabelScheme
from levelseg.reports.figures import figure
from levelseg.reports.slices import add_legend, axial_slice, draw_slice, telling_slice

COLUMNS = 6
CASES_PER_SHEET = 48
THUMBNAIL_PIXELS = 256
TITLE_LETTERS = 30


@dataclass(frozen=True)
class Thumbnail:
    name: str
    image: np.ndarray
    mask: np.ndarray | None
    grid: Grid


def make_thumbnail(name: str, scan: Volume, mask: np.ndarray | None) -> Thumbnail:
    index = scan.grid.as_ras().shape[-1] // 2 if mask is None else telling_slice(mask, scan.grid)
    image = axial_slice(scan.array, scan.grid, index)
    thinned = (slice(None, None, max(1, max(image.shape) // THUMBNAIL_PIXELS)),) * 2
    outline = None if mask is None else axial_slice(mask, scan.grid, index)[thinned].copy()
    return Thumbnail(name, image[thinned].copy(), outline, scan.grid)


def draw_contact_sheets(
    thumbnails: Sequence[Thumbnail], scheme: LabelScheme, window_hu: Sequence[float], output_dir: Path
) -> None:
    """Writes contact_sheet.png, then contact_sheet_2.png and so on, in place of those of an earlier check."""
    for earlier in [*output_dir.glob("contact_sheet.png"), *output_dir.glob("contact_sheet_[0-9]*.png")]:
        earlier.unlink()
    for page, start in enumerate(range(0, len(thumbnails), CASES_PER_SHEET), start=1):
        shown = thumbnails[start : start + CASES_PER_SHEET]
        columns, rows = min(COLUMNS, len(shown)), math.ceil(len(shown) / COLUMNS)
        path = output_dir / ("contact_sheet.png" if page == 1 else f"contact_sheet_{page}.png")
        with figure(path, 2.4 * columns, 2.4 * rows + 0.4) as drawing:
            for index, thumbnail in enumerate(shown, start=1):
                title = (
                    thumbnail.name if len(thumbnail.name) <= TITLE_LETTERS else f"…{thumbnail.name[-TITLE_LETTERS:]}"
                )
                axes = drawing.add_subplot(rows, columns, index)
                axes.set_title(title, fontsize=8)
                draw_slice(axes, thumbnail.image, thumbnail.mask, thumbnail.grid, window_hu)
            add_legend(drawing, scheme)
