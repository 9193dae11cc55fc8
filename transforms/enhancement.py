"""Varying how much contrast agent each tissue holds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import RandomizableTransform
from torch.nn import functional

from .variety import need_of_variety

FIELD_POINTS = 5


class RandEnhancementd(RandomizableTransform):
    """Changes the uptake, which is what lies above unenhanced tissue, as another dose or phase would.

    Each labelled class gets a gain of its own. The background gets a smooth field of gains, so that the organs
    round the target come to be as bright as it, and brightness alone stops telling them apart.

    Args:
        levels: soft tissue without contrast, well enhanced tissue, and where bone begins, in the image's units.
        gain_range: the least and the greatest gain.
        power_range: the exponent of the uptake. Below 1 it evens an organ out, as a later phase does.
        few_cases: with more training cases than this, `prob` falls in proportion.
    """

    def __init__(
        self,
        levels: Sequence[float],
        gain_range: Sequence[float] = (0.6, 1.7),
        power_range: Sequence[float] = (1, 1),
        prob: float = 0.5,
        few_cases: float = math.inf,
        image_key: str = "image",
        label_key: str = "label",
    ) -> None:
        super().__init__(prob)
        self.unenhanced, self.enhanced, self.bone = levels
        self.gain_range, self.power_range = gain_range, power_range
        self.few_cases = few_cases
        self.image_key, self.label_key = image_key, label_key

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        if self.R.random() >= self.prob * need_of_variety(data, self.few_cases):
            return dict(data)
        image, label = data[self.image_key], data[self.label_key].long()
        field = self._draw(self.gain_range, 1, 1, *[FIELD_POINTS] * 3) ** 2 * self._draw(self.gain_range, 1)
        field = functional.interpolate(field.to(image.device), image.shape[1:], mode="trilinear", align_corners=True)[0]
        gain = torch.where(label > 0, self._draw(self.gain_range, 256).to(image.device)[label], field)
        power = torch.where(label > 0, self._draw(self.power_range, 1).item(), 1)
        typical, most = self.enhanced - self.unenhanced, self.bone - self.unenhanced
        uptake = (image - self.unenhanced).clamp(0, most)
        changed = (gain * typical * (uptake / typical) ** power).clamp(max=most)
        # The change fades out towards bone, which holds no contrast agent.
        share = (1 - (image - self.bone) / typical).clamp(0, 1)
        return {**data, self.image_key: image + share * (changed - uptake)}

    def _draw(self, limits: Sequence[float], *shape: int) -> torch.Tensor:
        low, high = np.log(limits)
        return torch.tensor(np.exp(self.R.uniform(low, high, shape)), dtype=torch.float32)
