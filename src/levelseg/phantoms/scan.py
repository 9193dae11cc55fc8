"""Paints a CT scan around a label map."""

import nibabel as nib
import numpy as np
from scipy import ndimage

from levelseg.imaging.grid import Box
from levelseg.phantoms.canvas import FAT_HU, Canvas
from levelseg.phantoms.enhancement import Enhancement, draw_enhancement
from levelseg.phantoms.grid import Grid, resample
from levelseg.phantoms.kidneys import kidney_hu, paint_renal_fat, tumour_hu
from levelseg.phantoms.label_map import KIDNEY, TUMOUR
from levelseg.phantoms.layout import Layout, find_layout
from levelseg.phantoms.organs import paint_organs, paint_vessels
from levelseg.phantoms.trunk import paint_trunk

COARSE_SPACING_MM = 1.8
LABEL_MARGIN_MM = 12
SLAB_VOXELS = 2_000_000
LOWEST_HU = -1024


def paint_scan(label: np.ndarray, affine: np.ndarray, seed: int) -> np.ndarray:
    """A contrast-enhanced abdominal scan in int16 HU, with the shape and axis order of `label`.

    `label` holds 0 for background, 1 for kidney and 2 for tumour, and `affine` maps its voxels to RAS+ mm. The body
    encloses the label, and runs out of the field of view if it must; an empty label gives a body without kidneys.
    An oblique grid is treated as the nearest straight one, so the patient is tilted with it.
    """
    _require_label_map(label, affine)
    orientation = nib.io_orientation(affine)
    spacing_mm = nib.affines.voxel_sizes(affine)[np.argsort(orientation[:, 0])]
    image = np.empty_like(label, dtype=np.int16, subok=False)
    # Both are views, as reordering a full-size scan in memory would take longer than painting it.
    ras_image, ras_label = nib.apply_orientation(image, orientation), nib.apply_orientation(label, orientation)
    _paint(ras_image, ras_label, Grid.centred(ras_label.shape, spacing_mm), np.random.default_rng(seed))
    return image


def _require_label_map(label: np.ndarray, affine: np.ndarray) -> None:
    if label.ndim != 3 or not label.size:
        raise ValueError(f"label must be a 3D volume, but has shape {label.shape}")
    if not (label.min() >= 0 and label.max() <= TUMOUR):
        raise ValueError(f"label must hold only 0, 1 and 2, but runs from {label.min()} to {label.max()}")
    if np.shape(affine) != (4, 4) or not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise ValueError(f"affine must be an invertible 4×4 matrix, but is {np.asarray(affine).tolist()}")


def _paint(image: np.ndarray, label: np.ndarray, grid: Grid, rng: np.random.Generator) -> None:
    """Tissue is painted on a coarse grid; only the label's outline and the noise need every voxel."""
    coarse = tuple(slice(None, None, max(1, round(COARSE_SPACING_MM / step_mm))) for step_mm in grid.spacing_mm)
    canvas, coarse_label = Canvas(grid[coarse]), np.ascontiguousarray(label[coarse])
    enhancement, noise_hu = draw_enhancement(rng), rng.uniform(10, 20)
    footprint_mm = grid.points_mm(np.asarray(label.any(axis=2)))
    layout = find_layout(_kidney_points_mm(coarse_label, canvas.grid), footprint_mm, rng)
    bounds_mm = _label_bounds_mm(label, grid, footprint_mm)
    box, coarse_box = grid.box(*bounds_mm), canvas.grid.box(*bounds_mm)
    _paint_surroundings(canvas, coarse_label, coarse_box, layout, enhancement, rng)
    # The noise takes as many draws as there are voxels, which must not shift the anatomy's.
    _render(image, grid, canvas, noise_hu, rng.spawn(1)[0])
    if len(footprint_mm):
        tissues_hu = _tissues_hu(coarse_label, canvas, coarse_box, enhancement, rng)
        image[box] += _label_change_hu(label[box], grid[box], canvas.grid[coarse_box], tissues_hu)


def _kidney_points_mm(label: np.ndarray, grid: Grid) -> np.ndarray:
    """Tumours would pull the layout to their side, so they count only where there is no kidney."""
    kidney = label == KIDNEY
    return grid.points_mm(kidney if kidney.any() else label > 0)


def _label_bounds_mm(label: np.ndarray, grid: Grid, footprint_mm: np.ndarray) -> np.ndarray:
    """The low and the high corner of the label, with room for its blur and its fat."""
    if not len(footprint_mm):
        return np.zeros((2, 3))
    heights_mm = grid.axes_mm[2][label.any(axis=(0, 1))]
    low_mm, high_mm = [*footprint_mm.min(axis=0), heights_mm[0]], [*footprint_mm.max(axis=0), heights_mm[-1]]
    margin_mm = np.maximum(LABEL_MARGIN_MM, 2.5 * grid.spacing_mm)
    return np.array([low_mm - margin_mm, high_mm + margin_mm])


def _paint_surroundings(
    canvas: Canvas, label: np.ndarray, box: Box, layout: Layout, enhancement: Enhancement, rng: np.random.Generator
) -> None:
    paint_organs(canvas, layout, enhancement, rng)
    paint_trunk(canvas, layout, rng)
    paint_renal_fat(canvas, label, box, rng)
    paint_vessels(canvas, layout, enhancement, rng)
    canvas.hu[label > 0] = FAT_HU  # The edges of a vessel under the label would show through it.


def _render(image: np.ndarray, grid: Grid, canvas: Canvas, noise_hu: float, rng: np.random.Generator) -> None:
    """Fill the image with the canvas and noise, a slab at a time so that no full-size float array exists."""
    thickness = max(1, SLAB_VOXELS // image[0].size)
    for start in range(0, len(image), thickness):
        slab = (slice(start, start + thickness), slice(None), slice(None))
        hu = resample(canvas.hu, canvas.grid, grid[slab])
        hu += noise_hu * rng.standard_normal(hu.shape, dtype=np.float32)
        image[slab] = np.maximum(hu.round(), LOWEST_HU)


def _tissues_hu(
    label: np.ndarray, canvas: Canvas, box: Box, enhancement: Enhancement, rng: np.random.Generator
) -> dict[int, np.ndarray]:
    """For each class, what it would add to the canvas at any point of the box."""
    grid = canvas.grid[box]
    painters = {KIDNEY: kidney_hu, TUMOUR: tumour_hu}
    return {key: paint(label[box], grid, enhancement, rng) - canvas.hu[box] for key, paint in painters.items()}


def _label_change_hu(label: np.ndarray, grid: Grid, coarse: Grid, tissues_hu: dict[int, np.ndarray]) -> np.ndarray:
    """Blurring the change, not the image, gives partial volumes without a seam at the box."""
    change_hu = np.zeros(grid.shape, dtype=np.float32)
    for value, tissue_hu in tissues_hu.items():
        np.copyto(change_hu, resample(tissue_hu, coarse, grid), where=label == value)
    sigma_voxels = np.maximum(0.8 / grid.spacing_mm, 0.45)
    return ndimage.gaussian_filter(change_hu, sigma_voxels, truncate=3).round().astype(np.int16)
