"""Two gloo processes under torchrun."""

import re
import signal
import subprocess
import sys

import pytest
import torch

from levelseg.csv_files import read_csv
from levelseg.files import read_json
from levelseg.runs import Run
from levelseg.training import Step
from tests.helpers import TINY, assert_same_training, levelseg, only_error, signal_at, train

SPY = """
import os, signal, torch
from pathlib import Path
from ignite.engine import Events
from levelseg.training import Step, Validator

rank, folder = os.environ["RANK"], Path(os.environ["SPY"])
call, score = Step.__call__, Validator._score

def step(self, batch, *rest):
    terms = call(self, batch, *rest)
    with open(folder / f"steps_{rank}", "a") as log:
        print(batch["image"].double().sum().item(), file=log)
    if rank == "1" and len((folder / "steps_1").read_text().split()) == int(os.environ["STOP"]):
        signal.raise_signal(signal.SIGTERM)
    torch.save([weight.detach() for weight in self.network.parameters()], folder / f"weights_{rank}")
    return terms

def scoring(self, network, cases, device):
    with open(folder / f"scored_{rank}", "a") as log:
        print(*(case.case.name for case in cases), file=log)
    return score(self, network, cases, device)

class Ending:
    def attach(self, trainer):
        trainer.add_event_handler(Events.EPOCH_COMPLETED, lambda: trainer.terminate())

Step.__call__, Validator._score = step, scoring
from levelseg.commands.main import main
raise SystemExit(main())
"""
LAUNCHER = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
OPTIONS = ["--batch_size", 2, "--loss", "baseline"]
EVERYTHING = ["--compile", "true", "--varied_shape_prob", 0.5, "--localiser_steps", 20]


def torchrun(data, folder, monkeypatch, *options, stop=0):
    folder.mkdir(exist_ok=True)
    (folder / "spy.py").write_text(SPY)
    monkeypatch.setenv("SPY", str(folder))
    monkeypatch.setenv("STOP", str(stop))
    words = ["train", "kidney_ct", data, folder / "run", "--recipe", "small", "--recipe", TINY, *OPTIONS, *options]
    command = [*LAUNCHER, "--nproc_per_node", 2, folder / "spy.py", *words]
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300)


def lines(path):
    return path.read_text().split()


def test_two_processes_keep_equal_weights_score_each_case_once_and_resume(data, tmp_path, monkeypatch):
    whole, stopped, overlay = tmp_path / "whole", tmp_path / "stopped", ["--recipe", "multi_gpu_train"]
    result = torchrun(data, whole, monkeypatch, *overlay)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Epoch 2/2") == 1
    torch.testing.assert_close(*(torch.load(whole / f"weights_{rank}") for rank in (0, 1)), rtol=0, atol=0)
    assert len({*lines(whole / "steps_0"), *lines(whole / "steps_1")}) == 12
    assert [lines(whole / f"scored_{rank}") for rank in (0, 1)] == [["case_00000"] * 2, ["case_00005"] * 2]
    assert len(read_csv(whole / "run" / "validation" / "cases.csv")) == 2

    assert torchrun(data, stopped, monkeypatch, *overlay, stop=4).returncode != 0
    assert torch.load(Run(stopped / "run").checkpoint)["steps_done"] == 4
    assert torchrun(data, stopped, monkeypatch, *overlay).returncode == 0
    assert_same_training(stopped / "run", whole / "run")


def test_a_handler_that_ends_the_leader_ends_all(data, tmp_path, monkeypatch):
    handler = ["--train#handlers", "[{_target_: __main__.Ending}]"]
    result = torchrun(data, tmp_path, monkeypatch, "--recipe", "multi_gpu_train", *handler)
    assert result.returncode == 0, result.stderr
    assert [len(lines(tmp_path / f"steps_{rank}")) for rank in (0, 1)] == [3, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "add the overlay multi_gpu_train"), (["--recipe", "multi_gpu_train"], "multiple of the 2 processes")],
)
def test_a_launch_that_cannot_work_is_refused(data, tmp_path, monkeypatch, capsys, options, message):
    for name, value in {"WORLD_SIZE": 2, "RANK": 0, "LOCAL_RANK": 0, "TORCHELASTIC_RUN_ID": 1}.items():
        monkeypatch.setenv(name, str(value))
    assert train(data, tmp_path / "run", *options) == 2
    assert message in only_error(capsys)


