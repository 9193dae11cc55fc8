"""Showing a network an organ where few patients have one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from monai.transforms import RandomizableTransform
from scipy import ndimage

from levelseg.imaging.grid import bounding_box

PLACES_TRIED = 30
LEAST_TISSUE_SHARE = 0.3


class RandTransplantd(RandomizableTransform):
    """Copies one connected part of the label, with its image, to a free place in the body.

    The arrays are (1, X, Y, Z), and are not changed. Where a place is found, `foreground` becomes the copy's voxels,
    so that `RandPatchd` goes there.

    Args:
        pad_value: the image's value in air. Tissue is brighter.
    """

    def __init__(self, pad_value: float, prob: float = 0.5, image_key: str = "image", label_key: str = "label") -> None:
        super().__init__(prob)
        self.pad_value, self.image_key, self.label_key = pad_value, image_key, label_key

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        self.randomize(None)
        image, label = data[self.image_key][0], data[self.label_key][0]
        if not self._do_transform or (box := bounding_box(label)) is None:
            return dict(data)
        parts, _ = ndimage.label(label[box] > 0)
        source = np.argwhere(parts == self.R.choice(parts[parts > 0])) + [side.start for side in box]
        for _ in range(PLACES_TRIED):
            target = source + self.R.randint(-source.min(0), label.shape - source.max(0))
            is_tissue = image[*target.T] > self.pad_value + 1e-3
            if is_tissue.mean() >= LEAST_TISSUE_SHARE and not label[*target.T].any():
                image, label = np.array(image), np.array(label)
                for array in (image, label):
                    array[*target.T] = array[*source.T]
                return {**data, self.image_key: image[None], self.label_key: label[None], "foreground": [target]}
        return dict(data)
