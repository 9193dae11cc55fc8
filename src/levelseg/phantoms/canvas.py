"""A volume of Hounsfield units, and the shapes that can be painted on it."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from levelseg.imaging.grid import Box
from levelseg.phantoms.grid import Grid
from levelseg.phantoms.texture import texture

FAT_HU = -100.0
MUSCLE_HU = 50.0
EVERYWHERE = (slice(None),) * 3


class Canvas:
    """Starts as fat. Later shapes cover earlier ones, and edges fade over a voxel, as partial volumes do."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.hu = np.full(grid.shape, FAT_HU, dtype=np.float32)
        self._edge_mm = float(grid.spacing_mm.mean())

    def fill(self, distance_mm: np.ndarray, hu: float | np.ndarray, box: Box = EVERYWHERE) -> None:
        """Paint where a signed distance is negative."""
        change = hu - self.hu[box]
        change *= np.clip(0.5 - distance_mm / self._edge_mm, 0, 1)
        self.hu[box] += change

    def ellipsoid(self, centre_mm: ArrayLike, radii_mm: ArrayLike, hu: float) -> None:
        box, distance_mm = self._ellipsoid_distance_mm(centre_mm, radii_mm, margin_mm=0)
        self.fill(distance_mm, hu, box)

    def organ(
        self, centre_mm: ArrayLike, radii_mm: ArrayLike, hu: float, rng: np.random.Generator, mottle_hu: float = 0
    ) -> None:
        """An ellipsoid with an uneven outline and, optionally, a mottled inside."""
        box, distance_mm = self._ellipsoid_distance_mm(centre_mm, radii_mm, margin_mm=10)
        distance_mm += 2.5 * texture(self.grid[box], 80, rng)
        self.fill(distance_mm, hu + mottle_hu * texture(self.grid[box], 20, rng) if mottle_hu else hu, box)

    def tube(self, path_mm: ArrayLike, radius_mm: float, hu: float) -> None:
        """Everything within a radius of a polyline."""
        reach_mm = radius_mm + self._edge_mm
        for start, end in pairwise(np.asarray(path_mm, dtype=np.float32)):
            box = self.grid.box(np.minimum(start, end) - reach_mm, np.maximum(start, end) + reach_mm)
            self.fill(_segment_distance_mm(self.grid[box], start, end) - radius_mm, hu, box)

    def _ellipsoid_distance_mm(
        self, centre_mm: ArrayLike, radii_mm: ArrayLike, margin_mm: float
    ) -> tuple[Box, np.ndarray]:
        centre, radii = np.asarray(centre_mm, dtype=np.float32), np.asarray(radii_mm, dtype=np.float32)
        reach_mm = radii * (1 + (margin_mm + self._edge_mm) / radii.min())
        box = self.grid.box(centre - reach_mm, centre + reach_mm)
        x, y, z = self.grid[box].offsets_mm(centre)
        return box, (np.sqrt((x / radii[0]) ** 2 + (y / radii[1]) ** 2 + (z / radii[2]) ** 2) - 1) * radii.min()


def _segment_distance_mm(grid: Grid, start_mm: np.ndarray, end_mm: np.ndarray) -> np.ndarray:
    x, y, z = grid.offsets_mm(start_mm)
    dx, dy, dz = (end_mm - start_mm).tolist()
    along = np.clip((x * dx + y * dy + z * dz) / max(dx**2 + dy**2 + dz**2, 1e-6), 0, 1)
    return np.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2 + (z - along * dz) ** 2)
