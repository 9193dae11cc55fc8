"""Windows placed and blended as nnU-Net does. With instance norm, a voxel's score depends on its window."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from levelseg.imaging.grid import Box, placed_in
from levelseg.inference.window_choice import WindowChoice
from levelseg.inference.window_inferer import BACKGROUND_SCORE, WindowInferer
from levelseg.memory import reusing_freed_memory


class EvenWindowInferer(WindowInferer):
    """It spreads the windows evenly, and puts a small image in the middle of one."""

    def near(self, image: Tensor, network: Any, boxes: Sequence[Box], margin_voxels: Sequence[int]) -> Tensor:
        """Nearly what the sweep gives round the boxes, from few of its windows. All else is background."""
        boxes = [placed_in(self._inside(image, self.window), box) for box in boxes]
        return self._slide(image, network, self.window, partial(self._sum_chosen, boxes, margin_voxels))

    def _slide(self, images: Tensor, network: Any, window: Sequence[int], sum_windows: Callable) -> Tensor:
        with reusing_freed_memory() if images.is_cpu else nullcontext():
            return super()._slide(images, network, window, sum_windows)

    def _padded(self, images: Tensor, widths: list[int]) -> Tensor:
        return functional.pad(images, widths, value=self.cval)

    def _room(self, images: Tensor, window: Sequence[int]) -> list[tuple[int, int]]:
        lacking = (max(0, side - size) for size, side in zip(images.shape[2:], window, strict=True))
        return [(each // 2, each - each // 2) for each in lacking]

    def _sum_windows(
        self, images: Tensor, window: Sequence[int], predict: Callable, batch_size: int, device: str | None
    ) -> Tensor:
        blend, places = _Blend(images, window, predict, device), list(itertools.product(*self._sides(images, window)))
        for first in range(0, len(places), batch_size):
            blend.add(places[first : first + batch_size])
        return blend.total.div_(blend.weights)

    def _sum_chosen(
        self,
        boxes: Sequence[Box],
        margin_voxels: Sequence[int],
        images: Tensor,
        window: Sequence[int],
        predict: Callable,
        batch_size: int,
        device: str | None,
    ) -> Tensor:
        """One at a time, as each decides the next."""
        sides = self._sides(images, window)
        blend, places = _Blend(images, window, predict, device), list(itertools.product(*sides))
        choice = WindowChoice(list(map(_says, sides)), boxes, margin_voxels)
        classes = np.zeros(images.shape[2:], np.uint8)
        while (number := choice.next(classes)) is not None:
            blend.add([place := places[number]])
            classes[place] = blend.total[0][:, *place].max(0).indices.byte().cpu().numpy()
        outside = torch.from_numpy(~choice.wanted_voxels(classes.shape)).to(blend.weights.device) | (blend.weights == 0)
        scores = blend.total.div_(blend.weights).masked_fill_(outside, 0)
        scores[:, 0].masked_fill_(outside, BACKGROUND_SCORE)
        return scores

    def _sides(self, images: Tensor, window: Sequence[int]) -> list[list[slice]]:
        return [self._along(size, side) for size, side in zip(images.shape[2:], window, strict=True)]

    def _along(self, size: int, side: int) -> list[slice]:
        starts = np.linspace(0, size - side, 1 + math.ceil((size - side) / (side * (1 - self.window_overlap))))
        return [slice(start, start + side) for start in starts.round().astype(int).tolist()]


class _Blend:
    """The weighted sum of the windows' scores, and the sum of their weights."""

    def __init__(self, images: Tensor, window: Sequence[int], predict: Callable, device: str | None) -> None:
        self._images, self._predict = images, predict
        self.total, self.weights = torch.empty(0), torch.zeros(images.shape[2:], device=device or images.device)
        self._weight = reduce(lambda so_far, bell: so_far[..., None] * bell, map(_bell, window)).to(self.weights)

    def add(self, places: Sequence[Box]) -> None:
        images = self._images
        scores = self._predict(torch.cat([images[:, :, *place] for place in places])).to(self.weights.device)
        if not self.total.numel():  # Only now is the number of classes known.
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