def test_the_overlay_needs_torchrun(data, tmp_path, capsys):
    assert train(data, tmp_path / "run", "--recipe", "multi_gpu_train") == 2
    assert "started by torchrun" in only_error(capsys)


def test_one_command_cross_validates_and_resumes(data, tmp_path, monkeypatch, capsys):
    root, score = tmp_path / "study", Run.is_finished
    with monkeypatch.context() as patch:
        patch.setattr(
            Run, "is_finished", lambda run: signal.raise_signal(2) if run.root.name == "fold_2" else score(run)
        )
        assert train(data, root, "--fold", "each") == 130
    capsys.readouterr()
    assert train(data, root, "--fold", "each", "--seed", 1) == 2
    assert "seed was 777 and is now 1" in only_error(capsys)
    assert train(data, root, "--fold", "each") == 0
    assert capsys.readouterr().out.count("Already finished") == 2
    rows, summary = read_csv(root / "cases.csv"), read_json(root / "summary.json")
    assert [(row["case"][-1], row["fold"]) for row in rows] == list(zip("012345", "012340", strict=True))
    assert summary["mean"]["dice_mean"] == pytest.approx(sum(float(row["dice_mean"]) for row in rows) / 6, abs=1e-6)
    assert summary["training_cases"] == 0 and len(list((tmp_path / "levelseg_cache").iterdir())) == 6


def test_cross_validation_refuses_an_empty_fold_before_any_work(data, tmp_path, capsys):
    assert levelseg("train", "kidney_ct", data, tmp_path / "study", "--fold", "each", "--fold_rule#folds", 7) == 2
    assert "fold 6 holds no case" in only_error(capsys)
    assert not list(tmp_path.iterdir())


@pytest.mark.gpu
@pytest.mark.parametrize("options", [[], ["--norm", "instance", "--num_workers", 0], ["--compile", "true"], EVERYTHING])
def test_a_gpu_learns_and_its_run_segments_on_a_cpu(data, tmp_path, options, capsys):
    length = ["--max_epochs", 4, "--steps_per_epoch", 100]
    assert train(data, tmp_path / "run", "--device", "cuda", *length, *options) == 0
    assert "without torch.compile" not in capsys.readouterr().out
    assert read_json(tmp_path / "run" / "validation" / "summary.json")["mean"]["dice_kidney_and_tumour"] > 0.6
    assert levelseg("segment", tmp_path / "run", data, tmp_path / "out", "--device", "cpu") == 0


@pytest.mark.gpu
@pytest.mark.parametrize("devices", [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_goes_on_on_another_device(data, tmp_path, monkeypatch, devices):
    with monkeypatch.context() as patch:
        signal_at(patch, Step, "_coarse_loss", 4)
        assert train(data, tmp_path / "run", "--device", devices[0]) == 143
    assert train(data, tmp_path / "run", "--device", devices[1]) == 0
    assert [row["step"] for row in Run(tmp_path / "run").history()] == [3, 6]


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there are not two GPUs")
def test_two_gpus_keep_equal_weights(data, tmp_path, monkeypatch):
    result = torchrun(data, tmp_path, monkeypatch, "--recipe", "multi_gpu_train", "--device", "cuda", *EVERYTHING)
    assert result.returncode == 0, result.stderr
    torch.testing.assert_close(*(torch.load(tmp_path / f"weights_{rank}", "cpu") for rank in (0, 1)), rtol=0, atol=0)


LEAVING = """
import atexit
from pathlib import Path

def count():
    threads = len(set(Path("/proc/self/task").iterdir()) - before)
    print(f"<{threads}>", end="")

atexit.register(count)
from levelseg.training.processes import Processes
before, processes = set(Path("/proc/self/task").iterdir()), Processes(True, "cpu")
with processes.together():
    processes.greatest(1)
    count()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_thread_of_the_group_outlives_python(tmp_path):
    (script := tmp_path / "leaving.py").write_text(LEAVING)
    result = subprocess.run([*LAUNCHER, "--nproc_per_node", "2", script], capture_output=True, text=True, timeout=120)
    counts = re.findall(r"<(\d+)>", result.stdout)
    assert sorted(number != "0" for number in counts) == [False, False, True, True], result.stderr
