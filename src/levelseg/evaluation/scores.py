"""cases.csv and summary.json."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from levelseg.csv_files import read_csv, write_csv
from levelseg.evaluation.frames import detection_scores, score_frame
from levelseg.evaluation.metrics import score_masks
from levelseg.files import write_json
from levelseg.imaging import Volume
from levelseg.labels import LabelScheme
from levelseg.terminal import count, say

FORMAT = 1
SWEPT = "swept_"
AVERAGED = ("dice", "iou", "surface_dice", "hd95_mm", "mean_distance_mm", "volume_error_ml")
COLUMNS = f"case|fold|probability|training_case|edited|({'|'.join(AVERAGED)}|true|predicted|correct|lesions|swept)_.+"
# Whether the truth, and the prediction, hold any of a region.
EMPTY = {"in_both": (False, False), "in_truth": (False, True), "in_prediction": (True, False)}

Row = dict[str, Any]


def score_case(
    name: str,
    prediction: np.ndarray,
    truth: Volume,
    scheme: LabelScheme,
    seen: bool,
    edited: bool = False,
    frame_probability: float | None = None,
) -> Row:
    scores = (
        score_frame(prediction, truth.array, scheme.names[1], frame_probability)
        if scheme.frames
        else score_masks(prediction, truth.array, truth.grid, scheme)
    )
    return {"case": name, **scores, "training_case": seen, "edited": edited}


def as_swept(row: Row) -> dict[str, float]:
    return {f"{SWEPT}{column}": score for column, score in row.items() if column.startswith("dice_")}


def read_scores(folder: Path) -> list[Row]:
    """The rows that `write_scores` was given."""
    return [
        {column: cell if column == "case" else json.loads(cell.lower() or "null") for column, cell in row.items()}
        for row in read_csv(folder / "cases.csv")
    ]


def holds(row: Row, part: str) -> tuple[bool, bool]:
    """Whether the truth, and the prediction, hold any of a region or class."""
    return bool(row[f"true_{_unit(row)}_{part}"]), bool(row[f"predicted_{_unit(row)}_{part}"])


def cases_with(part: str, rows: Sequence[Row]) -> set[str]:
    """Only these count towards a mean, so that masks which are all empty do not raise it. Normal frames never do."""
    return {row["case"] for row in rows if (holds(row, part)[0] if _is_frame(row) else any(holds(row, part)))}


def mean_scores(rows: Sequence[Row], among: Sequence[Row] = ()) -> Row:
    """A mean over no case is None. Volume errors are averaged without their signs.

    `among` holds the rows of all that is to be compared, whose means must be over the same cases.
    """
    means: Row = {}
    for part in _parts(rows[0], f"true_{_unit(rows[0])}_"):
        counted = cases_with(part, among or rows)
        for column in {f"{metric}_{part}" for metric in AVERAGED} & set(rows[0]):
            means[column] = _mean([row[column] for row in rows if row["case"] in counted])
    means["dice_mean"] = _mean([means[f"dice_{region}"] for region in _parts(rows[0], "iou_")])
    return {column: means[column] for column in rows[0] if column in means}


def write_scores(rows: Sequence[Row], output_dir: Path, chosen_on_cases: bool = False) -> Row:
    """Write both files, tell the means, and give the summary."""
    summary = summarise(rows, chosen_on_cases)
    write_csv(output_dir / "cases.csv", rows)
    write_json(output_dir / "summary.json", summary)
    (_tell_frames if "frames" in summary else _tell)(summary)
    if warning := caveat(summary):
        say(warning)
    return summary


def summarise(rows: Sequence[Row], chosen_on_cases: bool = False) -> Row:
    regions = _parts(rows[0], "iou_")
    summary: Row = {
        "format": FORMAT,
        "cases": len(rows),
        "training_cases": sum(row["training_case"] for row in rows),
        "edited_masks": sum(row["edited"] for row in rows),
        "weights_chosen_on_these_cases": chosen_on_cases,
        "mean": mean_scores(rows),
        "mean_with_empty": _plain_means(rows, ("dice_", "surface_dice_")),
        "empty": {
            region: {kind: sum(holds(row, region) == held for row in rows) for kind, held in EMPTY.items()}
            for region in regions
        },
        "lesions": {column: sum(row[column] for row in rows) for column in rows[0] if column.startswith("lesions_")},
    }
    if _is_frame(rows[0]):
        summary["mean_with_empty"] |= _plain_means(rows, ("iou_",))
        summary["frames"] = detection_scores(rows, regions[0])
    if any(row.get(f"{SWEPT}dice_mean") is not None for row in rows):
        swept = [row | {name.removeprefix(SWEPT): row[name] for name in row if row[name] is not None} for row in rows]
        summary["mean_swept"] = _plain_means(swept, ("dice_",))
    return summary


def caveat(summary: Row) -> str:
    """Why these scores flatter the model, if they do."""
    if summary["edited_masks"]:
        return f"Not the model's score: {summary['edited_masks']} of these masks were edited after it wrote them."
    if summary["training_cases"]:
        return f"Not a held-out score: the model was trained on {summary['training_cases']} of these cases."
    return "Not a held-out score: the weights were chosen on these cases." * summary["weights_chosen_on_these_cases"]


def _is_frame(row: Row) -> bool:
    return "probability" in row


def _unit(row: Row) -> str:
    return "px" if _is_frame(row) else "ml"


def _parts(row: Row, prefix: str) -> list[str]:
    return [column.removeprefix(prefix) for column in row if column.startswith(prefix)]


def _mean(scores: Sequence[float | None]) -> float | None:
    known = [abs(score) for score in scores if score is not None]
    return statistics.fmean(known) if known else None


def _plain_means(rows: Sequence[Row], prefixes: tuple[str, ...]) -> Row:
    return {column: _mean([row[column] for row in rows]) for column in rows[0] if column.startswith(prefixes)}


def _tell(summary: Row) -> None:
    say(f"Dice over {count(summary['cases'], 'case')}: {_listed(summary['mean'], 'dice_', '.3f')}")
    say(f"Surface Dice: {_listed(summary['mean'], 'surface_dice_', '.3f')}")
    for region, kinds in summary["empty"].items():
        if kinds["in_both"]:
            say(f"The means leave out {count(kinds['in_both'], 'case')} where neither mask holds {region}")
    if summary["lesions"]:
        say(f"Lesions: {_listed(summary['lesions'], 'lesions_', 'd')}")
    if swept := summary.get("mean_swept"):
        gains = {column: mean - summary["mean_with_empty"][column] for column, mean in swept.items()}
        say(f"A full sweep differs by: {_listed(gains, 'dice_', '+.3f')}")


def _tell_frames(summary: Row) -> None:
    for frames, key in (("lesion frames", "mean"), (f"all {count(summary['cases'], 'frame')}", "mean_with_empty")):
        means = {name.partition("_")[0]: mean for name, mean in summary[key].items() if name != "dice_mean"}
        say(f"On {frames}: {_listed(means, '', '.3f')}")
    say(f"By frame: {_listed(summary['frames'], '', '.3f')}")


def _listed(values: Row, prefix: str, style: str) -> str:
    chosen = {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}
    return ", ".join(f"{name} {'none' if value is None else format(value, style)}" for name, value in chosen.items())
