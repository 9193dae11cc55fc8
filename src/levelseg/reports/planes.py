"""Three planes through a point, as radiologists view them."""

import io
from collections.abc import Sequence

import numpy as np
from nibabel.affines import apply_affine
from PIL import Image, ImageDraw
from scipy import ndimage

from levelseg.imaging import Grid, Volume
from levelseg.imaging.grid import bounding_box
from levelseg.imaging.measurements import Lesion
from levelseg.reports.outlines import in_grey, outlined
from levelseg.reports.page import data_url

PIXELS = 192
LEAST_FIELD_MM = 130
# A poor model can find hundreds.
MOST_LESIONS = 20
# The directions that run to the right and downwards, in RAS+, and the letters at the left and at the top.
PLANES = (((-1, 0, 0), (0, -1, 0), "RA"), ((-1, 0, 0), (0, 0, -1), "RS"), ((0, -1, 0), (0, 0, -1), "AS"))


def illustrate(scan: Volume, mask: np.ndarray, lesions: Sequence[Lesion], window_hu: Sequence[float]) -> dict[str, str]:
    """A caption and a data URL for each lesion or, if there is none, for the mask or the whole scan."""
    views = {
        _caption(lesion): (lesion.centre_mm, 1.6 * lesion.longest_diameter_mm)
        for lesion in sorted(lesions, key=lambda lesion: -lesion.volume_ml)[:MOST_LESIONS]
    }
    if not views:
        views = _whole_view(scan.grid, mask)
    return {
        caption: data_url(three_planes(scan, mask, centre_mm, max(LEAST_FIELD_MM, field_mm), window_hu), "jpeg")
        for caption, (centre_mm, field_mm) in views.items()
    }


def three_planes(
    scan: Volume, mask: np.ndarray, centre_mm: Sequence[float], field_mm: float, window_hu: Sequence[float]
) -> bytes:
    """Axial, coronal and sagittal, side by side with the mask's outlines, as a JPEG."""
    strip, to_voxels = Image.new("RGB", (3 * PIXELS + 8, PIXELS), "white"), np.linalg.inv(scan.grid.affine)
    offsets_mm = (np.arange(PIXELS) - (PIXELS - 1) / 2)[:, None] * field_mm / PIXELS
    for number, (right, down, letters) in enumerate(PLANES):
        points_mm = np.array(centre_mm) + offsets_mm * right + (offsets_mm * down)[:, None]
        voxels = np.moveaxis(apply_affine(to_voxels, points_mm), -1, 0)
        hu = ndimage.map_coordinates(scan.array, voxels, np.float32, 1, "grid-constant", -1000)
        plane = outlined(in_grey(hu, window_hu), ndimage.map_coordinates(mask, voxels, order=0, mode="grid-constant"))
        for letter, place in zip(letters, ((3, PIXELS // 2 - 6), (PIXELS // 2 - 3, 1)), strict=True):
            ImageDraw.Draw(plane).text(place, letter, "white", stroke_width=1, stroke_fill="black")
        strip.paste(plane, (number * (PIXELS + 4), 0))
    strip.save(stream := io.BytesIO(), "jpeg", quality=80, subsampling=0)
    return stream.getvalue()


def _whole_view(grid: Grid, mask: np.ndarray) -> dict[str, tuple[tuple[float, ...], float]]:
    if (box := bounding_box(mask)) is None:
        return {"The middle of the scan": (tuple(grid.corners_mm().mean(0)), np.ptp(grid.corners_mm(), axis=0).max())}
    voxels = np.transpose(np.nonzero(mask[box]))
    points_mm = apply_affine(grid.cropped(box).affine, voxels[:: 1 + len(voxels) // 2000])
    right_mm = points_mm[points_mm[:, 0] >= np.median(points_mm[:, 0])]  # The middle of two kidneys lies in neither.
    centre_mm = np.median(right_mm, axis=0)
    return {"The whole mask": (tuple(centre_mm), 2.2 * np.abs(points_mm - centre_mm).max())}


def _caption(lesion: Lesion) -> str:
    size = f"{lesion.volume_ml:.2f} ml, {lesion.longest_diameter_mm:.0f} mm, {lesion.mean_hu:.0f} HU"
    return f"{lesion.label} {lesion.number}, {lesion.side}: {size}"
