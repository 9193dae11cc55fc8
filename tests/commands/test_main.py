import subprocess
import sys

import numpy as np
import pytest

from levelseg import Segmenter
from levelseg.config.bundles import read_config
from tests.helpers import TINY, levelseg, only_error, train, voxels


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max_epoch", 3], "unknown option: max_epoch; did you mean max_epochs?"),
        (["--patch#zoom_prop", 1], "unknown key under patch: zoom_prop; did you mean zoom_prob?"),
        (["--train#datset#seed", 1], "did you mean dataset?"),
        (["--train#handler", "[]"], "did you mean handlers?"),
        (["--recipe", "smal"], "did you mean small?"),
        (["--recipie", "small"], "did you mean --recipe?"),
        (["--loss", "gac"], "loss must be one of baseline, lsf_gac"),
        (["--fold", 5], "fold must be 0 to 4, all or"),
        (["--max_epochs", 0], "max_epochs must be a whole number of at least 1"),
        (["--batch_size", "two"], "batch_size must be a number"),
        (["--mixed_precision", "never"], "must be true or false"),
        (["--patch_size", "[8, 8]"], "three whole numbers"),
        (["--patch_size", "[22, 22, 22]"], "does not take a patch of 22×22×22"),
        (["--window_size", "[10, 10, 10]"], "multiple of size_multiple, 4×4×4, but it is 10×10×10"),
        (["--window_hu", "[300, -79]"], "window_hu must be [low, high]"),
        (["--patch#zoom_prob", 5], "must be a probability"),
        (["--early_stopping#monitor", "dice"], "must be a column"),
        (["--time_budget", 10], "with its unit"),
        (["--network_def#_target_", "DinUNet"], "cannot find DinUNet"),
        (["--labels", "{background: 0, kidney: 2}"], "labels must number"),
        (["--seed"], "--seed needs a value"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(data, tmp_path, capsys, options, message):
    assert train(data, tmp_path / "run", *options) == 2
    assert message in only_error(capsys)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["trian"], "did you mean train?"),
        (["train", "kidney", "a", "b"], "did you mean kidney_ct?"),
        (["train", "kidney_ct", "absent", "b", "--recipe", "small"], "absent: no such file or folder"),
        (["segment", "absent", "a", "b"], "absent: is not a run folder"),
        (["evaluate", "a", "b", "c", "--bundel", "x"], "did you mean --bundle?"),
        (["compare", "a", "b"], "--output"),
    ],
)
def test_other_wrong_calls(words, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert levelseg(*words) == 2
    assert message in only_error(capsys)


def test_a_misspelt_key_in_an_overlay_is_refused(data, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text("learning_rat: 0.1\n")
    assert train(data, tmp_path / "run", "--recipe", tmp_path / "mine.yaml") == 2
    assert "unknown config key: learning_rat; did you mean learning_rate?" in only_error(capsys)


def test_values_are_read_as_meant_and_paths_stay_text(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "@a,b#1").symlink_to(data)
    options = ["--learning_rate=1e-3", "--mixed-precision", "false", "--cache_dir", "2024_01", "--max_epochs", 1]
    assert train("@a,b#1", "1e5", *options) == 0
    stored = read_config(tmp_path / "1e5" / "configs" / "train.yaml")
    assert (stored["learning_rate"], stored["mixed_precision"]) == (0.001, False)
    assert (tmp_path / "2024_01").is_dir()


def test_a_users_own_loss_and_network_are_an_overlay(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_loss.py").write_text("from monai.losses import TverskyLoss as Mine\n")
    (tmp_path / "mine.yaml").write_text(
        "losses#mine: {_target_: own_loss.Mine, softmax: true, to_onehot_y: true}\n"
        "network_def: {_target_: SegResNet, out_channels: 3, blocks_down: [1, 1], blocks_up: [1]}\n"
        "deep_supervision: 0\n"
    )
    assert train(data, "run", "--recipe", "mine.yaml", "--loss", "mine") == 0
    assert read_config(tmp_path / "run" / "configs" / "inference.yaml")["network_def"]["_target_"] == "SegResNet"


def test_init_copies_a_bundle_whose_edits_take_effect(data, tmp_path, capsys):
    assert levelseg("init", "kidney_ct", tmp_path / "mine") == 0
    config = tmp_path / "mine" / "configs" / "train.yaml"
    config.write_text(config.read_text().replace("mean_hu: 101", "mean_hu: 90"))
    assert levelseg("init", "kidney_ct", tmp_path / "mine") == 2
    assert levelseg("train", tmp_path / "mine", data, tmp_path / "run", "--recipe", "small", "--recipe", TINY) == 0
    assert read_config(tmp_path / "run" / "configs" / "inference.yaml")["mean_hu"] == 90


@pytest.mark.parametrize("words", [["--help"], ["train", "kidney_ct", "a", "b", "--max_epoch", "1"]])
def test_help_and_wrong_calls_do_not_import_torch(words):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "levelseg", *words], capture_output=True, text=True
    )
    assert "levelseg.commands.main" in result.stderr
    assert "torch" not in result.stderr


def test_a_process_that_only_segments_leaves_out_what_it_does_not_use(run, data, tmp_path):
    scan = data / "case_00000" / "imaging.nii.gz"
    command = [sys.executable, "-X", "importtime", "-m", "levelseg", "segment", run, scan, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "torch" in imported and not imported & {"sympy", "scipy.stats", "matplotlib.figure", "torch._dynamo"}
    np.testing.assert_array_equal(voxels(tmp_path / "imaging_seg.nii.gz"), Segmenter.load(run)(scan))
