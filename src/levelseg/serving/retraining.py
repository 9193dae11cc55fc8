"""One round of training, in a process of its own."""

import shutil
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any

import yaml

from levelseg.data import Case
from levelseg.errors import LevelsegError, explain, one_line
from levelseg.files import write_json, write_text
from levelseg.hashes import digest, file_digest
from levelseg.imaging.frames import stored_file
from levelseg.runs import Run
from levelseg.serving.frozen_cases import freeze_cases
from levelseg.serving.holding_out import choose_fold, unseen_in
from levelseg.serving.recipe import Recipe
from levelseg.serving.refusals import Refusal
from levelseg.serving.rounds import Rounds
from levelseg.serving.studies import Studies
from levelseg.serving.turns import Turns
from levelseg.serving.worker import run_worker
from levelseg.terminal import count, format_duration, say
from levelseg.training.schedule import Schedule

DETAIL_LINES = 20


class StoppedError(Exception):
    pass


class Retraining:
    """A round that was stopped or killed goes on when it is next asked for, if no label or setting has changed."""

    def __init__(
        self, studies: Studies, recipe: Recipe, rounds: Rounds, turns: Turns, when_done: Callable[[], None]
    ) -> None:
        self._studies, self._recipe, self._rounds, self._turns = studies, recipe, rounds, turns
        self._when_done, self._work = when_done, studies.private / "training"
        self._task: dict[str, Any] = {}
        self._folder: Path | None = None
        self._thread: threading.Thread | None = None
        self._starting, self._stopping = threading.Lock(), threading.Event()

    @property
    def is_running(self) -> bool:
        return self._task.get("status") == "RUNNING"

    def start(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        with self._starting:
            if self.is_running:
                raise Refusal("training is running already", HTTPStatus.TOO_MANY_REQUESTS)
            if not (folds := dict(self._recipe.value("fold_rule").assign(freeze_cases(self._studies)))):
                raise Refusal("no scan has a label yet", HTTPStatus.CONFLICT)
            fold = choose_fold(folds, self._rounds.folds_so_far(), self._rounds.served, self._studies.scheme)
            config = {**overrides, "fold": fold}
            self._stopping.clear()
            self._folder, self._started = None, time.monotonic()
            self._task = {"id": str(uuid.uuid4()), "status": "RUNNING", "start_ts": _now(), "notes": ["Started"]}
            self._thread = threading.Thread(target=self._run, args=(folds, config), name="training")
            self._thread.start()
            return self.status()

    def stop(self) -> dict[str, Any] | None:
        with self._starting:
            if not (self.is_running and self._thread):
                return None
            self._stopping.set()
            self._thread.join()
            return self.status()

    def status(self) -> dict[str, Any]:
        """As MONAI Label gives a task."""
        if not self._task:
            raise Refusal("no training has been started", HTTPStatus.NOT_FOUND)
        task = dict(self._task)
        first, *last = task.pop("notes")
        return task | {"details": [first, *self._log(), *last][-DETAIL_LINES:]}

    def stats(self) -> dict[str, Any]:
        """What Slicer's bars show. It takes `total_time` for the sign that training has ended."""
        if self.is_running:
            return _progress(Run(self._folder / "run")) if self._folder else _progress(None)
        if not (accepted := self._rounds.last_accepted()):
            return {}
        run, verdict = accepted
        return _progress(run) | {"best_metric": verdict["dice"] or 0, "total_time": self._task.get("took", "unknown")}

    def _run(self, folds: Mapping[Case, int], config: Mapping[str, Any]) -> None:
        ending: dict[str, Any]
        try:
            with self._turns.urgent():
                verdict = self._round(folds, config)
            ending, note = {"status": "DONE", "result": verdict}, _sentence(verdict)
        except StoppedError:
            ending, note = {"status": "STOPPED"}, "Stopped; training goes on from here if nothing changes"
        except Exception as error:  # Whatever it is, the client must learn of it.
            ending, note = {"status": "ERROR"}, f"Training failed: {one_line(explain(error) or error)}"
        say(note)
        took = format_duration(time.monotonic() - self._started)
        self._task = self._task | ending | {"end_ts": _now(), "took": took, "notes": [*self._task["notes"], note]}
        self._when_done()

    def _round(self, folds: Mapping[Case, int], config: Mapping[str, Any]) -> dict[str, Any]:
        served = self._rounds.served
        rows = [
            {"case": case.name, "image": str(case.image), "label": str(case.label), "group": case.group, "fold": number}
            for case, number in folds.items()
        ]
        stamps = [[stored_file(file).stat().st_mtime_ns for file in (case.image, case.label)] for case in folds]
        recipes = [file_digest(file) for file in self._recipe.files]
        unplaced = [row | {"image": None, "label": Path(str(row["label"])).name} for row in rows]  # STUDIES may move.
        start = served and file_digest(served.weights)
        self._folder = folder = self._work / digest([unplaced, stamps, config, recipes, start])[:16]
        for abandoned in set(self._work.glob("*")) - {folder}:
            shutil.rmtree(abandoned, ignore_errors=True)
        write_json(folder / "cases.json", rows)
        write_text(folder / "round.yaml", yaml.safe_dump(config, sort_keys=False))
        if not Run(folder / "run").is_finished():
            self._train(folder, served)
        return self._rounds.judge(Run(folder / "run"), list(unseen_in(config["fold"], folds, served)), self._check)

    def _train(self, folder: Path, served: Run | None) -> None:
        overlays = [word for file in (*self._recipe.files[1:], folder / "round.yaml") for word in ("--recipe", file)]
        words = ["train", self._recipe.bundle, folder / "cases.json", folder / "run", *overlays]
        words += ["--cache_dir", self._studies.private / "cache", "--init", served.root if served else "null"]
        status = run_worker(words, folder / "log.txt", self._stopping)
        self._check()
        if status:
            last = self._log()[-1] if status > 0 else f"it was ended by signal {-status}"
            raise LevelsegError(last.removeprefix("levelseg: "))

    def _check(self) -> None:
        if self._stopping.is_set():
            raise StoppedError

    def _log(self) -> list[str]:
        log = self._folder and self._folder / "log.txt"
        return log.read_text(errors="replace").splitlines() if log and log.exists() else []


def _progress(run: Run | None) -> dict[str, Any]:
    try:
        history, epochs = (run.history(), Schedule(**run.record()["schedule"]).epochs) if run else ([], 1)
    except FileNotFoundError:  # The first epoch has not ended, or the run has just been moved.
        history, epochs = [], 1
    best = max((row["val_dice_mean"] for row in history if "val_dice_mean" in row), default=0)
    return {"epoch": len(history), "total_epochs": epochs, "best_metric": best}


def _sentence(verdict: Mapping[str, Any]) -> str:
    outcome = f"Round {verdict['round']} {'takes over' if verdict['took_over'] else 'is kept, but does not take over'}"
    if verdict["dice"] is None:
        return f"{outcome}, untested"
    before = "" if verdict["dice_before"] is None else f", against {verdict['dice_before']:.3f} before"
    return f"{outcome}: Dice {verdict['dice']:.3f} on {count(len(verdict['cases']), 'held-out case')}{before}"


def _now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S")
