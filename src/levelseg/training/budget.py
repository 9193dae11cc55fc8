"""Turning a time budget into a number of steps."""

import copy
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from levelseg.data import PreparedCase
from levelseg.training.patches import Batch
from levelseg.training.schedule import Limits, Schedule
from levelseg.training.step import Step

CALIBRATION_SHARE = 0.02
MAX_CALIBRATION_SECONDS = 60
MAX_VALIDATION_SHARE = 0.15
# For starting Python, for checkpoints and curves, and for a machine whose speed wanders.
RESERVE_SECONDS = 5
RESERVE_SHARE = 0.04
EPOCH_OVERHEAD_SECONDS = 0.2


@dataclass(frozen=True)
class Costs:
    step_seconds: float
    validation_seconds: float
    scoring_seconds: float

    def of(self, schedule: Schedule) -> float:
        training = schedule.steps * self.step_seconds + schedule.epochs * EPOCH_OVERHEAD_SECONDS
        return training + schedule.validations * self.validation_seconds + self.scoring_seconds


def measure_costs(
    step: Step,
    batches: Iterator[Batch],
    validate: Callable[[Sequence[PreparedCase]], object],
    cases: Sequence[PreparedCase],
    budget_seconds: float,
) -> Costs:
    with _undone(step):
        step_seconds = _time_steps(step, batches, budget_seconds)
        validation_seconds = _time_validation(step, validate, cases)
    return Costs(step_seconds, validation_seconds, validation_seconds + sum(case.seconds for case in cases))


def time_steps(step: Step, batches: Iterator[Batch], budget_seconds: float) -> float:
    """The seconds of one."""
    with _undone(step):
        return _time_steps(step, batches, budget_seconds)


@contextmanager
def _undone(step: Step) -> Iterator[None]:
    """Real work is timed, yet the run must equal one that was given its steps outright."""
    state = copy.deepcopy(step.state_dict())
    yield
    step.load_state_dict(state)


def _time_validation(
    step: Step, validate: Callable[[Sequence[PreparedCase]], object], cases: Sequence[PreparedCase]
) -> float:
    sizes = [math.prod(case.shape) for case in cases]
    typical = statistics.median_low(sizes)
    for _ in range(1 + (step.device.type == "cuda")):
        started = time.monotonic()
        validate([cases[sizes.index(typical)]])
    return (time.monotonic() - started) * sum(sizes) / typical


def fit_schedule(limits: Limits, batches_per_pass: int, costs: Costs, seconds_left: float) -> Schedule:
    """The longest schedule that fits, validated less often if need be. It has at least one step."""
    seconds = seconds_left * (1 - RESERVE_SHARE) - RESERVE_SECONDS
    affordable_validations = max(1, int(MAX_VALIDATION_SHARE * seconds / costs.validation_seconds))
    steps = max(1, int(seconds / costs.step_seconds))
    while True:
        schedule = limits.schedule(batches_per_pass, steps)
        interval = max(schedule.val_interval, math.ceil(schedule.epochs / affordable_validations))
        schedule = replace(schedule, val_interval=interval)
        if steps == 1 or costs.of(schedule) <= seconds:
            return schedule
        steps = max(1, int(schedule.steps * 0.995))


class Deadline:
    """Cuts a schedule short if the machine turns out slower than it was when it was timed."""

    def __init__(self, costs: Costs, seconds_left: float) -> None:
        self.costs, self.started = costs, time.monotonic()
        self.seconds = seconds_left - RESERVE_SECONDS

    def revise(self, schedule: Schedule, steps_done: int) -> Schedule:
        """It waits for half of the time, since a slow spell may pass, and a run that is on time must stay as it is."""
        spent = time.monotonic() - self.started
        slowness = spent / (self.costs.of(replace(schedule, steps=steps_done)) - self.costs.scoring_seconds)
        steps = schedule.steps
        while spent > self.seconds / 2 and steps > steps_done + 1:
            if slowness * self.costs.of(replace(schedule, steps=steps)) <= self.seconds:
                break
            steps = max(steps_done + 1, int(steps * 0.995))
        return replace(schedule, steps=steps)


def _time_steps(step: Step, batches: Iterator[Batch], budget_seconds: float) -> float:
    """The first steps also start workers, choose kernels and compile, so they are left out."""
    seconds = min(CALIBRATION_SHARE * budget_seconds, MAX_CALIBRATION_SECONDS)
    durations, started = [], time.monotonic()
    for batch in batches:
        if step.device.type == "cuda":  # cuDNN plans each shape when it first meets it.
            float(sum(step(batch).values()))
            started = time.monotonic()
        float(sum(step(batch).values()))  # Waits for a GPU.
        durations += [time.monotonic() - started] * step.compiler.is_warm
        if len(durations) > 1 and sum(durations[1:]) >= seconds:
            break
        started = time.monotonic()
    return statistics.mean(durations[1 + (len(durations) - 1) // 5 :])
