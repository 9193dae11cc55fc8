"""Letting work in the background give way to annotators."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch.nn.modules.module import register_module_forward_pre_hook


class GaveWayError(Exception):
    """Raised in the background thread, between two layers of a network."""


class Turns:
    def __init__(self) -> None:
        self._urgent, self._closed, self._changed = 0, False, threading.Condition()

    @contextmanager
    def urgent(self) -> Iterator[None]:
        with self._changed:
            self._urgent += 1
        try:
            yield
        finally:
            with self._changed:
                self._urgent -= 1
                self._changed.notify_all()

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """For the whole life of the background thread."""
        own = threading.get_ident()

        def give_way(*_: Any) -> None:
            if threading.get_ident() == own and (self._urgent or self._closed):
                raise GaveWayError

        with register_module_forward_pre_hook(give_way):
            yield

    def wait(self) -> bool:
        """Until nothing is urgent. False once the server is closing."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self._urgent)
            return not self._closed

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
