"""The maps that can be written beside a mask."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from levelseg.imaging import Grid
from levelseg.imaging.grid import bounding_box, placed_in, widened
from levelseg.labels import LabelScheme

# A distance is stored as uint8, in these steps from −16 mm.
DISTANCE_BAND_MM, DISTANCE_STEP_MM, DISTANCE_START_MM = 15, 0.125, -16


@dataclass(frozen=True)
class Maps:
    """Which are wanted."""

    probabilities: bool = False
    uncertainty: bool = False
    distances: bool = False

    def names(self, scheme: LabelScheme) -> list[tuple[str, str]]:
        """Each map's kind, and its label if it has one."""
        kinds = ["probability"] * self.probabilities + ["distance"] * self.distances
        return [(kind, label) for kind in kinds for label in scheme.names[1:]] + [
            ("uncertainty", "")
        ] * self.uncertainty


def distance_steps(inside: np.ndarray, grid: Grid) -> np.ndarray:
    """Each voxel's distance to the nearest of the other kind, positive inside."""
    distance_mm = partial(ndimage.distance_transform_edt, sampling=grid.spacing_mm)
    steps = np.full_like(inside, _steps(-DISTANCE_BAND_MM), np.uint8)
    if inside.all():
        steps[:] = _steps(DISTANCE_BAND_MM)
    elif (box := bounding_box(inside)) is not None:
        margins = np.ceil(DISTANCE_BAND_MM / grid.spacing_mm).astype(int)
        parts, _ = ndimage.label(inside[box], np.ones([3] * inside.ndim))
        # Part by part, as one far speck would make a single block as large as the scan.
        for number, tight in enumerate(ndimage.find_objects(parts), start=1):
            place = placed_in(box, tight)
            wide = widened(place, margins, inside.shape)
            room = [(a.start - b.start, b.stop - a.stop) for a, b in zip(place, wide, strict=True)]
            own = np.pad(parts[tight] == number, room)
            np.maximum(steps[wide], _steps(distance_mm(own) - distance_mm(~own)), out=steps[wide])
    return steps


def _steps(distance_mm: np.ndarray | float) -> np.ndarray:
    steps = np.rint((np.clip(distance_mm, -DISTANCE_BAND_MM, DISTANCE_BAND_MM) - DISTANCE_START_MM) / DISTANCE_STEP_MM)
    return np.asarray(steps, np.uint8)
