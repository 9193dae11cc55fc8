"""Windows placed and blended as nnU-Net does. With instance norm, a voxel's score depends on its window."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from levelseg.inference.window_inferer import WindowInferer


class EvenWindowInferer(WindowInferer):
    """It spreads the windows evenly, and puts a small image in the middle of one."""

    def slide(self, images: Tensor, network: Any, window: Sequence[int]) -> Tensor:
        sizes = images.shape[2:]
        extra = [max(0, side - size) for side, size in zip(window, sizes, strict=True)]
        widths = [width for each in reversed(extra) for width in (each // 2, each - each // 2)]
        padded = functional.pad(images, widths, value=self.cval) if any(extra) else images
        scores = super().slide(padded, network, window)
        return scores[:, :, *(slice(each // 2, each // 2 + size) for each, size in zip(extra, sizes, strict=True))]

    def _sum_windows(
        self, images: Tensor, window: Sequence[int], batch_size: int, predict: Callable, device: str | None
    ) -> Tensor:
        device = device or str(images.device)
        bells = (torch.exp(-32 * ((torch.arange(side, device=device) - side // 2) / side) ** 2) for side in window)
        weight, places = reduce(lambda so_far, bell: so_far[..., None] * bell, bells), self._places(images, window)
        total, weights = None, torch.zeros(images.shape[2:], device=device)
        for batch in (places[first : first + batch_size] for first in range(0, len(places), batch_size)):
            scores = predict(torch.cat([images[:, :, *place] for place in batch])).to(device)
            total = scores.new_zeros(len(images), scores.shape[1], *weights.shape) if total is None else total
            for place, own in zip(batch, scores.split(len(images)), strict=True):
                total[:, :, *place].addcmul_(own, weight)
                weights[place] += weight
        return torch.as_tensor(total).div_(weights)

    def _places(self, images: Tensor, window: Sequence[int]) -> list[tuple[slice, ...]]:
        def along(size: int, side: int) -> list[slice]:
            starts = np.linspace(0, size - side, 1 + math.ceil((size - side) / (side * (1 - self.window_overlap))))
            return [slice(start, start + side) for start in starts.round().astype(int).tolist()]

        return list(itertools.product(*map(along, images.shape[2:], window)))
