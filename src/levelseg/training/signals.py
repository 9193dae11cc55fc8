"""Stopping between two steps."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from levelseg.errors import Stopped


class StopSignals:
    """Holds SIGTERM and Ctrl-C back, in `received`, until the run is ready for them. A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self.received, self._may_stop = 0, False

    @contextmanager
    def held(self) -> Iterator[None]:
        numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, self._receive) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        self._stop_if_asked()

    @contextmanager
    def let_through(self) -> Iterator[None]:
        """For long work that has nothing to save."""
        self._may_stop = True
        try:
            self._stop_if_asked()
            yield
        finally:
            self._may_stop = False

    def _receive(self, number: int, _: object) -> None:
        insists, self.received = self.received == number == signal.SIGINT, number
        if insists or self._may_stop:
            self._stop_if_asked()

    def _stop_if_asked(self) -> None:
        if self.received:
            raise Stopped(self.received)
