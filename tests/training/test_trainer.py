import itertools
import shutil
from dataclasses import replace
from unittest.mock import Mock

import filelock
import numpy as np
import pytest
import torch
from matplotlib.image import imread
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from levelseg import Segmenter
from levelseg.config.bundles import read_config
from levelseg.csv_files import read_csv
from levelseg.files import read_json
from levelseg.runs import Run
from levelseg.training import Step, Validator
from levelseg.training.budget import Deadline
from tests.helpers import assert_same_training, levelseg, only_error, train, voxels, weights


@pytest.fixture
def stopped(data, tmp_path, monkeypatch, capsys):
    """`short_run`, stopped by Ctrl-C in its second epoch."""
    set_progress = Step.set_progress

    def interrupt(self, steps_done, schedule):
        if steps_done == 4:
            raise KeyboardInterrupt
        set_progress(self, steps_done, schedule)

    with monkeypatch.context() as patch:
        patch.setattr(Step, "set_progress", interrupt)
        assert train(data, tmp_path / "run", "--loss", "baseline") == 130
    capsys.readouterr()
    return tmp_path / "run"


def test_it_learns_and_scores_only_held_out_cases(run):
    summary = read_json(run / "validation" / "summary.json")
    assert summary["mean"]["dice_kidney_and_tumour"] > 0.6
    assert (summary["training_cases"], summary["weights_chosen_on_these_cases"]) == (0, False)
    assert [row["case"] for row in read_csv(run / "validation" / "cases.csv")] == ["case_00000", "case_00005"]


def test_batch_norm_is_frozen_for_the_last_quarter(run):
    assert weights(run)["bottleneck.norm1.num_batches_tracked"] == 301


def test_history_curves_and_tensorboard_agree(run):
    history = Run(run).history()
    last = history[-1]
    assert [("val_loss" in row, row["step"]) for row in history] == [
        (False, 100),
        (True, 200),
        (False, 300),
        (True, 400),
    ]
    terms = ["cross_entropy", "dice", "lsf", "gac"]
    assert last["val_loss"] == pytest.approx(sum(last[f"val_term_{term}"] for term in terms), rel=1e-4)
    assert last["train_loss"] == pytest.approx(
        sum(last[f"train_term_{t}"] for t in [*terms, "deep_supervision"]), rel=1e-4
    )
    assert last["val_dice_mean"] == pytest.approx((last["val_dice_kidney"] + last["val_dice_tumour"]) / 2, rel=1e-4)
    assert last["val_dice_background"] > 0.99
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("val/dice_kidney")
    assert [event.value for event in logged] == pytest.approx(
        [row["val_dice_kidney"] for row in history[1::2]], rel=1e-4
    )
    assert imread(run / "curves.png").std() > 0


