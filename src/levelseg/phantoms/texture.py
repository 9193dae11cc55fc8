"""Smooth random fields that depend on position alone, and so look the same at any spacing."""

import numpy as np

from levelseg.phantoms.grid import Grid

WAVE_COUNT = 10


def texture(grid: Grid, wavelength_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A sum of plane waves, with mean 0 and standard deviation 1."""
    x, y, z = grid.offsets_mm()
    field = np.zeros(grid.shape, dtype=np.float32)
    for _ in range(WAVE_COUNT):
        direction = rng.normal(size=3)
        radians_per_mm = 2 * np.pi / (wavelength_mm * rng.uniform(0.7, 1.4))
        kx, ky, kz = (direction / np.linalg.norm(direction) * radians_per_mm).tolist()
        field += np.sin(kx * x + rng.uniform(0, 2 * np.pi) + ky * y + kz * z)
    return field * (2 / WAVE_COUNT) ** 0.5
