"""Scoring a folder of masks against a folder of label maps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from levelseg.config.bundles import DEFAULT_BUNDLE, read_label_scheme, training_files
from levelseg.csv_files import require_own_columns
from levelseg.data.lists import holds_scores
from levelseg.errors import InputError, UsageError
from levelseg.evaluation.frames import segmented_frames
from levelseg.evaluation.pairing import pair_masks
from levelseg.evaluation.scores import COLUMNS, score_case, write_scores
from levelseg.imaging import read_labels
from levelseg.labels import LabelScheme
from levelseg.receipts import is_uncorrected, read_receipt
from levelseg.runs import refuse_writing_into_run
from levelseg.terminal import Progress
from levelseg.threads import map_in_threads


def evaluate(
    predictions: Path | str,
    truth: Path | str,
    output_dir: Path | str,
    label_scheme: LabelScheme | None = None,
    several_models: bool = False,
) -> dict[str, Any]:
    """Score every label map under `truth`, write cases.csv and summary.json, and give the summary.

    The labels default to those of the run that made the masks or, for another tool's masks, to the default bundle's.
    Masks from `several_models`, as of a cross-validation, are refused unless that is said.
    """
    _refuse_overwriting(Path(output_dir))
    of_frames, called = segmented_frames(Path(predictions))
    label_scheme = label_scheme or of_frames
    pairs = pair_masks(Path(predictions), Path(truth), bool(label_scheme and label_scheme.frames), called)
    masks = [prediction for prediction, _ in pairs.values()]
    if not several_models:
        _require_one_model(masks)
    scheme = label_scheme or _scheme_of(masks)
    rows = []
    with Progress("Scoring", len(pairs), "case") as progress:
        for row in map_in_threads(lambda name: _score(name, *pairs[name], scheme, called), pairs):
            rows.append(row)
            progress.advance()
    return write_scores(rows, Path(output_dir))


def _score(
    name: str, prediction: Path, label: Path, scheme: LabelScheme, called: Mapping[Path, Mapping[str, str]]
) -> dict[str, Any]:
    expected = read_labels(label, scheme.unmapped if is_uncorrected(label) else scheme)
    probability = float(called[prediction]["probability"]) if called else None
    if called and not called[prediction]["output"]:
        seen = called[prediction]["training_case"].lower() == "true"
        return score_case(name, np.zeros_like(expected.array), expected, scheme, seen, False, probability)
    found = read_labels(prediction, scheme.unmapped, on=expected.source)
    receipt = read_receipt(prediction)
    seen = receipt is not None and receipt.findings["training_case"]
    edited = receipt is not None and not is_uncorrected(prediction)
    return score_case(name, found.array, expected, scheme, seen, edited, probability)


def _require_one_model(masks: list[Path]) -> None:
    """A second model's call may have been stopped, or given only some scans. An edited mask is never redone."""
    models = {mask: receipt.model for mask in masks if (receipt := read_receipt(mask))}
    if len(set(models.values())) < 2:  # No mask need then be hashed.
        return
    by_model = {model: mask for mask, model in models.items() if is_uncorrected(mask)}
    if len(by_model) > 1:
        one, other, *_ = by_model.values()
        cure = "segment all the scans with one, or give --several_models if that is meant"
        raise InputError(one, f"and {other} come from different models or settings; {cure}")


def _scheme_of(masks: list[Path]) -> LabelScheme:
    if receipt := next(filter(None, map(read_receipt, masks)), None):
        return LabelScheme(**receipt.label_scheme)
    return read_label_scheme(training_files(DEFAULT_BUNDLE))


def _refuse_overwriting(output_dir: Path) -> None:
    refuse_writing_into_run(output_dir)
    table, summary = output_dir / "cases.csv", output_dir / "summary.json"
    if (table.exists() or summary.exists()) and not (table.exists() and holds_scores(table)):
        taken = table if table.exists() else summary
        raise UsageError(f"{taken}: is not from levelseg evaluate, and would be replaced; name another output folder")
    require_own_columns(table, COLUMNS)
