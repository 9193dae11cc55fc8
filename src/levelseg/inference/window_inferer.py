"""Sliding-window inference in the device's fastest precision and layout."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from monai.inferers import Inferer, sliding_window_inference
from torch import Tensor, nn
from torch.nn import functional

from levelseg.devices import PRECISIONS
from levelseg.errors import require_choice, require_count
from levelseg.imaging.grid import Box
from levelseg.memory import release_freed_memory
from levelseg.networks import use_fast_layout
from levelseg.networks.winograd import computing_in

WINDOWS_ON_A_GPU = 4
# The background's lead wherever nothing is segmented.
BACKGROUND_SCORE = 10.0


class WindowInferer(Inferer):
    """MONAI's sliding window, with the network run in `precision` and its windows blended in float32.

    Args:
        sw_batch_size: windows at a time; by default 4 on a GPU and 1 elsewhere. It is halved when memory runs out,
            and after that the windows are blended on the CPU.
        mirror_axes: each window is also segmented flipped along every combination of these, and the scores averaged.
        alignment: the image's far ends are repeated, so that the last windows too start at multiples of these.
            A strided network gives other scores for a shifted image, unless the shift is a multiple of its strides.
    """

    def __init__(
        self,
        roi_size: Sequence[int],
        sw_batch_size: int | None = None,
        overlap: float = 0.5,
        mode: str = "gaussian",
        cval: float = 0.0,
        precision: str = "auto",
        mirror_axes: Sequence[int] = (),
        alignment: Sequence[int] | None = None,
    ) -> None:
        require_choice("precision", precision, ["auto", *PRECISIONS])
        require_count("sw_batch_size", sw_batch_size, optional=True)
        if not 0 <= overlap < 1:
            raise ValueError(f"overlap must be at least 0 and below 1, but is {overlap}")
        if not set(mirror_axes) <= set(range(len(roi_size))):
            raise ValueError(f"mirror_axes must list axes from 0 to {len(roi_size) - 1}, but is {mirror_axes}")
        self.window, self.window_overlap, self.sw_batch_size = list(roi_size), overlap, sw_batch_size
        self.mode, self.cval, self.precision, self.alignment = mode, cval, precision, alignment
        axes = sorted({axis + 2 for axis in mirror_axes})
        self._flips = [flip for number in range(len(axes)) for flip in itertools.combinations(axes, number + 1)]

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self.slide(inputs.as_subclass(Tensor), network, self.window)

    def slide(self, images: Tensor, network: Any, window: Sequence[int]) -> Tensor:
        return self._slide(images, network, window, self._sum_windows)

    def near(self, image: Tensor, network: Any, boxes: Sequence[Box], margin_voxels: Sequence[int]) -> Tensor | None:
        """The scores round some boxes, from a sweep that must keep its own windows. This one's may be moved."""
        return None

    @torch.no_grad()
    def _slide(self, images: Tensor, network: Any, window: Sequence[int], sum_windows: Callable) -> Tensor:
        def predict(windows: Tensor) -> Tensor:
            if windows.is_cpu:
                release_freed_memory()
            mirrored = (network(windows.flip(flip)).flip(flip) for flip in self._flips)
            return sum(mirrored, network(windows).float()) / (len(self._flips) + 1)

        if isinstance(network, nn.Module):
            use_fast_layout(network, images.device)
        inside, room = self._inside(images, window), self._room(images, window)
        if any(widths := [width for each in reversed(room) for width in each]):
            images = self._padded(images, widths)
        # One autocast round all windows, so that it converts the weights once.
        with computing_in(self.precision, images.device):
            if list(images.shape[2:]) == list(window):
                return predict(images)[:, :, *inside]
            return self._blend(partial(sum_windows, images, window, predict), images.is_cuda)[:, :, *inside]

    def _padded(self, images: Tensor, widths: list[int]) -> Tensor:
        """A network has seldom seen an organ end in air, and would not find one that the scan's edge cuts."""
        return functional.pad(images, widths, "replicate")

    def _inside(self, images: Tensor, window: Sequence[int]) -> Box:
        """Where the images lie once they are padded."""
        sides = zip(images.shape[2:], self._room(images, window), strict=True)
        return tuple(slice(before, before + size) for size, (before, _) in sides)

    def _room(self, images: Tensor, window: Sequence[int]) -> list[tuple[int, int]]:
        """The padding before and after each axis."""
        if self.alignment is None:
            return [(0, 0)] * len(window)
        sides = zip(images.shape[2:], window, self.alignment, strict=True)
        return [(0, side - size if size < side else (side - size) % step) for size, side, step in sides]

    def _blend(self, sum_windows: Callable[[int, str | None], Tensor], on_a_gpu: bool) -> Tensor:
        device = None
        while True:
            batch_size = self.sw_batch_size or (WINDOWS_ON_A_GPU if on_a_gpu else 1)
            try:
                return sum_windows(batch_size, device)
            except torch.OutOfMemoryError:
                if batch_size > 1:
                    self.sw_batch_size = batch_size // 2
                elif device is None:
                    device = "cpu"
                else:
                    raise

    def _sum_windows(
        self, images: Tensor, window: Sequence[int], predict: Callable, batch_size: int, device: str | None
    ) -> Tensor:
        settings: dict[str, Any] = {"overlap": self.window_overlap, "mode": self.mode, "cval": self.cval}
        return torch.as_tensor(sliding_window_inference(images, window, batch_size, predict, device=device, **settings))
