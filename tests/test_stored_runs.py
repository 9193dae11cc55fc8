"""Run folders from each released format. Every later release must open them; never train them again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from levelseg.csv_files import read_csv
from levelseg.evaluation.arms import ScoredRun
from levelseg.evaluation.dice import dice
from levelseg.runs import Run
from tests.helpers import levelseg, voxels, weights

FORMAT_1 = Path(__file__).parent / "stored" / "format_1"


def test_a_run_of_format_1_segments_as_it_did_and_its_scores_open(tmp_path):
    run, scan = shutil.copytree(FORMAT_1 / "run", tmp_path / "run"), FORMAT_1 / "phantoms" / "case_00000"
    assert levelseg("segment", run, scan, tmp_path / "out", "--precision", "float32") == 0
    found, stored = voxels(tmp_path / "out" / "imaging_seg.nii.gz"), voxels(FORMAT_1 / "case_00000_seg.nii.gz")
    assert np.count_nonzero(stored) > 100 and dice(found > 0, stored > 0) > 0.99
    assert read_csv(tmp_path / "out" / "results.csv")[0]["mode"] == "located"
    assert ScoredRun(run).scores["case_00000"]["dice_kidney_and_tumour"] == pytest.approx(0.793, abs=0.001)


def test_a_stopped_run_of_format_1_ends_as_it_would_have(tmp_path):
    run = shutil.copytree(FORMAT_1 / "stopped", tmp_path / "run")
    assert levelseg("train", run, FORMAT_1 / "phantoms", run) == 0
    ours, stored = Run(run).history(), Run(FORMAT_1 / "run").history()
    assert ours[:-1] == stored[:-1] and ours[-1]["train_loss"] == pytest.approx(stored[-1]["train_loss"], abs=0.01)
    torch.testing.assert_close(weights(run), weights(FORMAT_1 / "run"), atol=0.005, rtol=0)


def test_a_run_of_frames_of_format_1_segments_as_it_did(tmp_path):
    stored = FORMAT_1.with_name("format_1_frames")
    assert levelseg("segment", stored / "run", stored / "frame.png", tmp_path / "out", "--precision", "float32") == 0
    found, before = (np.asarray(Image.open(folder / "frame_seg.png")) > 0 for folder in (tmp_path / "out", stored))
    assert before.sum() > 50 and dice(found, before) > 0.99
