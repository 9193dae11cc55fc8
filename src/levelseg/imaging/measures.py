"""The size and brightness of each class in a scan."""

from typing import TypedDict

import numpy as np

from levelseg.imaging.grid import joint_box
from levelseg.imaging.reading import Volume
from levelseg.labels import LabelScheme


class Measure(TypedDict):
    """`median_hu` is None for a class that is absent."""

    volume_ml: float
    median_hu: float | None


def measure_classes(scan: Volume, mask: np.ndarray, scheme: LabelScheme) -> dict[str, Measure]:
    """A frame has no millimetres, and so no measures."""
    if scheme.frames:
        return {}
    box = joint_box(mask)
    measures = {}
    for value, name in enumerate(scheme.names[1:], start=1):
        inside = scan.array[box][mask[box] == value]
        median_hu = float(np.median(inside)) if inside.size else None
        measures[name] = Measure(volume_ml=inside.size * scan.grid.voxel_ml, median_hu=median_hu)
    return measures
