"""Annotating and retraining, with a real server and MONAI Label's own client."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import filelock
import numpy as np
import pytest

from benchmarks.label_server import SLICER, Server, wait_for
from levelseg import Segmenter
from levelseg.files import read_json
from levelseg.hashes import file_digest
from levelseg.runs import Run
from tests.helpers import REAL_CT, TINY, needs_real_ct
from tests.serving.helpers import (
    MODEL,
    assert_same_mask,
    epochs_done,
    finished,
    load,
    refused,
    store,
    studies_of,
    truth_of,
)

NAMES = {"label_info": [{"name": "kidney", "idx": 1}, {"name": "tumour", "idx": 2}]}


def annotate_and_train_twice(data, studies, options, first, second):
    """Begins from nothing. Gives the second round's verdict."""
    with Server.of(MODEL, studies, "--recipe", "small", *options) as server:
        client = server.client()
        assert (client.info()["models"], client.info()["labels"]) == ({}, ["kidney", "tumour"])
        with refused(409, "no scan has a label yet"):
            client.train_start(MODEL, {})
        name = client.next_sample("uncertainty", {})["id"]
        with refused(409, "no model yet"):
            client.infer(MODEL, name, {})
        client.save_label(name, str(truth_of(data, name)), params=dict(NAMES))
        client.train_start(MODEL, first)
        assert finished(client, 1800)["result"]["took_over"]
        with refused(409, "label more scans"):
            client.train_start(MODEL, {})

        while sample := client.next_sample("uncertainty", {}):
            mask, told = client.infer(MODEL, sample["id"], dict(SLICER))
            assert told["run"] == "round_1"
            corrected = store(studies.parent / "label.nrrd", load(truth_of(data, sample["id"]))[0], load(mask)[1])
            client.save_label(sample["id"], corrected, params=dict(NAMES))
        client.train_start(MODEL, second)
        verdict = finished(client, 1800)["result"]
        served = studies / "models" / ("round_2" if verdict["dice"] >= verdict["dice_before"] else "round_1")
        mask, told = client.infer(MODEL, name, dict(SLICER))
        assert told["run"] == client.info()["models"][MODEL]["run"] == served.name
        Segmenter.load(served)(studies / f"{name}.nii.gz").save(expected := studies.parent / "expected.nii.gz")
        assert_same_mask(mask, expected)
        assert client.info()["train_stats"][MODEL].keys() >= {"epoch", "total_epochs", "best_metric", "total_time"}
    assert server.process.returncode == 0
    old, new = (Run(studies / "models" / f"round_{number}") for number in (1, 2))
    assert new.record()["init_weights"] == file_digest(old.weights)
    assert name not in verdict["cases"] and verdict["cases"]
    return verdict


def test_the_whole_loop_from_nothing(data, tmp_path):
    studies = studies_of(data, tmp_path / "studies", labelled=[], unlabelled=range(6))
    options = ["--recipe", TINY, "--steps_per_epoch", 30, "--val_interval", 9]
    verdict = annotate_and_train_twice(data, studies, options, {"max_epochs": 1}, {"max_epochs": 6, "loss": "baseline"})
    assert verdict["took_over"] and verdict["dice"] > verdict["dice_before"] + 0.05


@pytest.mark.slow
@needs_real_ct
def test_the_whole_loop_on_real_scans(tmp_path):
    studies = studies_of(REAL_CT / "kits19_3mm", tmp_path / "studies", labelled=[], unlabelled=[0, 1])
    options = ["--steps_per_epoch", 10, "--val_interval", 99]
    verdict = annotate_and_train_twice(REAL_CT / "kits19_3mm", studies, options, {"max_epochs": 3}, {"max_epochs": 12})
    assert verdict["cases"] == ["case_00001"]


def test_clients_are_served_during_training_and_a_kill_loses_nothing(data, run, tmp_path):
    studies = studies_of(data, tmp_path / "studies", labelled=[0, 1, 2, 3], unlabelled=[4])
    segmenter, (truth, affine) = Segmenter.load(run), load(truth_of(data, "case_00004"))
    scans = [studies / f"case_{number:05}.nii.gz" for number in range(4)]
    # At this rate training ruins the model, which must then not take over.
    options = ["--max_epochs", 6, "--steps_per_epoch", 15, "--val_interval", 9, "--learning_rate", 3]

    def check_masks(server, scan):
        client = server.client()
        for upload in ({}, {"file": str(scan)}):
            mask, told = client.infer(MODEL, scan.name.partition(".")[0], dict(SLICER), **upload)
            np.testing.assert_array_equal(load(mask)[0], expected[scan])
            assert told["run"] == run.name

    def keep_saving(client):
        with pytest.raises((OSError, HTTPException)):
            while True:
                (version := truth.copy()).flat[: len(saved) + 1] = 1
                client.save_label("case_00004", store(tmp_path / "version.nii.gz", version, affine))
                saved.append(np.count_nonzero(version))

    expected, saved = {scan: segmenter(scan).array for scan in scans}, []
    with Server.of(run, studies, *options) as server, ThreadPoolExecutor(5) as pool:
        (client := server.client()).train_start(MODEL, {})
        with refused(429, "running already"):
            client.train_start(MODEL, {})
        wait_for(lambda: epochs_done(client) >= 1)
        together = threading.Barrier(4)
        list(pool.map(lambda scan: (together.wait(), check_masks(server, scan)), scans))
        saving = pool.submit(keep_saving, server.client())
        wait_for(lambda: len(saved) >= 3)
        assert client.train_status(check_if_running=True)
        server.process.kill()
        saving.result()
    (unfinished,) = studies.glob(".levelseg/server/training/*/run")
    with filelock.FileLock(unfinished / ".lock", timeout=60):  # The training process has gone too.
        assert not Run(unfinished).is_finished()

    with Server.of(run, studies, *options) as server:
        client = server.client()
        check_masks(server, scans[0])
        assert client.info()["datastore"]["completed"] == 5
        latest = np.count_nonzero(load(client.download_label("case_00004", "final"))[0])
        earlier = [np.count_nonzero(load(file)[0]) for file in studies.glob("labels/history/case_00004/*")]
        assert latest >= saved[-1] and {latest, *earlier} >= set(saved)

        client.train_start(MODEL, {})
        wait_for(lambda: epochs_done(client) >= 1)
        assert client.train_stop()["status"] == "STOPPED" and client.train_stop() is None

    studies = studies.rename(studies.with_name("moved"))
    with Server.of(run, studies, *options) as server:
        (client := server.client()).train_start(MODEL, {})
        task = finished(client)
        assert any("Resuming after step" in line for line in task["details"])
        assert task["result"]["dice"] < task["result"]["dice_before"] and "does not take over" in task["details"][-1]
        assert read_json(studies / "models" / "round_1" / "round.json")["cases"] == ["case_00000"]
        expected[moved := studies / scans[1].name] = expected[scans[1]]
        check_masks(server, moved)
