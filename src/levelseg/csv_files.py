"""The tables that levelseg writes, and reads back."""

import csv
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from levelseg.errors import UsageError
from levelseg.files import atomic

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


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


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
