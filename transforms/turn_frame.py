"""Flipping and rotating a frame, which is uint8 with its channels first."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.transforms import Randomizable, Transform
from PIL import Image


class RandTurnFramed(Randomizable, Transform):
    """MONAI's `RandFlipd` on each axis and then its `RandRotated`, for `image` and `label`, through Pillow."""

    def __init__(self, degrees: float, prob: float = 0.5, flip_prob: float = 0.5) -> None:
        self.degrees, self.prob, self.flip_prob = degrees, prob, flip_prob

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        axes = tuple(axis for axis in (1, 2) if self.R.random() < self.flip_prob)
        angle = self.R.uniform(-self.degrees, self.degrees) if self.R.random() < self.prob else 0
        modes = {"image": Image.Resampling.BILINEAR, "label": Image.Resampling.NEAREST}
        return {**data, **{key: rotated(np.flip(data[key], axes), angle, mode) for key, mode in modes.items()}}


def rotated(planes: np.ndarray, degrees: float, mode: Image.Resampling) -> np.ndarray:
    """Anticlockwise, with black in the corners."""
    return np.stack([np.asarray(Image.fromarray(plane).rotate(degrees, mode)) for plane in planes])
