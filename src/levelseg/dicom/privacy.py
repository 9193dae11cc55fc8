"""The DICOM libraries quote tags in their errors, warnings and logs. None of that may reach the user."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from levelseg.errors import InputError, LevelsegError

_LOGGERS = [logging.getLogger(name) for name in ("pydicom", "highdicom", "pylibjpeg", "openjpeg")]
# Warning filters and log levels belong to the process, so threads that overlapped would restore each other's.
_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def discreetly(path: Path, cause: str) -> Iterator[None]:
    """Silence the libraries, and report an error of theirs as `cause` with only its type."""
    try:
        with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"), _without_logs():
            yield
    except (LevelsegError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(path, f"cannot be read: {error.strerror}") from None
        raise InputError(path, f"{cause} ({type(error).__name__})") from None


@contextmanager
def _without_logs() -> Iterator[None]:
    levels = [logger.level for logger in _LOGGERS]
    for logger in _LOGGERS:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(_LOGGERS, levels, strict=True):
            logger.setLevel(level)
