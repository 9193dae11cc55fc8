"""Paints what is labelled, and the fat around it."""

import numpy as np
from scipy import ndimage

from levelseg.imaging.grid import Box
from levelseg.phantoms.canvas import FAT_HU, Canvas
from levelseg.phantoms.enhancement import Enhancement
from levelseg.phantoms.grid import Grid
from levelseg.phantoms.label_map import TUMOUR
from levelseg.phantoms.texture import texture

SINUS_HU = 10.0
NECROSIS_HU = 25.0


def paint_renal_fat(canvas: Canvas, label: np.ndarray, box: Box, rng: np.random.Generator) -> None:
    """Push neighbours back from the label. The gap closes in places, as real kidneys touch the liver and spleen."""
    grid = canvas.grid[box]
    gap_mm = 4.5 + 2 * texture(grid, 90, rng)
    if label[box].any():
        canvas.fill(_depth_mm(label[box] == 0, grid) - gap_mm, FAT_HU, box)


def kidney_hu(label: np.ndarray, grid: Grid, enhancement: Enhancement, rng: np.random.Generator) -> np.ndarray:
    """Cortex outside, medulla broken up by columns of cortex within, and a dark sinus where the label includes it."""
    depth_mm = _depth_mm(label > 0, grid)
    medulla = _ramp(depth_mm - rng.uniform(4, 6), 3) * _ramp(texture(grid, 20, rng) + 0.6, 0.8)
    hu = enhancement.cortex_hu + medulla * (enhancement.medulla_hu - enhancement.cortex_hu)
    sinus = _ramp(_depth_mm((label > 0) & (label != TUMOUR), grid) - 20, 5)
    return hu + sinus * (SINUS_HU - hu) + 4 * texture(grid, 40, rng)


def tumour_hu(label: np.ndarray, grid: Grid, enhancement: Enhancement, rng: np.random.Generator) -> np.ndarray:
    """Patchy, with necrosis that grows with depth, so that large tumours have dark cores."""
    hu = enhancement.tumour_hu + rng.uniform(8, 18) * texture(grid, 15, rng)
    core = _ramp(_depth_mm(label == TUMOUR, grid) + 4 * texture(grid, 30, rng) - rng.uniform(12, 22), 8)
    return hu + 0.8 * core * (NECROSIS_HU - hu)


def _ramp(value: np.ndarray, width: float) -> np.ndarray:
    return np.clip(0.5 + value / width, 0, 1)


def _depth_mm(mask: np.ndarray, grid: Grid) -> np.ndarray:
    """How far inside a mask each voxel lies. Its surface is half a voxel short of the nearest voxel outside."""
    depth_mm = ndimage.distance_transform_edt(mask, sampling=grid.spacing_mm) - grid.spacing_mm.min() / 2
    return depth_mm.astype(np.float32)
