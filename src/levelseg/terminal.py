"""Progress: a bar on a terminal, plain lines otherwise."""

import math
import sys
import time
from functools import cache
from typing import Self

from tqdm import tqdm

from levelseg.errors import printable

SECONDS_BETWEEN_LINES = 30


def say(message: str) -> None:
    """Print a line without breaking a bar."""
    tqdm.write(printable(message))
    sys.stdout.flush()


@cache
def say_once(message: str) -> None:
    """For what a server, or a study of many runs, would find again and again."""
    say(message)


def format_duration(seconds: float) -> str:
    minutes, seconds = divmod(math.ceil(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Progress:
    """Counts up to `total`, which is 0 if it is not known, and tells the time left."""

    def __init__(self, title: str, total: int, unit: str, done: int = 0) -> None:
        self._title, self._total, self._unit = title, total, unit
        self._first = self._done = done
        self._started = self._last_line = time.monotonic()
        self._bar = tqdm(
            desc=title, total=total or None, initial=done, unit=unit, leave=False, disable=None, smoothing=0
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def advance(self, total: int | None = None) -> None:
        """Count one more, out of a new `total` if that has changed."""
        if total:
            self._total = self._bar.total = total
        self._done += 1
        self._bar.update()
        if self._bar.disable and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self.say(f"{self._title}: {self._unit} {self._done}" + f" of {self._total}" * bool(self._total))

    def say(self, message: str) -> None:
        """Print a line that ends with the time left."""
        self._last_line = time.monotonic()
        if self._first < self._done < self._total:
            seconds_each = (self._last_line - self._started) / (self._done - self._first)
            message += f"  ({format_duration(seconds_each * (self._total - self._done))} left)"
        say(message)
