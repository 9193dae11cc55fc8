"""Gaussian noise of a random variance."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, RandomizableTransform
from torch import Tensor


class RandNoiseByVariance(RandomizableTransform):
    """Draws the variance uniformly from a range, as published, and the noise on the image's device.

    MONAI's `RandGaussianNoise` draws the deviation, and makes the noise with NumPy.
    """

    def __init__(self, variance: Sequence[float] = (0, 0.1), prob: float = 0.1) -> None:
        super().__init__(prob)
        self.variance = variance

    def __call__(self, image: Tensor) -> Tensor:
        self.randomize(None)
        if not self._do_transform:
            return image
        generator = torch.Generator(image.device).manual_seed(int(self.R.randint(2**31)))
        noise = torch.randn(image.shape, generator=generator, device=image.device)
        return image + self.R.uniform(self.variance[0], self.variance[1]) ** 0.5 * noise


class RandNoiseByVarianced(RandomizableTransform, MapTransform):
    """`RandNoiseByVariance` for dictionaries."""

    def __init__(self, keys: KeysCollection, variance: Sequence[float] = (0, 0.1), prob: float = 0.1) -> None:
        MapTransform.__init__(self, keys)
        RandomizableTransform.__init__(self, prob)
        self.noise = RandNoiseByVariance(variance, prob=1)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        self.randomize(None)
        self.noise.set_random_state(state=self.R)
        return {**data, **{key: self.noise(data[key]) for key in self.keys if self._do_transform}}
