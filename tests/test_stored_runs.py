"""Run folders from each released format. Every later release must open them; never train them again."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from levelseg.evaluation.dice import dice
from levelseg.runs import Run
from tests.helpers import levelseg, voxels

FORMAT_1 = Path(__file__).parent / "stored" / "format_1"


def test_a_run_of_format_1_segments_as_it_did(tmp_path):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    assert levelseg("segment", run, FORMAT_1 / "scan.nii.gz", tmp_path / "out", "--precision", "float32") == 0
    found, stored = voxels(tmp_path / "out" / "scan_seg.nii.gz"), voxels(FORMAT_1 / "scan_seg.nii.gz")
    assert np.count_nonzero(stored) > 100 and dice(found > 0, stored > 0) > 0.99
    assert [row["step"] for row in Run(run).history()] == [100, 200]


def test_a_run_of_frames_of_format_1_segments_as_it_did(tmp_path):
    stored = FORMAT_1.with_name("format_1_frames")
    assert levelseg("segment", stored / "run", stored / "frame.png", tmp_path / "out", "--precision", "float32") == 0
    found, before = (np.asarray(Image.open(folder / "frame_seg.png")) > 0 for folder in (tmp_path / "out", stored))
    assert before.sum() > 50 and dice(found, before) > 0.99
