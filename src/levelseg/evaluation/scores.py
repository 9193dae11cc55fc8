"""cases.csv and summary.json."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from levelseg.evaluation.dice import dice
from levelseg.files import read_csv, write_csv, write_json
from levelseg.imaging.grid import bounding_box
from levelseg.labels import LabelScheme
from levelseg.terminal import count, say

FORMAT = 1
SWEPT = "swept_"


def score_case(
    name: str, prediction: np.ndarray, truth: np.ndarray, scheme: LabelScheme, seen: bool, edited: bool = False
) -> dict[str, Any]:
    """Dice for each region, their mean, and then Dice for each class that is no region."""
    box = bounding_box(prediction | truth) or (slice(0),) * truth.ndim
    prediction, truth = prediction[box], truth[box]

    def score(values: list[int]) -> float:
        return dice(np.isin(prediction, values), np.isin(truth, values))

    regions = {f"dice_{region}": score(values) for region, values in scheme.region_values.items()}
    classes = {f"dice_{name}": score([value]) for value, name in enumerate(scheme.names) if value}
    classes = {column: value for column, value in classes.items() if column not in regions}
    marks = {"training_case": seen, "edited": edited}
    return {"case": name, **regions, "dice_mean": statistics.fmean(regions.values()), **classes, **marks}


def as_swept(row: dict[str, Any]) -> dict[str, float]:
    return {f"{SWEPT}{column}": score for column, score in row.items() if column.startswith("dice_")}


def read_scores(folder: Path) -> list[dict[str, Any]]:
    """The rows that `write_scores` was given."""
    rows = read_csv(folder / "cases.csv")
    return [
        {column: cell if column == "case" else json.loads(cell.lower()) for column, cell in row.items() if cell}
        for row in rows
    ]


def write_scores(rows: Sequence[dict[str, Any]], output_dir: Path, chosen_on_cases: bool = False) -> dict[str, Any]:
    """Write both files, tell the means, and give the summary."""
    means = {column: statistics.fmean(row[column] for row in rows) for column in rows[0] if column.startswith("dice_")}
    summary: dict[str, Any] = {
        "format": FORMAT,
        "cases": len(rows),
        "training_cases": sum(row["training_case"] for row in rows),
        "edited_masks": sum(row["edited"] for row in rows),
        "weights_chosen_on_these_cases": chosen_on_cases,
        "mean": means,
    }
    if any(column.startswith(SWEPT) for row in rows for column in row):
        summary["mean_swept"] = swept = {
            name: statistics.fmean(row.get(SWEPT + name, row[name]) for row in rows) for name in means
        }
    write_csv(output_dir / "cases.csv", rows)
    write_json(output_dir / "summary.json", summary)
    scores = ", ".join(f"{column.removeprefix('dice_')} {mean:.3f}" for column, mean in means.items())
    say(f"Dice over {count(len(rows), 'case')}: {scores}")
    if "mean_swept" in summary:
        gains = ", ".join(f"{column.removeprefix('dice_')} {swept[column] - means[column]:+.3f}" for column in means)
        say(f"A full sweep differs by: {gains}")
    if warning := caveat(summary):
        say(warning)
    return summary


def caveat(summary: dict[str, Any]) -> str:
    """Why these scores flatter the model, if they do."""
    if summary["edited_masks"]:
        return f"Not the model's score: {summary['edited_masks']} of these masks were edited after it wrote them."
    if summary["training_cases"]:
        return f"Not a held-out score: the model was trained on {summary['training_cases']} of these cases."
    return "Not a held-out score: the weights were chosen on these cases." * summary["weights_chosen_on_these_cases"]
