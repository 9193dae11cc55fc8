"""One slice of every case, with its label map drawn on it."""

import itertools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from levelseg.data.names import CONTACT_SHEET
from levelseg.files import atomic
from levelseg.imaging import Volume
from levelseg.labels import LabelScheme
from levelseg.reports.colours import class_colour
from levelseg.reports.outlines import in_grey, outlined
from levelseg.reports.slices import axial_slice, telling_slice

COLUMNS, CASES_PER_SHEET = 6, 48
PICTURE_PIXELS, LINE_PIXELS, GAP_PIXELS = 280, 24, 8
# Pillow's own has no accents, Greek or Cyrillic.
FONT = f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf"


class Thumbnail(NamedTuple):
    name: str
    picture: Image.Image


def make_thumbnail(name: str, scan: Volume, mask: np.ndarray | None, window_hu: Sequence[float]) -> Thumbnail:
    """A frame has no `window_hu`."""
    index = scan.grid.as_ras().shape[-1] // 2 if mask is None else telling_slice(mask, scan.grid)
    values = axial_slice(scan.array, scan.grid, index)
    picture = in_grey(values, window_hu) if window_hu else Image.fromarray(values)
    extent = scan.grid.as_ras().spacing_mm[:2] * picture.size
    width, height = np.ceil(extent / extent.max() * PICTURE_PIXELS).astype(int).tolist()
    picture = picture.resize((width, height), Image.Resampling.BILINEAR)
    if mask is not None:
        labels = Image.fromarray(axial_slice(mask, scan.grid, index))
        picture = outlined(picture, np.asarray(labels.resize(picture.size, Image.Resampling.NEAREST)))
    return Thumbnail(name, picture)


def draw_contact_sheets(thumbnails: Iterable[Thumbnail], scheme: LabelScheme, output_dir: Path) -> None:
    """Writes contact_sheet.png, then contact_sheet_2.png and so on, in place of those of an earlier check.

    Only one sheet's thumbnails are held at a time.
    """
    for earlier in [file for file in output_dir.glob("*") if CONTACT_SHEET.fullmatch(file.name)]:
        earlier.unlink()
    waiting = iter(thumbnails)
    for page, shown in enumerate(iter(lambda: list(itertools.islice(waiting, CASES_PER_SHEET)), []), start=1):
        with atomic(output_dir / ("contact_sheet.png" if page == 1 else f"contact_sheet_{page}.png")) as partial:
            _sheet(shown, scheme.names[1:]).save(partial, compress_level=1)


def _sheet(thumbnails: Sequence[Thumbnail], labels: Sequence[str]) -> Image.Image:
    across, down, columns = PICTURE_PIXELS + GAP_PIXELS, PICTURE_PIXELS + LINE_PIXELS, min(COLUMNS, len(thumbnails))
    foot = down * math.ceil(len(thumbnails) / columns) + GAP_PIXELS
    size = across * columns + GAP_PIXELS, foot + LINE_PIXELS * math.ceil(len(labels) / columns)
    sheet, font = Image.new("RGB", size, "white"), ImageFont.truetype(FONT, 13)
    pen = ImageDraw.Draw(sheet)
    for number, (name, picture) in enumerate(thumbnails):
        left, top = GAP_PIXELS + number % columns * across, LINE_PIXELS + number // columns * down
        pen.text((left, top - 4), _fitted(name, font), "black", font, "ls")
        sheet.paste(picture, (left + (PICTURE_PIXELS - picture.width) // 2, top))
    for number, name in enumerate(labels):
        left, middle = GAP_PIXELS + number % columns * across, foot + number // columns * LINE_PIXELS + GAP_PIXELS
        pen.line([(left, middle), (left + LINE_PIXELS, middle)], class_colour(number + 1), 3)
        pen.text((left + LINE_PIXELS + GAP_PIXELS, middle), name, "black", font, "lm")
    return sheet


def _fitted(name: str, font: ImageFont.FreeTypeFont) -> str:
    """On one line, and with as much of its end as fits."""
    line = " ".join(name.split())
    forms = itertools.chain([line], (f"…{line[start:]}" for start in range(1, len(line) + 1)))
    return next(form for form in forms if font.getlength(form) <= PICTURE_PIXELS)
