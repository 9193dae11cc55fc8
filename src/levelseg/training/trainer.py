"""A run from its start, or from where it stopped, to its scores."""

import io
import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from levelseg.config import Snapshot
from levelseg.config.bundles import read_config
from levelseg.data import Cache, Split
from levelseg.data.preparation import prepare_split
from levelseg.errors import UsageError, require_path
from levelseg.hashes import file_digest
from levelseg.networks import load_weights
from levelseg.networks.fit import require_fit
from levelseg.review import UsualRange
from levelseg.runs import Run
from levelseg.terminal import count, format_duration, say
from levelseg.training.budget import Deadline, fit_schedule, measure_costs
from levelseg.training.engine import Engine
from levelseg.training.patches import Patches
from levelseg.training.processes import Processes
from levelseg.training.run_folder import RunFolder
from levelseg.training.schedule import Limits, Schedule, parse_duration
from levelseg.training.scoring import score_run
from levelseg.training.shortcut import Shortcut
from levelseg.training.step import Step
from levelseg.training.stopping import EarlyStopping
from levelseg.training.validation import Validator


class Trainer(Engine):
    """A MONAI engine that trains into a run folder, or resumes there. Nothing is read or written before `run`."""

    # Whether other runs will take this one's steps. It is then not cut short if late, which would bend its schedule.
    sets_length = False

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
        localising: Shortcut,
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
        super().__init__(patches, step, validator, early_stopping, train_handlers)
        self.state.max_epochs = max_epochs or default_epochs
        self._output_dir, self.snapshot, self.init = output_dir, snapshot, init
        self.split, self.cache, self.localising = split, cache, localising
        self.processes.require_all()
        patches.require_divisible(self.processes.count)

    def run(self) -> None:  # type: ignore[override]
        with self.processes.together(), ExitStack() as stack:
            if not self.processes.leads:
                stack.enter_context(redirect_stdout(io.StringIO()))
            self.folder = RunFolder(require_path("output_dir", self._output_dir))
            inherited = self._check()
            self.prepare_cases()
            self.processes.gather(None)  # All have looked at the folder before the leader changes it.
            if self.processes.leads:
                stack.enter_context(self.folder.lock())
            resumes = self.processes.from_leader(lambda: self._open(inherited))
            self.schedule = Schedule(**self.folder.record()["schedule"])
            if resumes:
                self.load_checkpoint()
                say(f"Resuming after step {self.steps_done} of {self.schedule.steps}")
            self.localising.use_for_validation(self.folder)
            self.run_epochs()
            self.processes.from_leader(self._finish)  # torchrun would not wait long for the leader alone.

    def prepare_cases(self) -> None:
        self.cases = prepare_split(self.split, self.cache)
        self.patches.cases = self.cases["training"]
        if callable(balance := getattr(self.step.loss, "balance", None)):
            positives = sum(case.has_foreground for case in self.cases["training"])
            balance(positives, len(self.cases["training"]) - positives)

    @property
    def chooses_on_scored_cases(self) -> bool:
        return self.early_stopping.chooses_on_validation and not self.split.has_inner

    def _check(self) -> list[str]:
        """Refuses what it can before any work. Gives the fingerprints of the scans that `init` has seen."""
        self.folder.refuse_overwriting()
        if resumes := self.folder.checkpoint.exists():
            self.folder.require_same_recipe(self.snapshot)
        scheme, keys = (
            self.validator.label_scheme,
            [key for key in ("patch_size", "window_size") if key in self.snapshot.config],
        )
        for size in dict.fromkeys(tuple(self.snapshot.value(key)) for key in keys):
            require_fit(self.network, size, len(scheme.names), channels=3 if scheme.frames else 1)
        if not resumes:
            self._check_start(Run(self.snapshot.bundle))
        if not resumes and self.init is None and callable(load := getattr(self.network, "load_pretrained", None)):
            load()
        if resumes or self.init is None:
            return []
        parent = Run.open(self.init)
        load_weights(self.network, parent.weights)
        stored = Snapshot(read_config(parent.configs / "train.yaml"), parent.root)
        if stored.describe("preprocessing") != self.snapshot.describe("preprocessing"):
            say(f"Note: {self.init} was trained with other preprocessing or labels than this run")
        return list(parent.record()["trained_on"])

    def _check_start(self, bundle: Run) -> None:
        """A run that is given as the bundle lends its recipe, and not its weights."""
        if not bundle.is_finished() or self.init not in (None, read_config(bundle.configs / "train.yaml")["init"]):
            return
        cure = f"to go on from its weights, add --init {bundle.root}"
        if "imported" in bundle.record():
            raise UsageError(f"{bundle.root}: is an import, whose recipe is only for fine-tuning; {cure}")
        say(f"Repeating the recipe of {bundle.root}, from {self.init or 'new weights'}; {cure}")

    def _open(self, inherited: list[str]) -> bool:
        """Whether there is a checkpoint to go on from. If not, this makes the folder."""
        if self.folder.checkpoint.exists():
            self.folder.require_same_recipe(self.snapshot)  # Another may have begun here before we had the lock.
            self.folder.require_same_cases(self.cases)
            return True
        self.localising.fit(self.cases["training"], self.limits.budget_seconds)
        schedule = self._plan()
        seen = [*self.cases["training"], *self.cases.get("inner", ())]
        trained_on = sorted({*inherited, *(case.fingerprint for case in seen)})
        usual = UsualRange.of([case.measures for case in self.cases["training"]])
        facts: dict[str, Any] = {"fold": self.split.fold, "device": str(self.step.device)}
        facts |= {"usual_range": usual and asdict(usual), "trained_on": trained_on}
        facts["init_weights"] = self.init and file_digest(Run(Path(self.init)).weights)
        self.folder.create(
            self.snapshot, self.validator.label_scheme, schedule, self.cases, facts, self.localising.fitted_keys()
        )
        self.localising.store(self.folder)
        held_out = len(self.cases["validation"]) if self.split.holds_out else "none"
        place = f"{self.step.device}" + f" and {self.processes.count - 1} more" * (self.processes.count > 1)
        say(
            f"Training on {count(len(self.cases['training']), 'case')} ({held_out} held out) on {place}: "
            f"{count(schedule.steps, 'step')} in {count(schedule.epochs, 'epoch')}"
        )
        return False

    def _plan(self) -> Schedule:
        batches_per_pass = math.ceil(len(self.cases["training"]) / self.patches.batch_size)
        if (budget_seconds := self.limits.budget_seconds) is None:
            return self.limits.schedule(batches_per_pass)
        say("Timing a few steps, to fit the time budget")
        self.step.compiler.plan(self.step.device, seconds=budget_seconds)
        alone = Processes(device=self.step.device)
        with closing(self.patches.batches(0, self.processes)) as batches:
            costs = measure_costs(
                self.step,
                batches,
                lambda cases: self.validator(self.network, cases, alone),
                self.monitored,
                budget_seconds,
            )
        if self.localising.steps:  # Its test and the final scores each sweep the validation cases.
            costs = replace(costs, scoring_seconds=costs.scoring_seconds + costs.validation_seconds)
        spent = time.monotonic() - self._created
        schedule = fit_schedule(self.limits, batches_per_pass, costs, budget_seconds - spent)
        self.deadline = None if self.sets_length else Deadline(costs, budget_seconds - spent)
        if spent + costs.of(schedule) > budget_seconds:
            say(f"The budget is too short: one step and the scores need {format_duration(spent + costs.of(schedule))}")
        return schedule

    def _finish(self) -> None:
        self.localising.approve(self.folder, self.network, self.monitored, self.split.holds_out)
        score_run(self.folder, self.split.validation, self.step.device, self.chooses_on_scored_cases)
        self.folder.update_record(finished=True, kept_epoch=self.early_stopping.kept_epoch(self.history))
        say(f"Finished in {format_duration(time.monotonic() - self._created)}: {self.folder.root}")
