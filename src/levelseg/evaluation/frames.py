"""The scores of frames: each mask's overlap, and whether the frame was called right."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from levelseg.csv_files import read_csv
from levelseg.errors import InputError
from levelseg.evaluation.dice import iou_of, overlap
from levelseg.files import read_json
from levelseg.imaging.frames import normal_mask
from levelseg.labels import LabelScheme
from levelseg.receipts import FOLDER

CALLED_FROM = 0.5
# In a folder of segmented frames. Most of those have no mask, and so no receipt.
ORIGIN_FILE = f"{FOLDER}/frames.json"


def is_called_right(probability: float, has_lesion: bool) -> bool:
    return (probability >= CALLED_FROM) == has_lesion


def score_frame(prediction: np.ndarray, truth: np.ndarray, label: str, probability: float | None) -> dict[str, float]:
    """With no `probability`, a frame is called positive if its mask holds anything."""
    dice, predicted, true = overlap(prediction, truth)
    probability = float(predicted > 0) if probability is None else probability
    scores = {"iou": iou_of(dice), "true_px": true, "predicted_px": predicted}
    scores["correct"] = int(is_called_right(probability, true > 0))
    named = {f"{name}_{label}": score for name, score in scores.items()}
    return {f"dice_{label}": dice, "dice_mean": dice, **named, "probability": probability}


def detection_scores(rows: Sequence[Mapping[str, Any]], label: str) -> dict[str, float | None]:
    """By frame. A score is None where there is no frame to take it over."""
    true, correct = (np.array([bool(row[f"{column}_{label}"]) for row in rows]) for column in ("true_px", "correct"))
    positives, negatives = int(true.sum()), int((~true).sum())
    hits, alarms = int((true & correct).sum()), int((~true & ~correct).sum())
    wins = stats.rankdata([row["probability"] for row in rows])[true].sum() - positives * (positives + 1) / 2
    shares = {
        "accuracy": (correct.sum(), len(rows)),
        "precision": (hits, hits + alarms),
        "recall": (hits, positives),
        "f1": (2 * hits, positives + hits + alarms),
        "specificity": (negatives - alarms, negatives),
        "auc": (wins, positives * negatives),
        "false_alarms_in_1000": (1000 * alarms, negatives),
    }
    return {name: float(part / whole) if whole else None for name, (part, whole) in shares.items()}


def segmented_frames(path: Path) -> tuple[LabelScheme | None, dict[Path, dict[str, str]]]:
    """What `levelseg segment` found in the frames whose masks lie at or under `path`, if it did any.

    These are the rows of results.csv by their masks, of which a normal frame's is no file.
    """
    place = path.resolve()
    if (root := next((each for each in (place, *place.parents) if (each / ORIGIN_FILE).is_file()), None)) is None:
        return None, {}
    record, table = read_json(root / ORIGIN_FILE), root / "results.csv"
    rows = read_csv(table) if table.exists() else []
    if rows and not rows[0].keys() >= {"input", "output", "status", "probability", "training_case"}:
        raise InputError(table, "is not as levelseg wrote it; move it away, and run levelseg segment again")
    masks = {
        root / row["output"] if row["output"] else normal_mask(root / row["input"]): row
        for row in rows
        if row["status"] != "failed"
    }
    within = {path / mask.relative_to(place): row for mask, row in masks.items() if mask.is_relative_to(place)}
    if not within and root != place:
        return None, {}
    if record.get("unfinished") or not rows:
        raise InputError(root, "holds an unfinished call of levelseg segment; run that again")
    return LabelScheme(**record["label_scheme"]), within
