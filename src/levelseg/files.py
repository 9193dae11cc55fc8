"""Writing files whole or not at all."""

import csv
import hashlib
import json
import os
import shutil
import uuid
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from levelseg.errors import InputError, UsageError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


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


def is_vacant(folder: Path) -> bool:
    """Whether `folder` is new, or holds only hidden files."""
    return not folder.exists() or (folder.is_dir() and all(child.name.startswith(".") for child in folder.iterdir()))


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


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], first_columns: Sequence[str] = ()) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front, which `read_csv` takes off."""
    table = list(rows)
    stream_csv(path, table, list(dict.fromkeys(column for row in (first_columns, *table) for column in row)))


def stream_csv(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    """The same, with one row in memory at a time."""
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def read_csv(path: Path) -> list[dict[str, str]]:
    """Read a table that `write_csv` wrote."""
    with path.open(newline="", encoding="utf-8-sig") as stream:
        rows = csv.DictReader(stream, restval="", restkey="extra")
        return [{column.removeprefix("'"): str(cell).removeprefix("'") for column, cell in row.items()} for row in rows]


def read_own_csv(path: Path, first_columns: Sequence[str]) -> list[dict[str, str]]:
    """A table that is about to be replaced, which must be ours if it is there."""
    require_own_csv(path, first_columns)
    return read_csv(path) if path.exists() else []


def require_own_csv(path: Path, first_columns: Sequence[str], whole: bool = False) -> None:
    """With `whole`, it must have no other column, since a user's notes there would be lost."""
    if path.exists():
        with path.open("rb") as stream:
            header, ours = stream.readline().removeprefix(BOM_UTF8).rstrip(), ",".join(first_columns).encode()
        if not header.startswith(ours) or (whole and header != ours):
            raise UsageError(f"{path}: is not as levelseg wrote it, and would be replaced; move it away")


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def file_stamp(path: Path) -> str:
    """Changes whenever the file does, and costs no reading."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def digest(content: Any) -> str:
    """A hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
