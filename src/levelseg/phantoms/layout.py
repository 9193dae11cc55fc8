"""Where the spine and the abdominal cavity lie, given the labelled kidneys."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from levelseg.phantoms.label_map import LEFT, RIGHT

SQUARENESS = 2.5  # The exponent of the cavity's superellipse.
WIDEST_KIDNEY_MM = 130
SPINE_TO_KIDNEY_MM = 72
CLEARANCE_MM = 5


@dataclass(frozen=True)
class Cavity:
    """The axial outline of the inside of the muscle wall."""

    centre_mm: np.ndarray
    radii_mm: np.ndarray

    def level(self, x_mm: np.ndarray, y_mm: np.ndarray) -> np.ndarray:
        """0 in the middle and 1 on the outline."""
        (centre_x, centre_y), (radius_x, radius_y) = self.centre_mm.tolist(), self.radii_mm.tolist()
        across, deep = np.abs(x_mm - centre_x) / radius_x, np.abs(y_mm - centre_y) / radius_y
        return (across**SQUARENESS + deep**SQUARENESS) ** (1 / SQUARENESS)

    def distance_mm(self, x_mm: np.ndarray, y_mm: np.ndarray) -> np.ndarray:
        """Roughly how far outside the outline a point lies."""
        return (self.level(x_mm, y_mm) - 1) * float(self.radii_mm.mean())


@dataclass(frozen=True)
class Layout:
    """`spine_mm` is the middle of the vertebral column at the kidneys' height. `kidneys_mm` is keyed by side."""

    spine_mm: np.ndarray
    kidneys_mm: dict[int, np.ndarray]
    cavity: Cavity

    def in_cavity_mm(self, across: float, forward: float, height_mm: float) -> np.ndarray:
        """A point given in radii of the cavity, so that organs spread out in a large body."""
        return np.append(self.cavity.centre_mm + self.cavity.radii_mm * [across, forward], self.spine_mm[2] + height_mm)

    def by_spine_mm(self, offsets_mm: ArrayLike) -> np.ndarray:
        return self.spine_mm + np.asarray(offsets_mm)


def find_layout(kidney_points_mm: np.ndarray, footprint_mm: np.ndarray, rng: np.random.Generator) -> Layout:
    """Fit a body around a label; with none, the body lies in the middle of the field of view.

    `kidney_points_mm` is a sample (N, 3) of the kidneys, and `footprint_mm` is (M, 2): x and y of all that is labelled.
    """
    kidneys_mm = _find_kidneys_mm(kidney_points_mm)
    spine_mm = _find_spine_mm(kidneys_mm, footprint_mm)
    return Layout(spine_mm, kidneys_mm, _fit_cavity(spine_mm, footprint_mm, rng))


def _find_kidneys_mm(points_mm: np.ndarray) -> dict[int, np.ndarray]:
    """Width tells one kidney from two, since a horseshoe kidney is two in one connected piece."""
    if not len(points_mm):
        return {}
    left_mm, right_mm = np.percentile(points_mm[:, 0], [1, 99])
    middle_mm = (left_mm + right_mm) / 2
    if right_mm - left_mm < WIDEST_KIDNEY_MM:
        return {LEFT if middle_mm < 0 else RIGHT: points_mm.mean(axis=0)}
    on_left = points_mm[:, 0] < middle_mm
    return {LEFT: points_mm[on_left].mean(axis=0), RIGHT: points_mm[~on_left].mean(axis=0)}


def _find_spine_mm(kidneys_mm: dict[int, np.ndarray], footprint_mm: np.ndarray) -> np.ndarray:
    if not kidneys_mm:
        return np.array([0.0, -20.0, 0.0])
    guesses_mm = [centre_mm + np.array([-side * SPINE_TO_KIDNEY_MM, 4, 0]) for side, centre_mm in kidneys_mm.items()]
    x_mm, y_mm, z_mm = np.mean(guesses_mm, axis=0)
    # A tumour at the back moves the wall, and the spine must stay near the wall.
    y_mm = min(y_mm, footprint_mm[:, 1].min() + 45)
    # A horseshoe's bridge or a huge tumour crosses the midline in front of the spine, not through it.
    crossing_y_mm = footprint_mm[np.abs(footprint_mm[:, 0] - x_mm) < 12, 1]
    return np.array([x_mm, np.clip(crossing_y_mm.min(initial=np.inf) - 20, y_mm - 40, y_mm), z_mm])


def _fit_cavity(spine_mm: np.ndarray, footprint_mm: np.ndarray, rng: np.random.Generator) -> Cavity:
    radii_mm = rng.uniform([118, 76], [134, 88])
    back_mm = min(spine_mm[1] - 45, footprint_mm[:, 1].min(initial=np.inf) - 2 * CLEARANCE_MM)
    centre_mm = np.array([spine_mm[0], back_mm + radii_mm[1]])
    reach = Cavity(centre_mm, radii_mm - CLEARANCE_MM).level(*footprint_mm.T).max(initial=1)
    return Cavity(centre_mm, radii_mm * reach)
