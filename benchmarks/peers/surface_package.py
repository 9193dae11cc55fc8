"""The `surface-distance` package's scores, which the challenges use."""

import warnings
from collections.abc import Sequence

import numpy as np
import surface_distance


def scores(prediction: np.ndarray, truth: np.ndarray, spacing_mm: Sequence[float], tolerance_mm: float) -> dict:
    """Of two boolean masks that are not empty, under our names."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        found = surface_distance.compute_surface_distances(truth, prediction, spacing_mm)
    areas = [found[f"surfel_areas_{side}"].sum() for side in ("gt", "pred")]
    return {
        "dice": surface_distance.compute_dice_coefficient(truth, prediction),
        "surface_dice": surface_distance.compute_surface_dice_at_tolerance(found, tolerance_mm),
        "hd95_mm": surface_distance.compute_robust_hausdorff(found, 95),
        "mean_distance_mm": np.average(surface_distance.compute_average_surface_distance(found), weights=areas),
    }
