"""Near twins: frames so alike that one in training gives the other away."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from levelseg.data.cases import Case
from levelseg.errors import InputError
from levelseg.hashes import file_stamp
from levelseg.imaging import read_scan
from levelseg.threads import map_in_threads

THUMBNAIL_PIXELS, BORDER_PIXELS = 16, 2
# The root mean square of two thumbnails' difference, out of 255. In WCEBleedGen, frames of different sources lie 11 or
# more apart.
TWIN_DISTANCE = 10
# Frames of one patient mostly have another within this.
ALIKE_DISTANCE, NEAREST = 25, 20
ROWS_AT_A_TIME = 512


def find_alike(cases: Sequence[Case]) -> list[tuple[float, int, int]]:
    """Distances and indices, the nearest first: of all near twins, and of each frame's nearest look-alikes.

    A frame that cannot be read has none; training and `check` report it.
    """
    thumbnails = np.array(list(map_in_threads(_thumbnail, (case.image for case in cases))), np.float32)
    squares, found = np.square(thumbnails).sum(-1), dict[tuple[int, int], float]()
    for start in range(0, len(cases), ROWS_AT_A_TIME):
        rows = slice(start, start + ROWS_AT_A_TIME)
        distances = np.sqrt(
            abs(squares[rows, None] + squares - 2 * thumbnails[rows] @ thumbnails.T) / thumbnails.shape[1]
        )
        last = min(NEAREST, len(cases) - 1)
        reach = np.nan_to_num(np.partition(distances, last)[:, last, None], nan=ALIKE_DISTANCE)
        for row, other in np.argwhere(distances <= reach.clip(TWIN_DISTANCE, ALIKE_DISTANCE)).tolist():
            found[max(start + row, other), min(start + row, other)] = float(distances[row, other])
    return sorted((distance, one, other) for (one, other), distance in found.items() if one != other)


def crossing_twins(folds: Mapping[Case, int]) -> Iterator[InputError]:
    """At most one for each frame."""
    cases = list(folds)
    twins = ((cases[one], cases[other]) for distance, one, other in find_alike(cases) if distance < TWIN_DISTANCE)
    crossing = {case: twin for case, twin in twins if folds[case] != folds[twin]}
    for case, twin in crossing.items():
        cause = f"is a near twin of {twin.image}, but in fold {folds[case]} and not {folds[twin]}"
        yield InputError(case.image, f"{cause}; give both one group and one fold")


def _thumbnail(frame: Path) -> np.ndarray:
    try:
        return _read_thumbnail(frame, file_stamp(frame))
    except (InputError, OSError):
        return np.full(3 * (THUMBNAIL_PIXELS - 2 * BORDER_PIXELS) ** 2, np.nan)


@cache
def _read_thumbnail(frame: Path, stamp: str) -> np.ndarray:
    """Without the border, where a device writes its name and the time."""
    image = Image.fromarray(read_scan(frame, frames=True).array)
    small = np.asarray(image.resize((THUMBNAIL_PIXELS,) * 2, Image.Resampling.BOX))
    return small[BORDER_PIXELS:-BORDER_PIXELS, BORDER_PIXELS:-BORDER_PIXELS].ravel().astype(np.int16) - 128
