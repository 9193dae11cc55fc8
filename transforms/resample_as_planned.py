"""Resampling as nnU-Net does, for the models that it trained."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from monai.transforms import Transform
from nibabel.orientations import axcodes2ornt

from levelseg.imaging.resampling import resample

from .meta_tensors import grid_of, to_meta_tensor

# Slices that are more than so many times as thick as their pixels are wide are picked, and not interpolated.
THICK = 3


class ResampleAsPlannedd(Transform):
    """Clips `image` first, and fits a whole number of voxels to its extent. Any `label` goes with it.

    The result's `pick_towards` tells `RestoreMaskd` which of the patient's axes to pick slices along, if any.
    """

    def __init__(self, pixdim: Sequence[float], axcodes: str, window_hu: Sequence[float]) -> None:
        self.pixdim, self.axcodes, self.order = np.array(pixdim), axcodes, axcodes2ornt(axcodes)[:, 0].astype(int)
        self.low_hu, self.high_hu = window_hu

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        source, device = grid_of(data["image"]), data.get("device", "cpu")
        extent_mm = np.ptp(source.corners_mm(margin_voxels=0.5), axis=0)[self.order]
        target = source.upright(extent_mm / np.maximum(1, (extent_mm / self.pixdim).round(3).round()), self.axcodes)
        spacings = source.as_ras().spacing_mm[self.order], self.pixdim
        is_whole = float(self.low_hu).is_integer() and float(self.high_hu).is_integer()  # Then int16 stays int16.
        low, high = np.array([self.low_hu, self.high_hu], np.int16 if is_whole else np.float32)
        clipped = np.clip(data["image"].as_tensor().numpy()[0], low, high)
        arrays = {"image": resample(clipped, source, target, "cubic", self.low_hu, device, self._thick_axis(*spacings))}
        if "label" in data:
            arrays["label"] = resample(data["label"].as_tensor().numpy()[0], source, target, "nearest", 0)
        moved = {key: to_meta_tensor(np.stack([array]), target) for key, array in arrays.items()}
        return {**data, **moved, "pick_towards": self._thick_axis(*spacings[::-1])}

    def _thick_axis(self, before_mm: np.ndarray, after_mm: np.ndarray) -> str | None:
        for spacing in (before_mm, after_mm):
            if spacing.max() > THICK * spacing.min():
                return self.axcodes[spacing.argmax()] if np.count_nonzero(spacing == spacing.max()) == 1 else None
        return None
