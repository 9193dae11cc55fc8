"""A handler that times the steps of a real `levelseg train`, and then ends it."""

import statistics
import subprocess
import time

import torch
from ignite.engine import Events

from levelseg.training import Trainer


class StepTimer:
    def __init__(self, warm_up: int, steps: int) -> None:
        self.warm_up, self.steps = warm_up, steps

    def attach(self, trainer: Trainer) -> None:
        trainer.add_event_handler(Events.ITERATION_COMPLETED(once=self.warm_up), self._start)
        trainer.add_event_handler(Events.ITERATION_COMPLETED(once=self.warm_up + self.steps), self._stop)

    def _start(self, trainer: Trainer) -> None:
        self._watcher = None
        if trainer.step.device.type == "cuda":
            card = f"--id=GPU-{torch.cuda.get_device_properties(trainer.step.device).uuid}"
            query = [card, "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"]
            self._watcher = subprocess.Popen(["stdbuf", "-oL", "nvidia-smi", *query], stdout=subprocess.PIPE)
        self._started = _after_the_step(trainer)

    def _stop(self, trainer: Trainer) -> None:
        print(f"seconds {_after_the_step(trainer) - self._started:.3f}")
        if self._watcher:
            self._watcher.terminate()
            samples = [int(word) for word in self._watcher.communicate()[0].split() if word.isdigit()]
            print(f"busy {statistics.fmean(samples):.0f}%" if samples else "busy unknown")
        raise SystemExit


def _after_the_step(trainer: Trainer) -> float:
    trainer.position.mean_terms()  # Waits for a GPU.
    return time.perf_counter()
