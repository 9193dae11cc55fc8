"""Scoring a folder of masks against a folder of label maps."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from levelseg.config.bundles import DEFAULT_BUNDLE, read_label_scheme, training_files
from levelseg.data.folders import Folder, align_names, only
from levelseg.data.lists import CaseList, holds_scores, is_list
from levelseg.data.names import without_channel
from levelseg.errors import InputError, Problems, UsageError
from levelseg.evaluation.scores import score_case, write_scores
from levelseg.imaging import read_labels
from levelseg.labels import LabelScheme
from levelseg.receipts import read_receipt
from levelseg.terminal import Progress, count, say
from levelseg.threads import map_in_threads


def evaluate(
    predictions: Path | str, truth: Path | str, output_dir: Path | str, label_scheme: LabelScheme | None = None
) -> dict[str, Any]:
    """Score every label map under `truth`, write cases.csv and summary.json, and give the summary.

    The labels default to those of the run that made the masks or, for another tool's masks, to the default bundle's.
    """
    if (table := Path(output_dir, "cases.csv")).exists() and not holds_scores(table):
        raise UsageError(f"{table}: holds no scores, and would be replaced; name another output folder")
    pairs = pair_masks(Path(predictions), Path(truth))
    scheme = label_scheme or scheme_of_masks([prediction for prediction, _ in pairs.values()])

    def score(name: str) -> dict[str, Any]:
        prediction, label = pairs[name]
        expected = read_labels(label, scheme)
        found = read_labels(prediction, replace(scheme, label_map={}), on=expected.source)
        receipt = read_receipt(prediction)
        seen = receipt is not None and receipt.findings["training_case"]
        return score_case(name, found.array, expected.array, scheme, seen)

    rows = []
    with Progress("Scoring", len(pairs), "case") as progress:
        for row in map_in_threads(score, pairs):
            rows.append(row)
            progress.advance()
    return write_scores(rows, Path(output_dir))


def pair_masks(predictions: Path, truth: Path) -> dict[str, tuple[Path, Path]]:
    """Each case's prediction and label map. A missing prediction is an error, since skipping it would flatter."""
    labels = _listed_labels(truth) if is_list(truth) else _masks(truth, made_by_model=False)
    if predictions.is_file() and len(labels) == 1:
        return {name: (predictions, only(name, paths)) for name, paths in labels.items()}
    masks = align_names(_masks(predictions, made_by_model=True), labels)
    if missing := sorted(set(labels) - set(masks)):
        cases = f"{len(missing)} of the {count(len(labels), 'case')} in {truth}"
        raise InputError(predictions, f"has no mask for {cases}, such as {missing[0]}; it has {min(masks)}")
    if extra := sorted(set(masks) - set(labels)):
        say(f"Passing over {count(len(extra), 'mask')} with no label map, such as {extra[0]}")
    return {name: (only(name, masks[name]), only(name, labels[name])) for name in sorted(labels)}


def scheme_of_masks(masks: list[Path]) -> LabelScheme:
    if receipt := next(filter(None, map(read_receipt, masks)), None):
        return LabelScheme(**receipt.label_scheme)
    return read_label_scheme(training_files(DEFAULT_BUNDLE))


def _listed_labels(path: Path) -> dict[str, list[Path]]:
    """Under the names that `levelseg segment` gives the masks of the same list."""
    cases = CaseList(path)
    listing = cases.pair()
    if listing.problems or not listing.cases:
        raise Problems(listing.problems or [InputError(path, "lists no label map")])
    labels = defaultdict(list)
    for case in listing.cases:
        labels[without_channel(cases.name_of(case.image))].append(case.label)
    return labels


def _masks(path: Path, made_by_model: bool) -> dict[str, list[Path]]:
    """The files named like label maps or, if none is, all images. Of a mix of ours and others', the side asked for."""
    folder = Folder(path)
    masks = folder.labels or folder.images
    if not masks:
        raise InputError(path, "holds no label map")
    return folder.by_case([mask for mask in masks if (read_receipt(mask) is not None) == made_by_model] or masks)
