"""Writing files whole or not at all."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from levelseg.errors import InputError, UsageError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, which becomes `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        with partial.open("rb+") as stream:
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error  # Name the file that users know.
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """The same for a folder, which must be new or empty."""
    partial = path.resolve().with_name(f".partial-{uuid.uuid4().hex[:12]}")
    partial.mkdir(parents=True)
    try:
        yield partial
        if path.exists():  # It may be someone's working folder, which must stay the same one.
            for child in list(partial.iterdir()):
                shutil.move(child, path)
        else:
            partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def exclusive(folder: Path, lock_name: str) -> Iterator[None]:
    """Keep other processes from writing to `folder`. The lock ends with this process, however that ends."""
    (folder / lock_name).parent.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / lock_name).acquire(timeout=0)
    except filelock.Timeout:
        raise UsageError(f"{folder}: another process is writing to this folder") from None
    with held:
        yield


def remove_partials(*folders: Path) -> None:
    """Remove what `atomic` left when its process was killed. Call it only within `exclusive`."""
    for partial in [partial for folder in folders for partial in folder.glob(".partial-*") if partial.is_file()]:
        partial.unlink()


def require_vacant(folder: Path, unlike: str = "") -> None:
    """It must be new, or hold only hidden files. `unlike` says what else would have done, such as "a run"."""
    if folder.exists() and not (folder.is_dir() and all(child.name.startswith(".") for child in folder.iterdir())):
        raise UsageError(f"{folder}: already exists{unlike and f', and is not {unlike}'}; name a new or empty folder")


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(path, f"is not valid JSON: {error}") from error
