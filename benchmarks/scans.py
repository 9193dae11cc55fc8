"""Synthetic scans painted round real label maps, and which maps serve which purpose."""

from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

from levelseg.files import atomic_folder
from levelseg.phantoms import Phantom, paint_scan


def paint(label_file: Path, folder: Path, seed: int, displacement_mm: float = 0) -> Path:
    """Writes a KiTS-style case into `folder`, unless it is there. A displacement moves one kidney towards the feet."""
    if not folder.exists():
        image = nibabel.load(label_file)
        label = np.asarray(image.dataobj).astype(np.uint8)  # type: ignore[attr-defined]
        if displacement_mm:
            label = _displaced(label, round(displacement_mm / image.header.get_zooms()[0]))  # type: ignore[attr-defined]
        with atomic_folder(folder) as partial:
            Phantom(paint_scan(label, image.affine, seed), label, image.affine).save(partial)  # type: ignore[attr-defined]
    return folder


def _displaced(label: np.ndarray, slices: int) -> np.ndarray:
    """KiTS's first axis runs towards the feet. The scan is lengthened to keep the kidney in view."""
    parts, _ = ndimage.label(label[::2, ::4, ::4] > 0)
    largest = ndimage.binary_dilation(parts == np.bincount(parts[parts > 0]).argmax(), iterations=2)
    chosen = largest.repeat(2, 0).repeat(4, 1).repeat(4, 2)[tuple(map(slice, label.shape))]
    moved = np.pad(label * ~chosen, [(0, slices), (0, 0), (0, 0)])
    moved[slices:] = np.maximum(moved[slices:], label * chosen)
    return moved