def test_a_moved_run_segments_alike(run, data, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved #1")
    mask = Segmenter.load(moved)(data / "case_00000" / "imaging.nii.gz")
    np.testing.assert_array_equal(mask, voxels(run / "validation" / "case_00000_seg.nii.gz"))


def test_a_finished_run_or_a_strangers_folder_is_never_overwritten(short_run, data, capsys):
    before = (short_run / "models" / "model.pt").stat().st_mtime_ns
    assert train(data, short_run) == 2
    assert "holds a finished run" in only_error(capsys)
    assert (short_run / "models" / "model.pt").stat().st_mtime_ns == before
    assert train(data, data) == 2
    assert "is not a run" in only_error(capsys)


def test_a_stopped_run_resumes_exactly_even_with_workers(stopped, short_run, data):
    assert len(Run(stopped).history()) == 1
    assert train(data, stopped, "--loss", "baseline", "--num_workers", 1) == 0
    assert_same_training(stopped, short_run)


def test_resuming_refuses_another_recipe_other_data_or_a_second_process(stopped, data, tmp_path, capsys):
    assert train(data, stopped, "--loss", "baseline", "--patch#zoom_prob", 0.123) == 2
    assert "patch#zoom_prob was 0.8 and is now 0.123" in only_error(capsys)
    fewer = shutil.copytree(data, tmp_path / "fewer", ignore=shutil.ignore_patterns("case_00002"))
    assert train(fewer, stopped, "--loss", "baseline") == 2
    assert "removed or changed: case_00002" in only_error(capsys)
    with filelock.FileLock(stopped / ".lock"):
        assert train(data, stopped, "--loss", "baseline") == 2
    assert "another process" in only_error(capsys)


def test_a_budget_becomes_steps_that_repeat_the_run(data, tmp_path):
    assert train(data, tmp_path / "timed", "--time_budget", "60s", "--max_steps", 12) == 0
    stored = read_config(tmp_path / "timed" / "configs" / "train.yaml")
    assert (stored["time_budget"], stored["max_steps"]) == (None, Run(tmp_path / "timed").history()[-1]["step"])
    assert levelseg("train", tmp_path / "timed", data, tmp_path / "again") == 0
    assert_same_training(tmp_path / "timed", tmp_path / "again")
    (tmp_path / "longer.yaml").write_text("max_epochs: 5")
    for name, options in {"a": ["--max_epochs", 5], "b": ["--recipe", tmp_path / "longer.yaml"]}.items():
        assert levelseg("train", tmp_path / "timed", data, tmp_path / name, *options) == 0
        assert Run(tmp_path / name).history()[-1]["step"] == 15


def test_a_full_gpu_costs_validation_nothing_and_ends_a_step_with_one_line(
    short_run, data, tmp_path, monkeypatch, capsys
):
    measure, is_full = Validator._measure, itertools.cycle([True, False])

    def cramped(*arguments):
        if next(is_full):
            raise torch.OutOfMemoryError
        return measure(*arguments)

    monkeypatch.setattr(Validator, "_measure", cramped)
    assert train(data, tmp_path / "a", "--loss", "baseline") == 0
    assert_same_training(tmp_path / "a", short_run)
    monkeypatch.setattr(Step, "_descend", Mock(side_effect=torch.OutOfMemoryError))
    assert train(data, tmp_path / "b") == 1
    assert "lower --batch_size" in only_error(capsys)


def test_a_late_run_ends_validated_and_stores_the_steps_that_it_took(short_run, data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Deadline, "revise", lambda _, schedule, steps_done: replace(schedule, steps=4))
    assert train(data, tmp_path / "late", "--time_budget", "30s", "--max_steps", 12, "--val_interval", 9) == 0
    assert [(row["step"], "val_loss" in row) for row in Run(tmp_path / "late").history()] == [(3, False), (4, True)]
    assert read_config(tmp_path / "late" / "configs" / "train.yaml")["max_steps"] == 4
    assert levelseg("compare", short_run, tmp_path / "late", "--output", tmp_path / "out") == 0
    assert "A run of late was cut short" in capsys.readouterr().out


def test_init_starts_from_the_weights_and_inherits_the_cases(run, data, tmp_path, capsys):
    assert train(data, tmp_path / "tuned", "--init", run, "--fold", 1, "--learning_rate", "1e-9") == 0
    before, after = (list(Segmenter.load(folder).network.parameters()) for folder in (run, tmp_path / "tuned"))
    torch.testing.assert_close(after, before, atol=1e-6, rtol=0)
    assert read_json(tmp_path / "tuned" / "validation" / "summary.json")["training_cases"] == 1
    assert "Not a held-out score" in capsys.readouterr().out
    assert train(data, tmp_path / "wider", "--init", run, "--filters", "[16, 16, 16]") == 1
    assert "does not fit the network" in only_error(capsys)
    assert not (tmp_path / "wider").exists()


def test_early_stopping_keeps_the_best_weights_and_marks_the_score(data, tmp_path):
    """Here the best epoch is the one with the highest rate, which is the first."""
    rule = ["--early_stopping#monitor", "learning_rate", "--early_stopping#mode", "max", "--early_stopping#patience", 2]
    flat = ["--lr_decay#per_epoch", "true", "--gac_ramp", "null"]
    assert train(data, tmp_path / "a", "--max_epochs", 9, *rule, "--early_stopping#keep", "best", *flat) == 0
    assert (len(Run(tmp_path / "a").history()), Run(tmp_path / "a").record()["kept_epoch"]) == (3, 1)
    assert train(data, tmp_path / "b", "--max_epochs", 1, *flat, "--early_stopping#monitor", "val_loss") == 0
    torch.testing.assert_close(weights(tmp_path / "a"), weights(tmp_path / "b"), rtol=0, atol=0)
    assert read_json(tmp_path / "b" / "validation" / "summary.json")["weights_chosen_on_these_cases"]


def test_a_loss_that_is_not_finite_stops_the_run(data, tmp_path, capsys):
    assert train(data, tmp_path / "run", "--lsf_weight", ".nan") == 1
    assert "not finite in epoch 1" in only_error(capsys)
    assert not (tmp_path / "run" / "models").exists()


def test_a_bad_case_is_named_before_the_folder_is_made(data, tmp_path, capsys):
    broken = shutil.copytree(data, tmp_path / "data")
    (broken / "case_00003" / "imaging.nii.gz").write_text("not a scan")
    assert train(broken, tmp_path / "run") == 1
    assert "case_00003/imaging.nii.gz: cannot be read" in only_error(capsys)
    assert not (tmp_path / "run").exists()
