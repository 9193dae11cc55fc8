"""Varying how much contrast agent each tissue holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import RandomizableTransform
from torch.nn import functional

FIELD_POINTS = 5


class RandEnhancementd(RandomizableTransform):
    """Scales what lies above the level of unenhanced tissue, as another dose or phase would.

    Each labelled class gets a gain of its own. The background gets a smooth field of gains, so that the organs
    round the target come to be as bright as it, and brightness alone stops telling them apart.

    Args:
        unenhanced: the level of soft tissue without contrast, in the image's units.
        ceiling: the top of the window, in the image's units.
        gain_range: the least and the greatest gain.
    """

    def __init__(
        self,
        unenhanced: float,
        ceiling: float,
        gain_range: Sequence[float] = (0.6, 1.7),
        prob: float = 0.5,
        image_key: str = "image",
        label_key: str = "label",
    ) -> None:
        super().__init__(prob)
        self.unenhanced, self.ceiling, self.gain_range = unenhanced, ceiling, gain_range
        self.image_key, self.label_key = image_key, label_key

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        self.randomize(None)
        if not self._do_transform:
            return dict(data)
        image, label = data[self.image_key], data[self.label_key].long()
        field = self._gains(1, 1, *[FIELD_POINTS] * 3).to(image.device) ** 2
        field = functional.interpolate(field, image.shape[1:], mode="trilinear", align_corners=True)[0]
        gain = torch.where(label > 0, self._gains(256).to(image.device)[label], field * self._gains(1).item())
        enhanced = image + (gain - 1) * (image - self.unenhanced).clamp(min=0)
        return {**data, self.image_key: enhanced.clamp(max=self.ceiling)}

    def _gains(self, *shape: int) -> torch.Tensor:
        low, high = np.log(self.gain_range)
        return torch.tensor(np.exp(self.R.uniform(low, high, shape)), dtype=torch.float32)
