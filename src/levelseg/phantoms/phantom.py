"""A whole synthetic case: a drawn label map, the scan painted around it, and a scanner's geometry."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from levelseg.phantoms.grid import Grid
from levelseg.phantoms.label_map import draw_label_map
from levelseg.phantoms.scan import paint_scan


@dataclass(frozen=True, eq=False)
class Phantom:
    """`image` is int16 HU; `label` is uint8, with 1 for kidney and 2 for tumour; `affine` maps voxels to RAS+ mm."""

    image: np.ndarray
    label: np.ndarray
    affine: np.ndarray

    def save(self, folder: str | Path) -> None:
        """Write `imaging.nii.gz` and `segmentation.nii.gz`, as KiTS does, creating the folder."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, voxels in (("imaging", self.image), ("segmentation", self.label)):
            volume = nib.Nifti1Image(voxels, self.affine)
            volume.header.set_xyzt_units("mm")
            volume.set_sform(self.affine, code="scanner")
            volume.set_qform(self.affine, code="scanner")
            nib.save(volume, Path(folder) / f"{name}.nii.gz")


def make_phantom(seed: int, spacing_mm: Sequence[float] | None = None) -> Phantom:
    """An abdomen with two kidneys and one or two tumours, stored in a random one of the 48 axis orders.

    `spacing_mm` runs along the patient's x (to the right), y (to the front) and z (to the head), whatever the axis
    order. By default it is drawn: 1.5–2.5 mm in plane and 2.5–5 mm between slices. A seed gives the same anatomy, at
    the same place and in the same axis order, at any spacing.
    """
    rng = np.random.default_rng(seed)
    drawn_mm = rng.uniform([1.5, 2.5], [2.5, 5])[[0, 0, 1]]
    voxel_mm = drawn_mm if spacing_mm is None else _checked_spacing_mm(spacing_mm)
    field_of_view_mm = rng.uniform([320, 240, 170], [380, 300, 230])
    grid = Grid.centred(np.ceil(field_of_view_mm / voxel_mm).astype(int), voxel_mm)
    middle_mm = rng.uniform([-40, -60, -400], [40, 60, -150])
    affine = nib.affines.from_matvec(np.diag(voxel_mm), middle_mm + [axis[0] for axis in grid.axes_mm])
    label, affine = _shuffle_axes(draw_label_map(grid, field_of_view_mm, rng), affine, rng)
    return Phantom(paint_scan(label, affine, int(rng.integers(2**63))), label, affine)


def _checked_spacing_mm(spacing_mm: Sequence[float]) -> np.ndarray:
    checked_mm = np.asarray(spacing_mm, dtype=float)
    if checked_mm.shape != (3,) or not (np.isfinite(checked_mm) & (checked_mm > 0)).all():
        raise ValueError(f"spacing_mm must be three positive numbers, but is {spacing_mm}")
    return checked_mm


def _shuffle_axes(label: np.ndarray, affine: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    orientation = np.column_stack([rng.permutation(3), rng.choice([-1, 1], size=3)])
    shuffled = np.ascontiguousarray(nib.apply_orientation(label, orientation))
    return shuffled, affine @ nib.orientations.inv_ornt_aff(orientation, label.shape)
