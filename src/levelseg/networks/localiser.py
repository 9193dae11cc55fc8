"""A tiny network that finds the foreground in a whole scan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from levelseg.imaging.grid import Box

FAINT, LIKELY, SURE = 0.1, 0.5, 0.9
# Whatever is faint is segmented if it has a likely voxel, or this many. Missing it would cost more than a window does.
FAINT_VOXELS = 8
# A part with less of the foreground than this is a speck, not an organ.
ORGAN_SHARE = 0.1


@dataclass(frozen=True)
class Sighting:
    """What the localiser sees. Boxes are in voxels of the image; the counts are in pooled voxels."""

    boxes: list[Box]
    voxels: int
    organs: int
    is_sure: bool


class Localiser(nn.Module):
    """Runs `network`, which has two classes and batch norm, on the image averaged over blocks of `pooling` voxels."""

    def __init__(self, network: nn.Module, pooling: Sequence[int], pad_value: float, size_multiple: int = 4) -> None:
        super().__init__()
        self.network, self.pooling, self.pad_value, self.size_multiple = (
            network,
            list(pooling),
            pad_value,
            size_multiple,
        )

    def pool(self, images: Tensor) -> Tensor:
        return functional.avg_pool3d(_padded(images, self.pooling, None), self.pooling)

    def forward(self, images: Tensor) -> Tensor:
        """The probability of foreground for each block of one image (1, 1, X, Y, Z)."""
        pooled = self.pool(images)
        scores = self.network(_padded(pooled, [self.size_multiple] * 3, self.pad_value))
        return scores.float().softmax(1)[(0, 1, *map(slice, pooled.shape[2:]))]

    @torch.no_grad()
    def look(self, images: Tensor) -> Sighting:
        probability = self(images).cpu().numpy()
        candidates, _ = ndimage.label(probability > FAINT)
        found = probability > LIKELY
        wanted = np.bincount(candidates.ravel()) >= FAINT_VOXELS
        wanted[candidates[found]] = True
        boxes = [
            tuple(slice(side.start * step, side.stop * step) for side, step in zip(box, self.pooling, strict=True))
            for number, box in enumerate(ndimage.find_objects(candidates), start=1)
            if wanted[number]
        ]
        is_sure = np.count_nonzero(probability > SURE) > 0.25 * np.count_nonzero(probability > FAINT)
        return Sighting(boxes, int(found.sum()), count_organs(found), bool(is_sure))


def count_organs(mask: np.ndarray) -> int:
    sizes = np.bincount(ndimage.label(mask)[0].ravel())[1:]
    return int(np.count_nonzero(sizes >= ORGAN_SHARE * sizes.sum()))


def _padded(images: Tensor, multiples: Sequence[int], value: float | None) -> Tensor:
    """Filled at the far ends with `value`, or else with the last voxels."""
    extra = [-size % multiple for size, multiple in zip(images.shape[2:], multiples, strict=True)]
    widths = [width for each in reversed(extra) for width in (0, each)]
    return functional.pad(images, widths, "replicate") if value is None else functional.pad(images, widths, value=value)
