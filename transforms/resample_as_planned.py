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

    The result's `nearest_axis` tells `RestoreMaskd` which of the patient's axes to pick slices along, if any.
    """

    def __init__(self, pixdim: Sequence[float], axcodes: str, window_hu: Sequence[float]) -> None:
        self.pixdim, self.axcodes, self.order = np.array(pixdim), axcodes, axcodes2ornt(axcodes)[:, 0].astype(int)
        self.window_hu = [np.int16(hu) if hu == np.int16(hu) else np.float32(hu) for hu in window_hu]  # Keeps int16.

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        source, device = grid_of(data["image"]), data.get("device", "cpu")
        extent_mm = np.ptp(source.corners_mm(margin_voxels=0.5), axis=0)[self.order]
        target = source.upright(extent_mm / np.maximum(1, (extent_mm / self.pixdim).round(3).round()), self.axcodes)
        spacings = source.as_ras().spacing_mm, self.pixdim[np.argsort(self.order)]
        clipped = np.clip(data["image"].as_tensor().numpy()[0], *self.window_hu)
        arrays = {
            "image": resample(clipped, source, target, "cubic", self.window_hu[0], device, _thick_axis(*spacings))
        }
        if "label" in data:
            arrays["label"] = resample(data["label"].as_tensor().numpy()[0], source, target, "nearest", 0)
        moved = {key: to_meta_tensor(np.stack([array]), target) for key, array in arrays.items()}
        return {**data, **moved, "nearest_axis": _thick_axis(*spacings[::-1])}


def _thick_axis(before_mm: np.ndarray, after_mm: np.ndarray) -> int | None:
    thick = next((each for each in (before_mm, after_mm) if each.max() > THICK * each.min()), None)
    return int(thick.argmax()) if thick is not None and np.count_nonzero(thick == thick.max()) == 1 else None
