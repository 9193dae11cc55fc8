"""The final score of a run."""

import shutil
from collections.abc import Sequence

import torch

from levelseg.data import Case
from levelseg.evaluation.scores import as_swept, score_case, write_scores
from levelseg.hashes import file_digest
from levelseg.imaging import read_labels
from levelseg.inference import Segmenter
from levelseg.inference.outputs import origin_of, write_with_receipt
from levelseg.runs import Run
from levelseg.terminal import Progress


def score_run(run: Run, cases: Sequence[Case], device: torch.device, chosen_on_cases: bool) -> None:
    """Segment from the saved folder, as a user would, and score on each scan's own grid.

    Cases that were located are also swept, and each score of the sweep gets a column.
    """
    segmenter = Segmenter.load(run.root, device=str(device))
    sweeper = Segmenter.load(run.root, device=str(device), mode="sweep") if run.record().get("localiser") else None
    shutil.rmtree(run.validation, ignore_errors=True)
    rows, model = [], file_digest(run.weights)
    with Progress("Scoring", len(cases), "case") as progress:
        for case in cases:
            mask = segmenter(case.image)
            output = run.validation_mask(case.name, mask.label_scheme.mask_suffix)
            write_with_receipt(output, mask.encode(output.name), mask, origin_of(mask.source, model))
            truth = read_labels(case.label, segmenter.label_scheme, on=mask.source)
            row = score_case(
                case.name, mask.array, truth, mask.label_scheme, mask.is_training_case, False, mask.frame_probability
            )
            if sweeper:
                swept = sweeper(case.image).array if mask.mode == "located" else None
                row |= as_swept(row if swept is None else score_case(case.name, swept, truth, mask.label_scheme, False))
            rows.append(row)
            progress.advance()
    write_scores(rows, run.validation, chosen_on_cases)
