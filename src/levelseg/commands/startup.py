"""Halving the time that a process of ours spends on importing torch and MONAI, and on ending."""

import gc
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder

SLOW_IMPORTS = ("torch", "monai", "monai.bundle")
# MONAI imports these wherever they are installed, and works without them, but for its engines, handlers and plots.
MONAIS_OPTIONS = ("ignite", "matplotlib", "scipy.signal", "pydicom", "tensorboard")


def speed_up_imports(may_train: bool) -> None:
    """It imports nothing itself, so a wrong call is still refused at once."""
    sys.meta_path.insert(0, _Finder(() if may_train else MONAIS_OPTIONS))


class _Finder:
    """`hidden` modules are missing only to the slow imports. Others may still import them."""

    def __init__(self, hidden: Sequence[str]) -> None:
        self._hidden, self._thread = hidden, threading.local()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if getattr(self._thread, "is_importing", False):
            if name in self._hidden:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        elif name in SLOW_IMPORTS and (spec := PathFinder.find_spec(name, path)) and spec.loader:
            spec.loader.exec_module = self._importing()(spec.loader.exec_module)  # type: ignore[method-assign]
            return spec
        return None

    @contextmanager
    def _importing(self) -> Iterator[None]:
        """Imports make a million objects and free none, so the collector need never look at them."""
        self._thread.is_importing = True
        gc.disable()
        try:
            yield
        finally:
            self._thread.is_importing = False
            gc.freeze()
            gc.enable()
