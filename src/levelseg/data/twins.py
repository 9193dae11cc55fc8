"""Near twins: frames so alike that one in training gives the other away."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from levelseg.data.cases import Case
from levelseg.errors import InputError
from levelseg.imaging import read_scan
from levelseg.threads import map_in_threads

THUMBNAIL_PIXELS, BORDER_PIXELS = 16, 2
# The root mean square of two thumbnails' difference, out of 255. In WCEBleedGen, frames of different sources lie 11 or
# more apart.
TWIN_DISTANCE = 10
ROWS_AT_A_TIME = 512


def find_twins(cases: Sequence[Case]) -> Iterator[tuple[int, int]]:
    """Pairs of indices. A frame that cannot be read has none; training and `check` report it."""
    thumbnails = np.array(list(map_in_threads(_thumbnail, (case.image for case in cases))), np.float32)
    squares = np.square(thumbnails).sum(-1)
    for start in range(0, len(cases), ROWS_AT_A_TIME):
        rows = slice(start, start + ROWS_AT_A_TIME)
        distances = squares[rows, None] + squares - 2 * thumbnails[rows] @ thumbnails.T
        pairs = np.argwhere(distances < TWIN_DISTANCE**2 * thumbnails.shape[1]).tolist()
        yield from ((start + row, other) for row, other in pairs if other < start + row)


def crossing_twins(folds: Mapping[Case, int]) -> Iterator[InputError]:
    """At most one for each frame."""
    cases = list(folds)
    crossing = {
        cases[one]: cases[other] for one, other in find_twins(cases) if folds[cases[one]] != folds[cases[other]]
    }
    for case, twin in crossing.items():
        cause = f"is a near twin of {twin.image}, but in fold {folds[case]} and not {folds[twin]}"
        yield InputError(case.image, f"{cause}; give both one group and one fold")


def _thumbnail(frame: Path) -> np.ndarray:
    """Without the border, where a device writes its name and the time."""
    try:
        image = Image.fromarray(read_scan(frame, frames=True).array)
    except InputError:
        return np.full(3 * (THUMBNAIL_PIXELS - 2 * BORDER_PIXELS) ** 2, np.nan)
    small = np.asarray(image.resize((THUMBNAIL_PIXELS,) * 2, Image.Resampling.BOX))
    return small[BORDER_PIXELS:-BORDER_PIXELS, BORDER_PIXELS:-BORDER_PIXELS].ravel() - 128.0
