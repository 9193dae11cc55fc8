"""From the network's scores to a mask on the scan's own grid."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform

from levelseg.imaging import Grid
from levelseg.imaging.grid import bounding_box, to_ras
from levelseg.imaging.resampling import resample

from .meta_tensors import grid_of, to_meta_tensor

SLAB_VOXELS = 2**23


class RestoreMaskd(MapTransform):
    """Interpolates scores (C, X, Y, Z) onto the grid that `LoadScand` read, and takes the best class as uint8.

    The scores lie on the grid of `image_key`. Only the block that holds foreground is interpolated.
    """

    def __init__(self, keys: KeysCollection, image_key: str = "image") -> None:
        super().__init__(keys)
        self.image_key = image_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        source, target = grid_of(data[self.image_key]), data[f"{self.image_key}_volume"].grid
        masks = {key: _restore(data[key].as_subclass(torch.Tensor), source, target) for key in self.keys}
        return {**data, **{key: to_meta_tensor(mask[None], target) for key, mask in masks.items()}}


def _restore(scores: torch.Tensor, source: Grid, target: Grid) -> np.ndarray:
    mask = np.zeros(target.shape, np.uint8, order="F")
    box = bounding_box((scores[1:].amax(0) > scores[0]).cpu().numpy(), margin_voxels=1)
    if box is None:
        return mask
    source, channels = source.cropped(box), scores[(slice(None), *box)].float().cpu().numpy()
    upright = target.as_ras()
    across, *others = upright.box_around(source.corners_mm(margin_voxels=0.5))
    thickness = max(1, SLAB_VOXELS // int(np.prod([side.stop - side.start for side in others])))
    for start in range(across.start, across.stop, thickness):
        slab = (slice(start, min(start + thickness, across.stop)), *others)
        to_ras(mask, target)[slab] = _best_class(channels, source, upright.cropped(slab))
    return mask


def _best_class(channels: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    classes, best_lead = np.zeros(target.shape, np.uint8), np.zeros(target.shape, np.float32)
    for value in range(1, len(channels)):
        lead = resample(channels[value] - channels[0], source, target, "linear")
        classes[lead > best_lead] = value
        np.maximum(best_lead, lead, out=best_lead)
    return classes
