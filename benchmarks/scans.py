"""Synthetic scans painted round real label maps."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

from levelseg.files import atomic_folder
from levelseg.imaging.grid import bounding_box
from levelseg.phantoms import Phantom, paint_scan


def paint(label_file: Path, folder: Path, seed: int, anatomy: str = "") -> Path:
    """Writes a KiTS-style case into `folder`, unless it is there. `anatomy` may name one of `ANATOMIES`."""
    if not folder.exists():
        image = nibabel.load(label_file)
        label = np.asarray(image.dataobj).astype(np.uint8)  # type: ignore[attr-defined]
        if anatomy:
            label = ANATOMIES[anatomy](label, np.array(image.header.get_zooms()))  # type: ignore[attr-defined]
        with atomic_folder(folder) as unfinished:
            Phantom(paint_scan(label, image.affine, seed), label, image.affine).save(unfinished)  # type: ignore[attr-defined]
    return folder


def displaced(label: np.ndarray, spacing_mm: np.ndarray, deviation_mm: float, seed: int) -> np.ndarray:
    """Each voxel takes the label from a little way off, in a direction that changes smoothly."""
    random, box, copy = np.random.default_rng(seed), bounding_box(label, margin_voxels=4), np.copy(label)
    places = np.indices(copy[box].shape, np.float32)
    for place, step_mm in zip(places, spacing_mm, strict=True):
        field = random.normal(0, deviation_mm / step_mm, (12, 12, 12)).astype(np.float32)
        place += ndimage.zoom(field, np.divide(place.shape, 12), order=1)
    copy[box] = ndimage.map_coordinates(label[box], places, order=0, mode="nearest")
    return copy


def _moved(label: np.ndarray, spacing_mm: np.ndarray, distance_mm: float, is_copy: bool) -> np.ndarray:
    """KiTS's first axis runs towards the feet. The scan is lengthened to keep the kidney in view."""
    slices = round(distance_mm / spacing_mm[0])
    parts, _ = ndimage.label(label[::2, ::4, ::4] > 0)
    largest = ndimage.binary_dilation(parts == np.bincount(parts[parts > 0]).argmax(), iterations=2)
    chosen = largest.repeat(2, 0).repeat(4, 1).repeat(4, 2)[tuple(map(slice, label.shape))]
    moved = np.pad(label if is_copy else label * ~chosen, [(0, slices), (0, 0), (0, 0)])
    moved[slices:] = np.maximum(moved[slices:], label * chosen)
    return moved


def _horseshoe(label: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """A band of kidney, 24 mm thick, joins the lower poles of the two largest parts, in an arc before the spine."""
    stride = np.maximum(1, np.round(3 / spacing_mm)).astype(int)
    parts, _ = ndimage.label(label[tuple(slice(None, None, step) for step in stride)] > 0)
    poles = []
    for number in np.argsort(np.bincount(parts[parts > 0]))[-2:]:
        voxels = np.argwhere(parts == number) * stride
        poles.append(voxels[voxels[:, 0] >= np.quantile(voxels[:, 0], 0.9)].mean(0))
    reach = np.ceil(12 / spacing_mm).astype(int)
    offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    ball, joined = offsets[np.linalg.norm(offsets * spacing_mm, axis=1) <= 12], label.copy()
    for share in np.linspace(0, 1, 60):
        centre = poles[0] + share * (poles[1] - poles[0]) - np.array([0, 55 * np.sin(np.pi * share), 0]) / spacing_mm
        joined[*np.clip(ball + centre.round().astype(int), 0, np.array(label.shape) - 1).T] = 1
    return np.where(label > 0, label, joined)


ANATOMIES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "displaced": partial(_moved, distance_mm=120, is_copy=False),
    "extra": partial(_moved, distance_mm=180, is_copy=True),
    "horseshoe": _horseshoe,
}
