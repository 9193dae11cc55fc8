"""The separate lesions of a mask."""

import numpy as np
from scipy import ndimage

# A ball 4 mm across. Label maps hold stray voxels, which are no lesions to find or miss.
LEAST_LESION_ML = 0.03
# A ball 7 mm across. A localiser need find nothing smaller; the smallest tumours of KiTS19 are about 1 ml.
SPECK_ML = 0.2


def number_lesions(mask: np.ndarray, voxel_ml: float, least_ml: float = LEAST_LESION_ML) -> tuple[np.ndarray, int]:
    """Numbers the connected parts of a boolean mask from 1, the largest first, and counts them. Specks get 0."""
    parts, _ = ndimage.label(mask, np.ones([3] * mask.ndim))
    sizes = np.bincount(inside := parts[mask], minlength=1)
    kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes * voxel_ml >= least_ml)]
    numbers = np.zeros_like(sizes)
    numbers[kept] = np.arange(1, len(kept) + 1)
    parts[mask] = numbers[inside]
    return parts, len(kept)
