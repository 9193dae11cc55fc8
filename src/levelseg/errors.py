"""Faults that the user can mend. They are shown as one line, without a traceback."""

import difflib
import errno
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class LevelsegError(Exception):
    exit_status = 1


class UsageError(LevelsegError):
    """A wrong call or config."""

    exit_status = 2


class InputError(LevelsegError):
    """A file that cannot be used."""

    def __init__(self, path: Path | str, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class Problems(LevelsegError):
    """Several files that cannot be used, one a line."""

    def __init__(self, problems: Iterable[InputError]) -> None:
        super().__init__("\n".join(map(str, problems)))


class Stopped(KeyboardInterrupt):
    """By a signal, once all was saved."""

    def __init__(self, signal_number: int) -> None:
        self.exit_status = 128 + signal_number


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those that it was raised from. MONAI wraps each in several of its own."""
    while error is not None:
        yield error
        error = error.__cause__


def explain(error: BaseException) -> LevelsegError | None:
    """The fault behind `error` if the user can mend it, or None if it is a bug."""
    for cause in causes(error):
        if isinstance(cause, LevelsegError):
            return cause
        if isinstance(cause, OSError) and cause.strerror:
            return InputError(cause.filename, cause.strerror) if cause.filename else LevelsegError(cause.strerror)
        if type(cause).__name__ == "OutOfMemoryError":  # torch is slow to import.
            return LevelsegError(
                "the GPU ran out of memory; lower --batch_size or --patch_size, or use another --device"
            )
        if str(cause).startswith("Expected more than 1 value per channel"):
            return UsageError("a norm has only one value to work on; raise --batch_size, or the size of the input")
    if building := next((cause for cause in causes(error) if str(cause).startswith("Failed to instantiate")), None):
        return wrong_config(building)
    return None


def is_disk_full(error: BaseException) -> bool:
    return any(isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT) for cause in causes(error))


@contextmanager
def needing_extra(extra: str, purpose: str, path: Path | None = None) -> Iterator[None]:
    """Round the imports of an extra. With `path`, only that input fails without it."""
    try:
        yield
    except ModuleNotFoundError as error:
        cause = f'{purpose} needs an extra; run {shlex.quote(sys.executable)} -m pip install "levelseg[{extra}]"'
        raise InputError(path, cause) if path else UsageError(cause) from error


def wrong_config(error: BaseException) -> UsageError:
    *outer, innermost = causes(error)
    where = one_line(error).partition(" with keywords")[0] + ": " if outer else ""
    return UsageError(f"wrong config: {where}{one_line(innermost)}")


def report(error: BaseException) -> int | None:
    """Print a fault that the user can mend, and give its exit status."""
    if isinstance(error, KeyboardInterrupt):
        print("levelseg: stopped; the same command goes on from here", file=sys.stderr)
        return getattr(error, "exit_status", 130)
    if fault := explain(error):
        print("\n".join(f"levelseg: {line}" for line in str(fault).splitlines()), file=sys.stderr)
        return fault.exit_status
    return None


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def printable(text: str) -> str:
    """A file name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def suggestion(word: str, known: Iterable[str], nearness: float = 0.6) -> str:
    """The end of a message about an unknown name: the nearest known one, if any is near."""
    nearest = difflib.get_close_matches(word, sorted(known), n=1, cutoff=nearness)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    choices = list(choices)
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(str, choices))}, but is {value!r}")


def require_path(name: str, value: Path | str | None) -> Path:
    if value is None:
        raise UsageError(f"--{name} is required")
    return Path(value)


def require_count(name: str, value: object, least: int = 1, optional: bool = False) -> None:
    if not (value is None and optional) and (type(value) is not int or value < least):
        raise UsageError(f"{name} must be a whole number of at least {least}, but is {value!r}")
