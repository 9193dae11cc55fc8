"""The training engine."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import monai.engines
import torch
from ignite.engine import Events

from levelseg.config import Snapshot
from levelseg.config.bundles import read_config
from levelseg.data import Cache, PreparedCase, Split
from levelseg.data.preparation import prepare_split
from levelseg.errors import LevelsegError, require_path
from levelseg.networks import load_weights, save_weights
from levelseg.networks.fit import require_fit
from levelseg.networks.weights import load_tensors, save_tensors
from levelseg.review import UsualRange
from levelseg.runs import History, Run
from levelseg.terminal import count, format_duration, say
from levelseg.training.budget import Deadline, fit_schedule, measure_costs
from levelseg.training.localising import LocaliserTraining
from levelseg.training.patches import Patches
from levelseg.training.run_folder import Cases, RunFolder
from levelseg.training.schedule import Limits, Schedule, parse_duration
from levelseg.training.scoring import score_run
from levelseg.training.step import Step, loss_columns
from levelseg.training.stopping import EarlyStopping
from levelseg.training.validation import Validator


class Trainer(monai.engines.Trainer):
    """A MONAI engine that trains into a run folder, or resumes there. Nothing is read or written before `run`.

    At the end of an epoch, handlers find its row last in `history`, and also in `state.metrics`.
    """

    schedule: Schedule
    cases: Cases

    def __init__(
        self,
        output_dir: Path | str | None,
        snapshot: Snapshot,
        split: Split,
        cache: Cache,
        patches: Patches,
        step: Step,
        validator: Validator,
        early_stopping: EarlyStopping,
        localising: LocaliserTraining,
        init: Path | str | None,
        default_epochs: int,
        max_epochs: int | None,
        max_steps: int | None,
        time_budget: str | None,
        steps_per_epoch: int | None,
        val_interval: int,
        train_handlers: Sequence[Any] = (),
    ) -> None:
        self._created = time.monotonic()
        budget_seconds = None if time_budget is None else parse_duration(time_budget)
        self.limits = Limits(default_epochs, max_epochs, max_steps, budget_seconds, steps_per_epoch, val_interval)
        super().__init__(step.device, max_epochs or default_epochs, data_loader=(), decollate=False)
        self._output_dir, self.snapshot, self.init = output_dir, snapshot, init
        self.split, self.cache, self.patches = split, cache, patches
        self.step, self.validator, self.early_stopping = step, validator, early_stopping
        self.localising = localising
        self.network = step.network.network
        self.history: History = []
        self.steps_done = 0
        self._deadline: Deadline | None = None
        self.resources = ExitStack()
        self.logger = logging.Logger("levelseg.trainer", logging.CRITICAL)  # ignite would repeat each error.
        self.add_event_handler(Events.EPOCH_STARTED, self._begin_epoch)
        self.add_event_handler(Events.EPOCH_COMPLETED, self._record_epoch)
        self._register_handlers(train_handlers)
        self.add_event_handler(Events.EPOCH_COMPLETED, self._save_epoch)
        self.add_event_handler(Events.EPOCH_COMPLETED, self._keep_deadline)

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(require_path("output_dir", self._output_dir))

    def run(self) -> None:  # type: ignore[override]
        self.folder.refuse_overwriting()
        resumes = self.folder.checkpoint.exists()
        if resumes:
            self.folder.require_same_recipe(self.snapshot)
        for size in dict.fromkeys(tuple(self.snapshot.value(key)) for key in ("patch_size", "window_size")):
            require_fit(self.network, size, len(self.validator.label_scheme.names))
        inherited = [] if resumes else self._load_init()
        self._prepare_cases()
        with self.folder.lock(), self.resources:
            self._resume() if resumes else self._start(inherited)
            if not self.is_over():
                self.data_loader = self.patches.batches(self.steps_done, self.step.device)
                state = {"epoch": len(self.history), "max_epochs": self.schedule.epochs}
                self.load_state_dict(state | {"epoch_length": self.schedule.steps_per_epoch})
                super().run()
            self._finish()

    def is_over(self) -> bool:
        return self.steps_done == self.schedule.steps or self.early_stopping.should_stop(self.history)

    def _load_init(self) -> list[str]:
        """Gives the fingerprints of the scans that those weights have seen."""
        if self.init is None:
            return []
        parent = Run.open(self.init)
        load_weights(self.network, parent.weights)
        stored = Snapshot(read_config(parent.configs / "train.yaml"), parent.root)
        if stored.describe("preprocessing") != self.snapshot.describe("preprocessing"):
            say(f"Note: {self.init} was trained with other preprocessing or labels than this run")
        return list(parent.record()["trained_on"])

    def _prepare_cases(self) -> None:
        self.cases = prepare_split(self.split, self.cache)
        self.patches.cases = self.cases["training"]

    def _start(self, inherited: list[str]) -> None:
        self.localising.fit(self.cases["training"], self.limits.budget_seconds)
        self.schedule = self._plan()
        trained_on = sorted({*inherited, *(case.fingerprint for case in self.cases["training"])})
        usual = UsualRange.of([case.measures for case in self.cases["training"]])
        facts: dict[str, Any] = {"fold": self.split.fold, "device": str(self.step.device)}
        facts |= {"usual_range": usual and asdict(usual), "trained_on": trained_on}
        self.folder.create(self.snapshot, self.validator.label_scheme, self.schedule, self.cases, facts)
        self.localising.store(self.folder)
        held_out = len(self.cases["validation"]) if self.split.holds_out else "none"
        say(
            f"Training on {count(len(self.cases['training']), 'case')} ({held_out} held out) on {self.step.device}: "
            f"{count(self.schedule.steps, 'step')} in {count(self.schedule.epochs, 'epoch')}"
        )

    def _plan(self) -> Schedule:
        batches_per_pass = math.ceil(len(self.cases["training"]) / self.patches.batch_size)
        if (budget_seconds := self.limits.budget_seconds) is None:
            return self.limits.schedule(batches_per_pass)
        say("Timing a few steps, to fit the time budget")
        batches = self.patches.batches(0, self.step.device)
        costs = measure_costs(self.step, batches, self._validate, self.cases["validation"], budget_seconds)
        if self.localising.steps:  # Its test sweeps the validation cases once more, at most.
            costs = replace(costs, scoring_seconds=costs.scoring_seconds + costs.validation_seconds)
        spent = time.monotonic() - self._created
        schedule = fit_schedule(self.limits, batches_per_pass, costs, budget_seconds - spent)
        self._deadline = Deadline(costs, budget_seconds - spent)
        if spent + costs.of(schedule) > budget_seconds:
            say(f"The budget is too short: one step and the scores need {format_duration(spent + costs.of(schedule))}")
        return schedule

    def _resume(self) -> None:
        self.folder.require_same_cases(self.cases)
        self.schedule = Schedule(**self.folder.record()["schedule"])
        checkpoint = load_tensors(self.folder.checkpoint)
        self.step.load_state_dict(checkpoint["step"])
        self.history = checkpoint["history"]
        self.steps_done = int(self.history[-1]["step"])
        say(f"Resuming after epoch {len(self.history)} of {self.schedule.epochs}")

    def _begin_epoch(self) -> None:
        self.state.epoch_length = self.schedule.steps_in(self.state.epoch)
        self._term_sums: dict[str, Any] = defaultdict(float)
        torch.manual_seed(self.patches.seed * 1_000_003 + self.state.epoch)  # For dropout, alike after resuming.

    def _iteration(self, engine: Any, batchdata: Any) -> dict:
        self.step.set_progress(self.steps_done, self.schedule)
        terms = self.step(batchdata)
        self.steps_done += 1
        for name, term in terms.items():
            self._term_sums[name] += term
        return {"loss": sum(terms.values()), **terms}

    def _record_epoch(self) -> None:
        epoch = self.state.epoch
        terms = {name: total.item() / self.state.epoch_length for name, total in self._term_sums.items()}
        self._require_finite(terms)
        row = {"epoch": epoch, "step": self.steps_done, "learning_rate": self.step.optimizer.param_groups[0]["lr"]}
        row |= loss_columns("train", terms)
        if self.schedule.validates(epoch):
            row |= self._validate(self.cases["validation"])
        self.history.append(row)
        self.state.metrics = row

    def _require_finite(self, terms: dict[str, float]) -> None:
        broken = [f"the loss term {name}" for name, term in terms.items() if not math.isfinite(term)]
        if broken or not all(weight.isfinite().all() for weight in self.network.parameters()):
            cause = f"{broken[0] if broken else 'a weight'} is not finite in epoch {self.state.epoch}"
            raise LevelsegError(f"training stopped, as {cause}, which was not saved; try a lower --learning_rate")

    def _validate(self, cases: Sequence[PreparedCase]) -> dict[str, float]:
        return self.validator(self.network, cases, self.step.device)

    def _save_epoch(self) -> None:
        if self.early_stopping.kept_epoch(self.history) == self.state.epoch:
            save_weights(self.network, self.folder.weights)
        save_tensors({"step": self.step.state_dict(), "history": self.history}, self.folder.checkpoint)
        if self.early_stopping.should_stop(self.history):
            say(f"Stopping early: {self.early_stopping.monitor} no longer improves")
            self.terminate()

    def _keep_deadline(self) -> None:
        if self._deadline and (revised := self._deadline.revise(self.schedule, self.steps_done)) != self.schedule:
            say(f"Running late: cutting the run to {count(revised.steps, 'step')}")
            self.schedule, self.state.max_epochs = revised, revised.epochs
            self.folder.shorten(revised)

    def _finish(self) -> None:
        self.localising.approve(self.folder, self.network, self.cases["validation"], self.split.holds_out)
        score_run(self.folder, self.split.validation, self.step.device, self.early_stopping.chooses_on_validation)
        self.folder.update_record(finished=True, kept_epoch=self.early_stopping.kept_epoch(self.history))
        say(f"Finished in {format_duration(time.monotonic() - self._created)}: {self.folder.root}")
