"""Windows placed and blended as nnU-Net does. With instance norm, a voxel's score depends on its window."""

import copy
import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from levelseg.imaging.grid import Box
from levelseg.inference.window_choice import WindowChoice
from levelseg.inference.window_inferer import BACKGROUND_SCORE, WindowInferer
from levelseg.memory import reusing_freed_memory


class EvenWindowInferer(WindowInferer):
    """It spreads the windows evenly, and puts a small image in the middle of one."""

    _releases_memory = False
    _near: tuple[list[Box], Sequence[int]] | None = None

    def slide(self, images: Tensor, network: Any, window: Sequence[int]) -> Tensor:
        inside = _middle(images, window)
        widths = [width for side, size in zip(inside, window, strict=True) for width in _room(side, size)][::-1]
        padded = functional.pad(images, widths, value=self.cval) if any(widths) else images
        with reusing_freed_memory() if images.is_cpu else nullcontext():
            return super().slide(padded, network, window)[:, :, *inside]

    def sweep_near(self, image: Tensor, network: Any, boxes: Sequence[Box], margin_voxels: Sequence[int]) -> Tensor:
        """Nearly what the sweep gives round the boxes, from few of its windows. All else is background."""
        own, inside = copy.copy(self), _middle(image, self.window)
        moved = (zip(inside, box, strict=True) for box in boxes)
        own._near = (
            [tuple(slice(a.start + b.start, a.start + b.stop) for a, b in each) for each in moved],
            margin_voxels,
        )
        return own.slide(image, network, self.window)

    def _sum_windows(
        self, images: Tensor, window: Sequence[int], batch_size: int, predict: Callable, device: str | None
    ) -> Tensor:
        sides = [self._along(size, side) for size, side in zip(images.shape[2:], window, strict=True)]
        blend, places = _Blend(images, window, predict, device or str(images.device)), list(itertools.product(*sides))
        if self._near is None:
            for first in range(0, len(places), batch_size):
                blend.add(places[first : first + batch_size])
            return blend.total.div_(blend.weights)
        choice, classes = WindowChoice(list(map(_says, sides)), *self._near), np.zeros(images.shape[2:], np.uint8)
        while (number := choice.next(classes)) is not None:
            blend.add([place := places[number]])
            classes[place] = blend.total[0][:, *place].max(0).indices.byte().cpu().numpy()
        outside = torch.from_numpy(~choice.wanted_voxels(classes.shape)).to(blend.weights.device) | (blend.weights == 0)
        scores = blend.total.div_(blend.weights).masked_fill_(outside, 0)
        scores[:, 0].masked_fill_(outside, BACKGROUND_SCORE)
        return scores

    def _along(self, size: int, side: int) -> list[slice]:
        starts = np.linspace(0, size - side, 1 + math.ceil((size - side) / (side * (1 - self.window_overlap))))
        return [slice(start, start + side) for start in starts.round().astype(int).tolist()]


class _Blend:
    """The weighted sum of the windows' scores, and the sum of their weights."""

    total: Tensor

    def __init__(self, images: Tensor, window: Sequence[int], predict: Callable, device: str) -> None:
        self._images, self._predict, self.weights = images, predict, torch.zeros(images.shape[2:], device=device)
        self._weight = reduce(lambda so_far, bell: so_far[..., None] * bell, map(_bell, window)).to(device)

    def add(self, places: Sequence[Box]) -> None:
        images = self._images
        scores = self._predict(torch.cat([images[:, :, *place] for place in places])).to(self.weights.device)
        if not hasattr(self, "total"):
            self.total = scores.new_zeros(len(images), scores.shape[1], *self.weights.shape)
        for place, own in zip(places, scores.split(len(images)), strict=True):
            self.total[:, :, *place].addcmul_(own, self._weight)
            self.weights[place] += self._weight


def _bell(side: int) -> Tensor:
    return torch.exp(-32 * ((torch.arange(side) - side // 2) / side) ** 2)


def _says(places: Sequence[slice]) -> np.ndarray:
    says = np.zeros((len(places), places[-1].stop))
    for say, place in zip(says, places, strict=True):
        say[place] = _bell(place.stop - place.start).numpy()
    return says


def _middle(images: Tensor, window: Sequence[int]) -> Box:
    """Where the image lies once it is padded to at least a window."""
    sizes = zip(images.shape[2:], window, strict=True)
    return tuple(slice(start := max(0, side - size) // 2, start + size) for size, side in sizes)


def _room(inside: slice, side: int) -> tuple[int, int]:
    """After and before."""
    return max(0, side - inside.stop), inside.start
