"""Handlers that show a run as it goes: on the terminal, in files and in TensorBoard."""

import time
from typing import TYPE_CHECKING

from ignite.engine import Events

from levelseg.csv_files import write_csv
from levelseg.reports.curves import draw_curves
from levelseg.terminal import Progress

if TYPE_CHECKING:
    from levelseg.training.trainer import Trainer

# Drawing takes most of a second, and an epoch may take less.
SECONDS_BETWEEN_CURVES = 20


class ProgressReport:
    def attach(self, trainer: "Trainer") -> None:
        trainer.add_event_handler(Events.STARTED, self._start)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda: self._progress.advance(trainer.schedule.steps))
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._tell)

    def _start(self, trainer: "Trainer") -> None:
        progress = Progress("Training", trainer.schedule.steps, "step", done=trainer.steps_done)
        self._progress = trainer.resources.enter_context(progress)

    def _tell(self, trainer: "Trainer") -> None:
        row = trainer.history[-1]
        line = f"Epoch {row['epoch']}/{trainer.schedule.epochs}  loss {row['train_loss']:.3f}"
        if "val_loss" in row:
            scores = (f"{name} {row[f'val_dice_{name}']:.3f}" for name in trainer.validator.label_scheme.names[1:])
            part = "inner" if trainer.split.has_inner else "validation" if trainer.split.holds_out else "training"
            line += f"  Dice on {part} cases: {', '.join(scores)}"
        self._progress.say(line)


class HistoryFiles:
    """Keeps history.csv and curves.png current."""

    def attach(self, trainer: "Trainer") -> None:
        self._next_drawing = 0.0
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._write)

    def _write(self, trainer: "Trainer") -> None:
        write_csv(trainer.folder.history_file, trainer.history)
        if time.monotonic() >= self._next_drawing or trainer.is_over():
            histories = {trainer.folder.root.resolve().name: trainer.history}
            draw_curves(histories, trainer.validator.label_scheme, trainer.split.holds_out, trainer.folder.curves_file)
            self._next_drawing = time.monotonic() + SECONDS_BETWEEN_CURVES


class TensorBoardLog:
    """Logs each column of the history against the step."""

    def attach(self, trainer: "Trainer") -> None:
        trainer.add_event_handler(Events.STARTED, self._open)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._log)

    def _open(self, trainer: "Trainer") -> None:
        from torch.utils.tensorboard import SummaryWriter

        writer = SummaryWriter(str(trainer.folder.tensorboard), purge_step=trainer.steps_done + 1)
        self._writer = trainer.resources.enter_context(writer)

    def _log(self, trainer: "Trainer") -> None:
        for column, value in trainer.history[-1].items():
            if column != "step":
                tag = column.replace("train_", "train/", 1).replace("val_", "val/", 1)
                self._writer.add_scalar(tag, value, trainer.steps_done)
        self._writer.flush()
