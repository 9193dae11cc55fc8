"""The loop over steps and epochs, and its checkpoints."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

import monai.engines
import torch
from ignite.engine import Events

from levelseg.data import PreparedCase
from levelseg.errors import Stopped
from levelseg.networks import save_weights
from levelseg.networks.weights import load_tensors, save_tensors
from levelseg.runs import History
from levelseg.terminal import count, say
from levelseg.training.budget import Deadline
from levelseg.training.patches import Patches
from levelseg.training.position import Position
from levelseg.training.run_folder import Cases, RunFolder
from levelseg.training.schedule import Schedule
from levelseg.training.shares import is_sampled, share_columns
from levelseg.training.signals import StopSignals
from levelseg.training.step import Step, loss_columns
from levelseg.training.stopping import EarlyStopping
from levelseg.training.validation import Validator

# Within a long epoch, this is the most that a kill can lose.
SECONDS_BETWEEN_CHECKPOINTS = 600


class Engine(monai.engines.Trainer):
    """At the end of an epoch, handlers find its row last in `history`, and also in `state.metrics`.

    Of several processes, only the leader has handlers.
    """

    folder: RunFolder
    schedule: Schedule
    cases: Cases

    def __init__(
        self, patches: Patches, step: Step, validator: Validator, early_stopping: EarlyStopping, handlers: Sequence[Any]
    ) -> None:
        super().__init__(step.device, 1, data_loader=(), decollate=False)
        self.patches, self.step, self.validator, self.early_stopping = patches, step, validator, early_stopping
        self.network, self.processes = step.network.network, step.processes
        self.position, self.resources, self._signals = Position(), ExitStack(), StopSignals()
        self.deadline: Deadline | None = None
        self.logger = logging.Logger("levelseg.trainer", logging.CRITICAL)  # ignite would repeat each error.
        self.add_event_handler(Events.EPOCH_COMPLETED, self._record_epoch)
        self._register_handlers(handlers if self.processes.leads else ())
        self.add_event_handler(Events.EPOCH_COMPLETED, self._save_epoch)
        self.add_event_handler(Events.EPOCH_COMPLETED, self._keep_deadline)
        self.add_event_handler(Events.STARTED, self._close_open_epoch)
        self.add_event_handler(Events.ITERATION_COMPLETED, self._save_if_due)
        self.add_event_handler(Events.ITERATION_COMPLETED, self._end_short_epoch)
        self.add_event_handler(Events.ITERATION_COMPLETED | Events.EPOCH_COMPLETED, self._end_together)

    @property
    def history(self) -> History:
        return self.position.history

    @property
    def steps_done(self) -> int:
        return self.position.steps_done

    @property
    def monitored(self) -> Sequence[PreparedCase]:
        """The cases that the curves follow, and that anything is chosen on."""
        return self.cases.get("inner", self.cases["validation"])

    def is_over(self) -> bool:
        return len(self.history) == self.schedule.epochs or self.early_stopping.should_stop(self.history)

    def load_checkpoint(self) -> None:
        checkpoint = load_tensors(self.folder.checkpoint)
        self.step.load_state_dict(checkpoint.pop("step"))
        self.position = Position(**checkpoint)

    def run_epochs(self) -> None:
        if self.is_over():
            return
        self.step.join_processes()
        self.step.compiler.plan(self.step.device, steps=self.schedule.steps - self.steps_done)
        self._last_save = time.monotonic()
        # ignite starts afresh if it is given a state that looks finished.
        sizes = {"max_epochs": self.schedule.epochs, "epoch_length": self.schedule.steps_per_epoch}
        self.load_state_dict({"iteration": min(self.steps_done, self.schedule.steps - 1), **sizes})
        with self.resources, self._signals.held():
            self.data_loader = self.resources.enter_context(
                closing(self.patches.batches(self.steps_done, self.processes))
            )
            super().run()

    def validate(self, cases: Sequence[PreparedCase]) -> dict[str, float]:
        self.processes.share_buffers(self.network)
        return self.validator(self.network, cases, self.processes)

    def _close_open_epoch(self) -> None:
        """A run that was stopped after an epoch's last step has yet to validate and record it."""
        if self._epoch_is_full():
            self.state.epoch, self.state.iteration = len(self.history) + 1, self.steps_done
            self.fire_event(Events.EPOCH_COMPLETED)

    def _epoch_is_full(self) -> bool:
        return self.position.open_steps == self.schedule.steps_in(len(self.history) + 1)

    def _end_together(self) -> None:
        """A handler may end the run, and only the leader has any."""
        if self.processes.greatest(int(bool(self.should_terminate))):
            self.terminate()

    def _iteration(self, engine: Any, batchdata: Any) -> dict:
        torch.manual_seed(hash((self.patches.seed, self.steps_done, self.processes.rank)))  # For dropout.
        self.step.set_progress(self.steps_done, self.schedule)
        sampled = is_sampled(self.position.open_steps, self.schedule.steps_per_epoch)
        sizes: dict[str, torch.Tensor] | None = {} if sampled else None
        terms = self.processes.mean(self.step(batchdata, sizes))
        self.position.add_step(terms, self.processes.mean(sizes) if sizes else {})
        return {"loss": sum(terms.values()), **terms}

    def _save_if_due(self) -> None:
        """Also before a validation, so that a stop there has nothing to wait for."""
        received = self.processes.greatest(self._signals.received)
        validates = self._epoch_is_full() and self.schedule.validates(self.state.epoch)
        if received or validates or time.monotonic() - self._last_save > SECONDS_BETWEEN_CHECKPOINTS:
            self._require_finite()
            self._save_checkpoint()
        if received:
            self.processes.gather(None)  # torchrun ends the leader soon after any other has ended.
            raise Stopped(received)

    def _end_short_epoch(self) -> None:
        if self.steps_done == self.schedule.steps:
            self.terminate_epoch()

    def _record_epoch(self) -> None:
        self._require_finite()
        row = {"epoch": self.state.epoch, "step": self.steps_done}
        row |= {"learning_rate": self.step.optimizer.param_groups[0]["lr"]}
        self.state.metrics = row | loss_columns("train", self.position.mean_terms())
        self.state.metrics |= share_columns(self.position.gradient_sums)
        if self.schedule.validates(self.state.epoch):
            with self._signals.let_through():
                self.state.metrics |= self.validate(self.monitored)
        self.position.close_epoch(self.state.metrics)

    def _require_finite(self) -> None:
        weights = [weight.isfinite().all() for weight in self.network.state_dict().values()]
        self.position.require_finite(bool(torch.stack(weights).all()))

    def _save_epoch(self) -> None:
        if self.processes.leads and self.early_stopping.kept_epoch(self.history) == self.state.epoch:
            save_weights(self.network, self.folder.weights)
        self._save_checkpoint()
        if self.early_stopping.should_stop(self.history):
            say(f"Stopping early: {self.early_stopping.monitor} no longer improves")
            self.terminate()

    def _save_checkpoint(self) -> None:
        if self.processes.leads:
            save_tensors({"step": self.step.state_dict(), **vars(self.position)}, self.folder.checkpoint)
        self._last_save = time.monotonic()

    def _keep_deadline(self) -> None:
        revised = self.processes.from_leader(
            lambda: self.deadline and self.deadline.revise(self.schedule, self.steps_done)
        )
        if revised and revised != self.schedule:
            say(f"Running late: cutting the run to {count(revised.steps, 'step')}")
            self.schedule, self.state.max_epochs = revised, revised.epochs
            if self.processes.leads:
                self.folder.shorten(revised)
