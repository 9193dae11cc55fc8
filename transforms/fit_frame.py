"""From a frame as it is shown to the network's square, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from monai.transforms import Transform
from PIL import Image

from levelseg.imaging import read_labels, read_scan
from levelseg.labels import LabelScheme


class LoadFramed(Transform):
    """Replaces the paths of `image`, and of any `label`, by channel-first uint8 arrays of `size` pixels a side.

    Each is kept as it was read under `<key>_volume`, and the part that was used under `image_box`.

    Args:
        crop: the share of each side that is kept, round the centre.
    """

    def __init__(self, label_scheme: LabelScheme, size: int, crop: float = 1) -> None:
        if not 0 < crop <= 1:
            raise ValueError(f"crop must be above 0 and at most 1, but is {crop}")
        self.label_scheme, self.size, self.crop = label_scheme, (size, size), crop

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        frame = read_scan(data["image"], frames=True)
        margins = [round(side * (1 - self.crop) / 2) for side in frame.grid.shape]
        box = tuple(slice(margin, side - margin) for margin, side in zip(margins, frame.grid.shape, strict=True))
        loaded = {"image": self._fitted(frame.array[box]).transpose(2, 0, 1), "image_volume": frame, "image_box": box}
        if "label" in data:
            labels = read_labels(data["label"], self.label_scheme, on=frame.source)
            shares = self._fitted(labels.array[box] * np.uint8(255))
            least = min(128, max(1, shares.max()))  # A lesion smaller than a pixel must not turn its frame normal.
            loaded |= {"label": (shares >= least).astype(np.uint8)[None], "label_volume": labels}
        return {**data, **loaded}

    def _fitted(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(array).resize(self.size, Image.Resampling.BILINEAR))


class RestoreFrameMaskd(Transform):
    """Interpolates the pixels' logits in `pred` to the size of the frame, and gives a uint8 mask of 0 and 1."""

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        logits, mask = np.asarray(data["pred"][0]), np.zeros(data["image_volume"].grid.shape, np.uint8)
        if logits.max() > 0:
            height, width = mask[data["image_box"]].shape
            mask[data["image_box"]] = (
                np.asarray(Image.fromarray(logits).resize((width, height), Image.Resampling.BILINEAR)) > 0
            )
        return {**data, "pred": mask}
