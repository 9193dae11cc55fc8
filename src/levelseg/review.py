"""Flags for masks that someone should look at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from levelseg.imaging import Grid
from levelseg.imaging.measures import Measure

Measures = Mapping[str, Measure]

USUAL_PERCENTILES = (2, 98)
VOLUME_FACTOR = 1.5
INTENSITY_MARGIN_HU = 50
# Less contact than this is a speck, not a cut.
EDGE_CONTACT_MM2 = 50


@dataclass(frozen=True)
class UsualRange:
    """How large and how bright the main class may be. That is the organ; a lesion can have any size, or be absent."""

    name: str
    volume_ml: Sequence[float]
    median_hu: Sequence[float]

    @classmethod
    def of(cls, cases: Sequence[Measures]) -> "UsualRange | None":
        """From the training cases; None if all of their labels are empty, or have no measures."""
        if not cases[0]:
            return None
        name = max(cases[0], key=lambda name: sum(case[name]["volume_ml"] ** 0.5 for case in cases))
        present = [(case[name]["volume_ml"], case[name]["median_hu"]) for case in cases if case[name]["volume_ml"]]
        if not present:
            return None
        volumes, intensities = np.percentile(np.array(present, float), USUAL_PERCENTILES, axis=0).T
        volume_ml = volumes * [1 / VOLUME_FACTOR, VOLUME_FACTOR]
        median_hu = intensities + np.array([-INTENSITY_MARGIN_HU, INTENSITY_MARGIN_HU])
        return cls(name, volume_ml.round(2).tolist(), median_hu.round().tolist())


def review_flags(mask: np.ndarray, grid: Grid, measures: Measures, usual: UsualRange | None) -> dict[str, str]:
    """Each flag that applies, with its reason."""
    if not any(measure["volume_ml"] for measure in measures.values()):
        return {"empty": "nothing was found"}
    flags = {}
    if sides := _sides_touched(mask, grid):
        flags["cut_by_edge"] = f"the mask reaches the {' and '.join(sides)} edge of the scan"
    if usual is not None:
        found = measures[usual.name]
        comparisons = {
            "unusual_volume": (found["volume_ml"], usual.volume_ml, "ml"),
            "unusual_intensity": (found["median_hu"], usual.median_hu, "HU"),
        }
        for flag, (value, (low, high), unit) in comparisons.items():
            if value is not None and not low <= value <= high:
                flags[flag] = f"{usual.name} has {value:.0f} {unit}, against a usual {low:.0f} to {high:.0f}"
    return flags


def _sides_touched(mask: np.ndarray, grid: Grid) -> list[str]:
    names = {"R": "right", "L": "left", "A": "front", "P": "back", "S": "upper", "I": "lower"}
    opposite = dict(zip("RLAPSI", "LRPAIS", strict=True))
    sides = []
    for axis, towards in enumerate(grid.axes):
        face_mm2 = grid.voxel_ml * 1000 / grid.spacing_mm[axis]
        for index, side in ((0, opposite[towards]), (-1, towards)):
            if np.count_nonzero(np.moveaxis(mask, axis, 0)[index]) * face_mm2 >= EDGE_CONTACT_MM2:
                sides.append(names[side])
    return sorted(sides)
