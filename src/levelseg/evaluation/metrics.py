"""One case's scores, on the scan's own grid."""

import statistics
from collections.abc import Sequence
from functools import reduce

import numpy as np

from levelseg.evaluation.dice import iou_of, overlap
from levelseg.evaluation.surfaces import SurfacePair
from levelseg.imaging import Grid
from levelseg.imaging.grid import joint_box
from levelseg.imaging.lesions import number_lesions
from levelseg.labels import LabelScheme

# A lesion is found, and a predicted one is true, if this share of it lies in the other mask.
LEAST_OVERLAP = 0.1

Scores = dict[str, float | None]


def score_masks(prediction: np.ndarray, truth: np.ndarray, grid: Grid, scheme: LabelScheme) -> Scores:
    """Every metric for each region, Dice and volumes for each other class, and counts for each kind of lesion."""
    box = joint_box(prediction, truth)
    prediction, truth = prediction[box], truth[box]
    regions = {
        region: score_region(*_masks(prediction, truth, values), grid, scheme.tolerance_mm(region))
        for region, values in scheme.region_values.items()
    }
    scores: Scores = {f"dice_{region}": each["dice"] for region, each in regions.items()}
    scores["dice_mean"] = statistics.fmean(score or 0 for score in scores.values())
    others = (name for name in scheme.names[1:] if name not in regions)
    parts = regions | {name: _overlap(*_masks(prediction, truth, [scheme.labels[name]]), grid) for name in others}
    for metric in next(iter(regions.values())):
        scores |= {f"{metric}_{name}": each[metric] for name, each in parts.items() if metric in each}
    for name in scheme.lesion_names:
        counts = count_lesions(*_masks(prediction, truth, [scheme.labels[name]]), grid.voxel_ml)
        scores |= {f"lesions_{kind}_{name}": number for kind, number in counts.items()}
    return scores


def score_region(prediction: np.ndarray, truth: np.ndarray, grid: Grid, tolerance_mm: float) -> Scores:
    """Two empty masks have overlaps of 1, and one empty mask has 0. Neither has distances."""
    volumes = _overlap(prediction, truth, grid)
    dice, predicted, true = volumes["dice"], volumes["predicted_ml"], volumes["true_ml"]
    pair = SurfacePair(prediction, truth, grid.spacing_mm.tolist()) if predicted and true else None
    return {
        "dice": dice,
        "iou": iou_of(dice),
        "surface_dice": pair.dice(tolerance_mm) if pair else dice,
        "hd95_mm": pair.hausdorff_mm(95) if pair else None,
        "mean_distance_mm": pair.mean_distance_mm() if pair else None,
        "volume_error_ml": predicted - true,
        **volumes,
    }


def count_lesions(prediction: np.ndarray, truth: np.ndarray, voxel_ml: float) -> dict[str, int]:
    found, real = _are_matched(truth, prediction, voxel_ml), _are_matched(prediction, truth, voxel_ml)
    return {"found": sum(found), "missed": found.count(False), "false": real.count(False)}


def _are_matched(mask: np.ndarray, other: np.ndarray, voxel_ml: float) -> list[bool]:
    parts, count = number_lesions(mask, voxel_ml)
    sizes, overlaps = (np.bincount(parts[where], minlength=count + 1)[1:] for where in (mask, mask & other))
    return list((overlaps >= LEAST_OVERLAP * sizes).tolist())


def _masks(prediction: np.ndarray, truth: np.ndarray, values: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Cut to the block that holds both."""
    one, other = (reduce(np.logical_or, (labels == value for value in values)) for labels in (prediction, truth))
    box = joint_box(one, other)
    return one[box], other[box]


def _overlap(prediction: np.ndarray, truth: np.ndarray, grid: Grid) -> dict[str, float]:
    dice, predicted, true = overlap(prediction, truth)
    return {"dice": dice, "true_ml": true * grid.voxel_ml, "predicted_ml": predicted * grid.voxel_ml}
