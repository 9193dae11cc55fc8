"""From the network's scores to a mask on the scan's own grid."""

import math
from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform
from torch import Tensor

from levelseg.imaging import Grid
from levelseg.imaging.grid import Box, bounding_box, to_ras
from levelseg.imaging.resampling import resample
from levelseg.imaging.writing import PROBABILITY_STEPS

from .meta_tensors import grid_of, to_meta_tensor

SLAB_VOXELS = 2**23
LEAST_VISIBLE_LEAD = -math.log(2 * PROBABILITY_STEPS)
Slabs = Iterator[tuple[Box, list[np.ndarray]]]


class RestoreMaskd(MapTransform):
    """Interpolates scores (C, X, Y, Z) onto the grid that `LoadScand` read, and takes the best class as uint8.

    The scores lie on the grid of `image_key`. Only the block that holds foreground is interpolated. If the data holds a
    true `probabilities`, `<key>_probabilities` gets a map for each foreground class, as uint8 from 0 to 255.
    """

    def __init__(self, keys: KeysCollection, image_key: str = "image") -> None:
        super().__init__(keys)
        self.image_key = image_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        source, target = grid_of(data[self.image_key]), data[f"{self.image_key}_volume"].grid
        restored = dict(data)
        for key in self.keys:
            scores = data[key].as_subclass(Tensor)
            leads = partial(_leads, scores, source, target, data.get("pick_towards"))
            restored[key] = to_meta_tensor(_mask(leads(0), target)[None], target)
            if data.get("probabilities"):
                restored[f"{key}_probabilities"] = _probabilities(leads(LEAST_VISIBLE_LEAD), len(scores), target)
        return restored


def _mask(slabs: Slabs, target: Grid) -> np.ndarray:
    mask = np.zeros(target.shape, np.uint8, order="F")
    for slab, leads in slabs:
        classes, best_lead = np.zeros(leads[0].shape, np.uint8), np.zeros_like(leads[0])
        for value, lead in enumerate(leads, start=1):
            classes[lead > best_lead] = value
            np.maximum(best_lead, lead, out=best_lead)
        to_ras(mask, target)[slab] = classes
    return mask


def _probabilities(slabs: Slabs, classes: int, target: Grid) -> list[np.ndarray]:
    maps = [np.zeros(target.shape, np.uint8, order="F") for _ in range(classes - 1)]
    for slab, leads in slabs:
        probabilities = torch.from_numpy(np.stack([np.zeros_like(leads[0]), *leads])).softmax(0)[1:]
        for whole, part in zip(maps, probabilities.mul_(PROBABILITY_STEPS).round_().byte(), strict=True):
            to_ras(whole, target)[slab] = part.numpy()
    return maps


def _leads(scores: Tensor, source: Grid, target: Grid, pick_towards: str | None, least_lead: float) -> Slabs:
    """Each class's lead over the background, in slabs of `target.as_ras()`, round wherever one is above the least."""
    box = bounding_box((scores[1:].amax(0) > scores[0] + least_lead).cpu().numpy(), margin_voxels=1)
    if box is None:
        return
    source, channels = source.cropped(box), scores[(slice(None), *box)].float()
    leads, upright = (channels[1:] - channels[0]).cpu().numpy(), target.as_ras()
    across, *others = upright.box_around(source.corners_mm(margin_voxels=0.5))
    thickness = max(1, SLAB_VOXELS // math.prod(side.stop - side.start for side in others))
    for start in range(across.start, across.stop, thickness):
        slab = (slice(start, min(start + thickness, across.stop)), *others)
        settings = upright.cropped(slab), "linear", None, scores.device, pick_towards
        yield slab, [resample(lead, source, *settings) for lead in leads]
