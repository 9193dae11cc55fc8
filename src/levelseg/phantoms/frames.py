"""Synthetic capsule endoscopy frames: a lit fold of mucosa with bubbles, and sometimes red lesions."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

MUCOSA, LESION = np.array([205, 125, 85]), np.array([185, 40, 35])


def make_frame(seed: int, has_lesion: bool, size: int = 256) -> tuple[np.ndarray, np.ndarray]:
    """uint8 RGB, and its mask of 0 and 1. A seed gives the same mucosa with and without lesions."""
    random, (rows, columns) = np.random.default_rng(seed), np.indices((size, size)) / (size - 1) * 2 - 1

    def texture(cells: int) -> np.ndarray:
        return ndimage.zoom(random.normal(size=(cells, cells)), size / cells, order=2)

    def distance(reach: float) -> np.ndarray:
        row, column = random.uniform(-reach, reach, 2)
        return np.hypot(rows - row, columns - column)

    light = (1 - 0.8 * np.exp(-((distance(0.6) / 0.4) ** 2))) * (0.85 + 0.14 * texture(5) + 0.04 * texture(40))
    colours = np.tile(MUCOSA + random.normal(0, [12, 12, 15]), (size, size, 1)) + 8 * texture(9)[..., None] * [0, 1, 0]
    for _ in range(random.integers(4)):
        colours += 60 * np.exp(-(((distance(0.7) - random.uniform(0.04, 0.12)) / 0.012) ** 2))[..., None]
    mask = np.zeros((size, size), np.uint8)
    for _ in range(random.integers(1, 3) * has_lesion):
        depth = 1 - distance(0.55) / random.uniform(0.08, 0.22) + 0.15 * texture(14)
        share = (random.uniform(0.6, 0.95) * np.clip(0.5 + 3 * depth, 0, 1))[..., None]
        colours, mask = colours + share * (LESION - colours), mask | (depth > 0)
    frame = colours * light[..., None] * (np.hypot(rows, columns) < 1.1)[..., None]
    return frame.clip(0, 255).astype(np.uint8), mask


def save_frames(folder: Path, seeds: range, size: int = 256) -> None:
    """Every other frame has lesions and a mask. The rest lie in `normal`."""
    for seed in seeds:
        frame, mask = make_frame(seed, has_lesion=seed % 2 == 0, size=size)
        (own := folder / ("lesion" if mask.any() else "normal")).mkdir(parents=True, exist_ok=True)
        Image.fromarray(frame).save(own / f"phantom_{seed:04}.png")
        if mask.any():
            Image.fromarray(mask * np.uint8(255)).save(own / f"phantom_{seed:04}_mask.png")
