"""Reorientation and spacing in one pass."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform, Transform
from monai.utils import ensure_tuple_rep

from levelseg.errors import require_choice
from levelseg.imaging.resampling import ORDERS, resample

from .meta_tensors import grid_of, to_meta_tensor


class OrientAndResample(Transform):
    """Resamples onto a grid that runs exactly along the patient's axes, also where the scan is oblique.

    It interpolates as `Orientation` and `Spacing` do, but axis by axis, which is many times faster.

    Args:
        pixdim: the new spacing in millimetres, in the new axis order.
        axcodes: the direction that each new axis runs towards.
        mode: "cubic", "linear" or "nearest".
        fill: the value outside the scan.
    """

    def __init__(self, pixdim: Sequence[float], axcodes: str = "RAS", mode: str = "cubic", fill: float = 0) -> None:
        require_choice("mode", mode, ORDERS)
        if len(pixdim) != 3 or min(pixdim) <= 0:
            raise ValueError(f"pixdim must be three lengths above 0, but is {pixdim}")
        self.pixdim, self.axcodes, self.mode, self.fill = pixdim, axcodes, mode, fill

    def __call__(self, image: MetaTensor, device: torch.device | str = "cpu") -> MetaTensor:
        source = grid_of(image)
        target = source.upright(self.pixdim, self.axcodes)
        channels = [resample(each, source, target, self.mode, self.fill, device) for each in image.as_tensor().numpy()]
        return to_meta_tensor(np.stack(channels), target)


class OrientAndResampled(MapTransform):
    """`OrientAndResample` for dictionaries. `mode` and `fill` may be given for each key.

    The work is done on the data's `device`, if it names one.
    """

    def __init__(
        self,
        keys: KeysCollection,
        pixdim: Sequence[float],
        axcodes: str = "RAS",
        mode: str | Sequence[str] = "cubic",
        fill: float | Sequence[float] = 0,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        settings = zip(ensure_tuple_rep(mode, len(self.keys)), ensure_tuple_rep(fill, len(self.keys)), strict=True)
        self.resamplers = [OrientAndResample(pixdim, axcodes, *setting) for setting in settings]

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        device, pairs = data.get("device", "cpu"), self.key_iterator(data, self.resamplers)
        return {**data, **{key: resampler(data[key], device) for key, resampler in pairs}}
