"""How long a run lasts, and how its learning rate falls."""

import math
import re
from dataclasses import dataclass

from levelseg.errors import UsageError, require_count

# A run of few steps gets shorter epochs, so that its curves still have points.
MIN_EPOCHS = 10
MIN_STEPS_PER_EPOCH = 10
SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1}
DURATION_PART = re.compile(r"(\d+\.?\d*|\.\d+)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*")


@dataclass(frozen=True)
class Schedule:
    """The last epoch takes the steps that are left, and is always validated."""

    steps: int
    steps_per_epoch: int
    val_interval: int

    @property
    def epochs(self) -> int:
        return math.ceil(self.steps / self.steps_per_epoch)

    @property
    def validations(self) -> int:
        return math.ceil(self.epochs / self.val_interval)

    def steps_in(self, epoch: int) -> int:
        """Epochs count from 1."""
        return min(self.steps_per_epoch, self.steps - (epoch - 1) * self.steps_per_epoch)

    def validates(self, epoch: int) -> bool:
        return epoch % self.val_interval == 0 or epoch == self.epochs


@dataclass(frozen=True)
class Limits:
    """What the config asks of the schedule."""

    default_epochs: int
    max_epochs: int | None
    max_steps: int | None
    budget_seconds: float | None
    steps_per_epoch: int | None
    val_interval: int

    def __post_init__(self) -> None:
        for name in ("default_epochs", "val_interval"):
            require_count(name, getattr(self, name))
        for name in ("max_epochs", "max_steps", "steps_per_epoch"):
            require_count(name, getattr(self, name), optional=True)

    def schedule(self, batches_per_pass: int, affordable_steps: int | None = None) -> Schedule:
        length = self.steps_per_epoch or batches_per_pass
        by_steps = [steps for steps in (self.max_steps, affordable_steps) if steps]
        if not by_steps or (self.max_epochs and self.max_epochs * length <= min(by_steps)):
            return Schedule((self.max_epochs or self.default_epochs) * length, length, self.val_interval)
        steps = min(by_steps)
        shorter = max(MIN_STEPS_PER_EPOCH, math.ceil(steps / MIN_EPOCHS))
        return Schedule(steps, min(length, shorter), self.val_interval)


class PolynomialDecay:
    """The learning rate's factor, (1 − progress) ** power, which falls with each step or with each epoch."""

    def __init__(self, power: float = 0.9, per_epoch: bool = False) -> None:
        self.power, self.per_epoch = power, per_epoch

    def __call__(self, steps_done: int, schedule: Schedule) -> float:
        if self.per_epoch:
            return float((1 - steps_done // schedule.steps_per_epoch / schedule.epochs) ** self.power)
        return float((1 - steps_done / schedule.steps) ** self.power)


class StepDecay:
    """The learning rate's factor, which is 1 until the part `at` of the run, and then `factor`."""

    def __init__(self, at: float, factor: float) -> None:
        self.at, self.factor = at, factor

    def __call__(self, steps_done: int, schedule: Schedule) -> float:
        return 1.0 if steps_done < round(self.at * schedule.steps) else self.factor


def parse_duration(text: object) -> float:
    """Seconds, from such as 90s, 10m or 1h30m. A bare number could be any of these, and is refused."""
    words = str(text).strip().lower()
    seconds = sum(float(number) * SECONDS_PER_UNIT[unit[0]] for number, unit in DURATION_PART.findall(words))
    if DURATION_PART.sub("", words) or not seconds:
        raise UsageError(f"time_budget must be a time with its unit, such as 90s, 10m or 1h30m, but is {text!r}")
    return float(seconds)
