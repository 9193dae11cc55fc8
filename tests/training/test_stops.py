"""However a run is stopped, the same command ends it as if it had been left alone."""

import errno
import multiprocessing
import os
import random
import shutil
import signal
import time

import pytest
import torch

from levelseg.networks import winograd
from levelseg.runs import Run
from levelseg.training import Step, Validator
from tests.helpers import assert_same_training, only_error, signal_at, train, weights

# Dropout, a localiser, a last epoch that is short, and epochs without validation.
OPTIONS = ["--max_steps", 23, "--steps_per_epoch", 4, "--val_interval", 2, "--localiser_steps", 2]
OPTIONS += ["--network_def#dropout", 0.1, "--noise#prob", 0.8]


@pytest.fixture(scope="module")
def left_alone(data, tmp_path_factory):
    root = tmp_path_factory.mktemp("alone") / "run"
    assert train(data, root, *OPTIONS) == 0
    return root


@pytest.mark.parametrize(
    ("owner", "method", "call", "number", "saved"),
    [
        (Step, "_coarse_loss", 6, signal.SIGTERM, (6, 1)),
        (Step, "_coarse_loss", 4, signal.SIGINT, (4, 0)),
        (Step, "_coarse_loss", 20, signal.SIGTERM, (20, 4)),
        (Step, "_coarse_loss", 21, signal.SIGTERM, (21, 5)),
        (Validator, "_score", 2, signal.SIGTERM, (8, 1)),
        (Validator, "_score", 5, signal.SIGTERM, (23, 5)),
    ],
    ids=["in an epoch", "at its end", "before the last", "in the last", "validating", "in the last validation"],
)
def test_a_signal_saves_first(data, left_alone, tmp_path, monkeypatch, capsys, owner, method, call, number, saved):
    with monkeypatch.context() as patch:
        signal_at(patch, owner, method, call, number)
        assert train(data, tmp_path / "run", *OPTIONS) == 128 + number
    assert "the same command goes on" in only_error(capsys)
    checkpoint = torch.load(Run(tmp_path / "run").checkpoint)
    assert (checkpoint["steps_done"], len(checkpoint["history"])) == saved
    assert train(data, tmp_path / "run", *OPTIONS) == 0
    assert_same_training(tmp_path / "run", left_alone)


def test_winograds_threads_resume_exactly_too(data, tmp_path, monkeypatch):
    monkeypatch.setattr("levelseg.devices._cpu_has_bfloat16", lambda: False)
    options = ["--filters", "[24, 24, 24]", "--max_epochs", 1, "--batch_size", 1]
    with monkeypatch.context() as patch:
        signal_at(patch, winograd, "share_among_cores", 9)
        assert train(data, tmp_path / "run", *options) == 143
    assert train(data, tmp_path / "run", *options, "--num_workers", 2) == train(data, tmp_path / "alone", *options) == 0
    assert_same_training(tmp_path / "run", tmp_path / "alone")


def test_the_run_that_it_began_from_may_move_but_not_change(data, left_alone, tmp_path, monkeypatch, capsys):
    first, moved, other = (shutil.copytree(left_alone, tmp_path / name) for name in ("first", "moved", "other"))
    torch.save({name: 2 * weight for name, weight in weights(other).items()}, Run(other).weights)
    with monkeypatch.context() as patch:
        signal_at(patch, Step, "_coarse_loss", 2)
        assert train(data, tmp_path / "run", "--init", first) == 143
    shutil.rmtree(first)
    capsys.readouterr()
    assert train(data, tmp_path / "run", "--init", other) == 2
    assert "cannot resume, as init was" in only_error(capsys)
    assert train(data, tmp_path / "run", "--init", moved) == 0


def test_a_disk_that_keeps_filling_loses_nothing(data, left_alone, tmp_path, monkeypatch, capsys):
    """Each attempt may write one more file than the last."""
    fsync, failures = os.fsync, 0

    def filling(descriptor):
        if not next(room, None):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    while not Run(tmp_path / "run").is_finished():
        room = iter([True] * failures)
        if train(data, tmp_path / "run", *OPTIONS, "--cache_dir", left_alone.with_name("levelseg_cache")):
            assert "No space left on device" in only_error(capsys)
            failures += 1
    assert failures > 8 and not list(tmp_path.rglob(".partial-*"))
    assert_same_training(tmp_path / "run", left_alone)


def start(*arguments):
    """From a server that has imported everything, so that the kills fall in training and not in imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["levelseg.training", "levelseg.transforms", "torch._dynamo", "tests.helpers"])
    (process := context.Process(target=train, args=arguments)).start()
    return process


@pytest.mark.parametrize("workers", [pytest.param(0, marks=pytest.mark.slow), 2])
def test_twenty_kills_at_random_moments_change_nothing(data, tmp_path, workers):
    options = [*OPTIONS[2:], "--max_steps", 249, "--steps_per_epoch", 7, "--val_interval", 5]
    assert train(data, tmp_path / "alone", *options) == 0
    run, moments, kills, reached = Run(tmp_path / "run"), random.Random(workers), 0, set()
    while not run.is_finished():
        saved = run.checkpoint.exists() and run.checkpoint.stat().st_mtime_ns
        process = start(data, run.root, *options, "--num_workers", workers)
        if kills < 20:
            # The first kills fall before any checkpoint, and the others soon after a new one.
            while process.is_alive() and not (run.root.exists() if kills < 3 else is_newer(run.checkpoint, saved)):
                time.sleep(0.002)
            time.sleep(moments.uniform(0, 0.15))
            process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        kills += process.exitcode == -signal.SIGKILL
        reached.add(run.checkpoint.exists() and torch.load(run.checkpoint)["steps_done"])
    assert kills == 20 and len(reached) > 10
    assert_same_training(run.root, tmp_path / "alone")


def is_newer(file, time_ns):
    return file.exists() and file.stat().st_mtime_ns != time_ns
