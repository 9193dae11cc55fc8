"""The colours of a frame, which is uint8 RGB with its channels first."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.transforms import MapTransform, RandomizableTransform
from PIL import Image

from levelseg.errors import needing_extra


class Clahed(MapTransform):
    """Contrast-limited adaptive histogram equalisation of the luma, by OpenCV."""

    def __init__(self, keys: KeysCollection, clip: float = 2, tiles: int = 8) -> None:
        super().__init__(keys)
        self.clip, self.tiles = clip, tiles
        _opencv()

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        return {**data, **{key: self._equalised(data[key]) for key in self.keys}}

    def _equalised(self, image: np.ndarray) -> np.ndarray:
        cv2 = _opencv()
        colours = cv2.cvtColor(np.ascontiguousarray(image.transpose(1, 2, 0)), cv2.COLOR_RGB2YUV)
        colours[..., 0] = cv2.createCLAHE(self.clip, (self.tiles, self.tiles)).apply(colours[..., 0])
        return np.asarray(cv2.cvtColor(colours, cv2.COLOR_YUV2RGB).transpose(2, 0, 1))


class RandColourShiftd(RandomizableTransform, MapTransform):
    """Shifts hue, saturation and value, each by up to so much out of 255. Black stays black."""

    def __init__(self, keys: KeysCollection, shifts: Sequence[int], prob: float = 0.5) -> None:
        MapTransform.__init__(self, keys)
        RandomizableTransform.__init__(self, prob)
        self.shifts = shifts

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        self.randomize(None)
        if not self._do_transform:
            return dict(data)
        hues, saturations, values = (np.arange(256) + self.R.randint(-most, most + 1) for most in self.shifts)
        values[0] = 0
        table = np.concatenate([hues % 256, saturations.clip(0, 255), values.clip(0, 255)]).tolist()
        images = {key: Image.fromarray(np.asarray(data[key]).transpose(1, 2, 0)).convert("HSV") for key in self.keys}
        return {
            **data,
            **{key: np.array(each.point(table).convert("RGB")).transpose(2, 0, 1) for key, each in images.items()},
        }


def _opencv() -> Any:
    with needing_extra("clahe", "CLAHE"):
        import cv2
    return cv2
