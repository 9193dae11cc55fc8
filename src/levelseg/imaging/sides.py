"""The patient's left and right, wherever they lie in the scan."""

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from levelseg.imaging.grid import Box, to_ras
from levelseg.imaging.reading import Volume

SAMPLE_MM = 3
BODY_HU, BONE_HU = -500, 250
# Thinner things than this, such as the table, are no part of the body.
LEAST_BODY_SAMPLES = 5
# With less bone than this through the slices, no spine is in view.
LEAST_SPINE_MM2 = 50


def midline_mm(scan: Volume, mask: np.ndarray, box: Box) -> float:
    """Where the spine lies from left to right, at the height of `box`. Without any, the middle of the body."""
    upright = scan.grid.as_ras()
    heights = upright.box_around(scan.grid.cropped(box).corners_mm())[2]
    steps = np.maximum(1, np.round(SAMPLE_MM / upright.spacing_mm)).astype(int)
    sample = np.s_[:: steps[0], :: steps[1], heights.start : heights.stop : steps[2]]
    hu, is_labelled = to_ras(scan.array, scan.grid)[sample], to_ras(mask, scan.grid)[sample] > 0
    body = ndimage.binary_opening((hu > BODY_HU).mean(2) > 0.5, np.ones([LEAST_BODY_SAMPLES] * 2))
    # The spine is in every slice, whereas ribs and bowel with contrast come and go.
    spine = body * ((hu > BONE_HU) & ~is_labelled).mean(2) ** 2
    has_spine = spine.sum() * np.prod(steps[:2] * upright.spacing_mm[:2]) >= LEAST_SPINE_MM2
    weights = spine if has_spine else body + 1e-6
    columns = np.argwhere(weights) * steps[:2]
    middle = np.full(len(columns), (heights.start + heights.stop - 1) / 2)
    across_mm = apply_affine(upright.affine, np.column_stack([columns, middle]))[:, 0]
    return float(np.percentile(across_mm, 50, weights=weights[weights > 0], method="inverted_cdf"))
