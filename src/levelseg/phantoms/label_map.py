"""Draws a label map: two kidneys, and one or two tumours that bulge from them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from levelseg.phantoms.grid import Grid
from levelseg.phantoms.texture import texture

KIDNEY, TUMOUR = 1, 2
LEFT, RIGHT = -1, 1
SECOND_TUMOUR_CHANCE = 0.25
BEND = 0.4  # How far the poles curl towards the hilum, in half-widths.
LUMP_LIMIT = 0.2  # How far a tumour's surface strays from a sphere, in radii.


@dataclass(frozen=True)
class Bean:
    """A kidney. Its own axes run away from the hilum, to the front and to the upper pole."""

    centre_mm: np.ndarray
    radii_mm: np.ndarray
    axes: np.ndarray

    def surface_mm(self, height: float, azimuth_rad: float) -> np.ndarray:
        """A point on the surface; `height` is ±1 at the poles, and azimuth 0 is opposite the hilum."""
        ring = np.sqrt(1 - height**2)
        own = [ring * np.cos(azimuth_rad) - BEND * height**2, ring * np.sin(azimuth_rad), height]
        return self.centre_mm + self.axes @ (self.radii_mm * own)

    def contains(self, grid: Grid) -> np.ndarray:
        x, y, z = grid.offsets_mm(self.centre_mm)
        u, v, w = (a * x + b * y + c * z for a, b, c in (self.axes / self.radii_mm).T.tolist())
        outline = (u + BEND * w**2) ** 2 + v**2 + np.abs(w) ** 2.4 < 1
        sinus = ((u + 0.7) / 0.75) ** 2 + (v / 0.38) ** 2 + (w / 0.36) ** 2 < 1
        return outline & ~sinus


def draw_label_map(grid: Grid, field_of_view_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """No random draw depends on the grid, so one seed gives one anatomy at any spacing."""
    label = np.zeros(grid.shape, dtype=np.uint8)
    middle_mm = rng.uniform([-8, -32, -8], [8, -20, 8])
    beans = [_draw_bean(middle_mm, side, rng) for side in rng.permutation([LEFT, RIGHT])]
    for bean in beans:
        reach_mm = 1.2 * bean.radii_mm.max()
        box = grid.box(bean.centre_mm - reach_mm, bean.centre_mm + reach_mm)
        label[box][bean.contains(grid[box])] = KIDNEY
    for bean in beans[: 2 if rng.random() < SECOND_TUMOUR_CHANCE else 1]:
        _add_tumour(label, grid, *_place_tumour(bean, field_of_view_mm, rng), rng)
    return label


def _draw_bean(middle_mm: np.ndarray, side: int, rng: np.random.Generator) -> Bean:
    mirror = np.array([side, 1, 1])
    offset_mm = rng.uniform([66, -5, -8], [78, 5, 8]) * mirror - [0, 0, 5 * side]  # The liver lowers the right one.
    radii_mm = np.array([31, 25, 54]) * rng.uniform(0.92, 1.08) * rng.uniform(0.94, 1.06, size=3)
    # The hilum turns to the front, and the upper pole leans back and towards the spine.
    angles_deg = rng.uniform([-45, 5, -22], [-15, 25, -6])
    axes = mirror[:, None] * Rotation.from_euler("zxy", angles_deg, degrees=True).as_matrix()
    return Bean(middle_mm + offset_mm, radii_mm, axes)


def _place_tumour(bean: Bean, field_of_view_mm: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The centre and radius of a tumour that straddles the surface, clear of the hilum and wholly in view."""
    radius_mm = rng.uniform(13, 29)
    surface_mm = bean.surface_mm(rng.uniform(-0.85, 0.85), rng.uniform(-1.9, 1.9))
    outward = (surface_mm - bean.centre_mm) / np.linalg.norm(surface_mm - bean.centre_mm)
    centre_mm = surface_mm + outward * radius_mm * rng.uniform(-0.3, 0.3)
    limit_mm = field_of_view_mm / 2 - radius_mm * (1 + LUMP_LIMIT) - 6
    return np.clip(centre_mm, -limit_mm, limit_mm), radius_mm


def _add_tumour(
    label: np.ndarray, grid: Grid, centre_mm: np.ndarray, radius_mm: float, rng: np.random.Generator
) -> None:
    reach_mm = radius_mm * (1 + LUMP_LIMIT)
    box = grid.box(centre_mm - reach_mm, centre_mm + reach_mm)
    x, y, z = grid[box].offsets_mm(centre_mm)
    lumps = LUMP_LIMIT * np.tanh(0.4 * texture(grid[box], 1.4 * radius_mm, rng))
    label[box][np.sqrt(x**2 + y**2 + z**2) < radius_mm * (1 + lumps)] = TUMOUR
