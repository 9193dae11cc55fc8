"""Cutting an augmented patch from a scan."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable, Transform
from scipy.spatial.transform import Rotation
from torch.nn import functional

from .variety import need_of_variety

WARP_POINTS = 5


class RandPatchd(Randomizable, Transform):
    """Padding, crop, rotation, zoom, warp and mirroring as one resampling, which reads only the voxels that it needs.

    A rotated patch is therefore filled from the scan round it, not with padding. The image is interpolated linearly
    and the label by nearest neighbour. Beside the two (1, X, Y, Z) arrays, the data holds `spacing_mm`, and
    `foreground`: for each class that is present, a list of voxels. It may hold a `patch_size` for this one patch, and a
    `device` to make it on.

    Args:
        spatial_size: the size of the patch.
        pad_value: the image's value outside the scan. The label's is 0.
        foreground_prob: how often the patch is placed round a voxel of a random foreground class.
        rotate_degrees: the greatest angle about each axis. Rotation is in millimetres, so it keeps shapes.
        zoom_range: the least and greatest magnification.
        warp_mm: the deviation of a smooth random displacement.
        mirror_axes: the axes that are each flipped half of the time.
        few_cases: with more training cases than this, rotation, zoom and warp become rarer in proportion.
    """

    def __init__(
        self,
        spatial_size: Sequence[int],
        pad_value: float = 0,
        foreground_prob: float = 0,
        rotate_degrees: float = 0,
        rotate_prob: float = 0,
        zoom_range: Sequence[float] = (1, 1),
        zoom_prob: float = 0,
        warp_mm: float = 0,
        warp_prob: float = 0,
        mirror_axes: Sequence[int] = (),
        few_cases: float = math.inf,
        image_key: str = "image",
        label_key: str = "label",
    ) -> None:
        self.size = np.array(spatial_size)
        if self.size.shape != (3,) or self.size.dtype.kind != "i" or self.size.min() < 1:
            raise ValueError(f"spatial_size must be three whole numbers above 0, but is {spatial_size}")
        self.pad_value, self.foreground_prob = pad_value, foreground_prob
        self.rotate_degrees, self.rotate_prob = rotate_degrees, rotate_prob
        self.zoom_range, self.zoom_prob = zoom_range, zoom_prob
        self.warp_mm, self.warp_prob = warp_mm, warp_prob
        self.mirror_axes, self.few_cases = mirror_axes, few_cases
        self.image_key, self.label_key = image_key, label_key

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        image, label, spacing_mm = data[self.image_key], data[self.label_key], np.array(data["spacing_mm"])
        size = self.size if data.get("patch_size") is None else data["patch_size"]
        corner = self._draw_corner(np.array(image.shape[1:]), size, data["foreground"])
        need = need_of_variety(data, self.few_cases)
        matrix, warp = self._draw_matrix(spacing_mm, need), self._draw_warp(spacing_mm, need)
        device = data.get("device", "cpu")
        if warp is None and np.array_equal(matrix, np.eye(3)):
            patches = [_crop(image, corner, size, self.pad_value, device), _crop(label, corner, size, 0, device)]
        else:
            with torch.device(device):
                positions = self._positions(corner, size, matrix, warp)
            patches = _sample([(image, self.pad_value, "bilinear"), (label, 0, "nearest")], positions)
        flips = [axis + 1 for axis in self.mirror_axes if self.R.random() < 0.5]
        return {**data, self.image_key: patches[0].flip(flips), self.label_key: patches[1].flip(flips)}

    def _draw_corner(self, shape: np.ndarray, size: np.ndarray, foreground: Sequence[np.ndarray]) -> np.ndarray:
        low, high = np.minimum(0, shape - size), np.maximum(0, shape - size)
        if self.R.random() < self.foreground_prob and len(foreground):
            voxels = foreground[self.R.randint(len(foreground))]
            corner = voxels[self.R.randint(len(voxels))] - size // 2
            # Off centre, or the network would learn that targets lie in the middle.
            return np.clip(corner + self.R.randint(-(size // 3), size // 3 + 1), low, high)
        return self.R.randint(low, high + 1)

    def _draw_matrix(self, spacing_mm: np.ndarray, need: float) -> np.ndarray:
        matrix = np.eye(3)
        if self.R.random() < need * self.rotate_prob:
            angles = self.R.uniform(-self.rotate_degrees, self.rotate_degrees, 3)
            matrix = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * spacing_mm / spacing_mm[:, None]
        if self.R.random() < need * self.zoom_prob:
            matrix = matrix / self.R.uniform(self.zoom_range[0], self.zoom_range[1])
        return matrix

    def _draw_warp(self, spacing_mm: np.ndarray, need: float) -> torch.Tensor | None:
        if self.R.random() >= need * self.warp_prob:
            return None
        voxels = self.R.normal(0, self.warp_mm, (3, *[WARP_POINTS] * 3)) / spacing_mm[:, None, None, None]
        return torch.tensor(voxels, dtype=torch.float32)

    def _positions(
        self, corner: np.ndarray, size: np.ndarray, matrix: np.ndarray, warp: torch.Tensor | None
    ) -> torch.Tensor:
        """Where in the scan each voxel of the patch lies, as (3, X, Y, Z)."""
        half = (size - 1) / 2
        columns = torch.tensor(matrix, dtype=torch.float32).T[..., None, None, None]
        x, y, z = (torch.arange(side) - float(middle) for side, middle in zip(size, half, strict=True))
        centre = torch.tensor(corner + half, dtype=torch.float32)[:, None, None, None]
        positions = centre + columns[0] * x[:, None, None] + columns[1] * y[:, None] + columns[2] * z
        if warp is not None:
            positions += functional.interpolate(
                warp[None].to(x.device), size.tolist(), mode="trilinear", align_corners=True
            )[0]
        return positions


def _crop(
    array: np.ndarray, corner: np.ndarray, size: np.ndarray, pad_value: float, device: torch.device | str
) -> torch.Tensor:
    start, stop = np.clip([corner, corner + size], 0, array.shape[1:])
    patch = np.full((len(array), *size), pad_value, array.dtype)
    for channel, values in zip(patch, array, strict=True):
        channel[tuple(map(slice, start - corner, stop - corner))] = values[tuple(map(slice, start, stop))]
    return torch.from_numpy(patch).to(device).float()


def _sample(arrays: list[tuple[np.ndarray, float, str]], positions: torch.Tensor) -> list[torch.Tensor]:
    low, high = positions.flatten(1).amin(1), positions.flatten(1).amax(1)
    corner, size = low.floor(), high.ceil() - low.floor() + 2
    grid = ((positions.movedim(0, -1) - corner) * (2 / (size - 1)) - 1).flip(-1)[None]
    place = torch.stack([corner, size]).long().cpu().numpy()
    blocks = [(_crop(array, place[0], place[1], pad, grid.device), mode) for array, pad, mode in arrays]
    return [functional.grid_sample(block[None], grid, mode, "border", align_corners=True)[0] for block, mode in blocks]
