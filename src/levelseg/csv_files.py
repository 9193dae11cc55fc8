"""The tables that levelseg writes, and reads back."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from levelseg.errors import InputError, UsageError
from levelseg.files import atomic

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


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
    try:
        with path.open(newline="", encoding="utf-8-sig") as stream:
            rows = csv.DictReader(stream, restval="", restkey="extra")
            return [{_text(column): _text(str(cell)) for column, cell in row.items()} for row in rows]
    except UnicodeDecodeError as error:
        raise InputError(path, "is not UTF-8 text; save it as CSV UTF-8") from error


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


def require_own_columns(path: Path, columns: str) -> None:
    """For a table that is written anew, and whose columns vary but all match the pattern `columns`."""
    if path.exists():
        with path.open(newline="", encoding="utf-8-sig", errors="replace") as stream:
            header = next(csv.reader(stream), [])
        if other := [column for column in header if not re.fullmatch(columns, _text(column))]:
            raise UsageError(f"{path}: has a column {other[0]!r}, which would be lost; move it away")


def _text(cell: str) -> str:
    """The bytes of a file name that is not UTF-8 were written as escapes."""
    return ESCAPED_BYTE.sub(lambda found: chr(int(found[1], 16)), cell.removeprefix("'"))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
