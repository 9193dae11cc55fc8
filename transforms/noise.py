"""Gaussian noise of a random variance."""

from collections.abc import Sequence

from monai.config import KeysCollection, NdarrayOrTensor
from monai.transforms import RandGaussianNoise, RandGaussianNoised


class RandNoiseByVariance(RandGaussianNoise):
    """Draws the variance uniformly from a range, as published. MONAI draws the deviation."""

    def __init__(self, variance: Sequence[float] = (0, 0.1), prob: float = 0.1) -> None:
        super().__init__(prob, sample_std=False)
        self.variance = variance

    def randomize(self, img: NdarrayOrTensor, mean: float | None = None) -> None:
        self.std = self.R.uniform(self.variance[0], self.variance[1]) ** 0.5
        super().randomize(img, mean)


class RandNoiseByVarianced(RandGaussianNoised):
    """`RandNoiseByVariance` for dictionaries."""

    def __init__(self, keys: KeysCollection, variance: Sequence[float] = (0, 0.1), prob: float = 0.1) -> None:
        super().__init__(keys, prob)
        self.rand_gaussian_noise = RandNoiseByVariance(variance, prob=1)
