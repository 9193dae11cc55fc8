"""results.csv, and the same on the terminal."""

import time
from collections import Counter
from pathlib import Path
from typing import Any, Self

from levelseg.errors import InputError, LevelsegError, UsageError
from levelseg.files import read_csv, write_csv
from levelseg.terminal import count, say

COLUMNS = ("input", "output", "status", "flags", "cause", "seconds")
SECONDS_BETWEEN_WRITES = 5


class Results:
    """Rows from earlier calls into the same folder stay, until their input is done again."""

    def __init__(self, output_dir: Path) -> None:
        self.path = output_dir / "results.csv"
        self._earlier = _read_own(self.path) if self.path.exists() else {}
        self._rows: list[dict[str, Any]] = []
        self._next_write = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._write()

    def replace(self, name: str, rows: list[dict[str, Any]]) -> list[str]:
        """Set the rows of one input, which as a DICOM folder may have several, and give a line for each."""
        rows = [dict.fromkeys(COLUMNS, "") | row | _notes(self._earlier.pop(row["input"], {})) for row in rows]
        self._earlier.pop(name, None)
        for key in [key for key, row in self._earlier.items() if not row["output"] and key.rpartition("/")[0] == name]:
            del self._earlier[key]
        self._rows += rows
        if time.monotonic() >= self._next_write:
            self._write()
        return [_line(row) for row in rows]

    def conclude(self, inputs: Path) -> None:
        """Tell the totals, and raise if any input failed or none was a scan."""
        statuses = Counter(row["status"] for row in self._rows)
        totals = [f"{number} {status}" for status, number in statuses.items()]
        if flagged := sum(bool(row["flags"]) for row in self._rows):
            totals.append(f"{flagged} flagged for review")
        say(f"{', '.join(totals)}: {self.path}")
        if failed := [row for row in self._rows if row["status"] == "failed"]:
            first = f"{failed[0]['input']}: {failed[0]['cause']}"
            raise LevelsegError(f"{len(failed)} of {count(len(self._rows), 'input')} failed, beginning with {first}")
        if statuses["ignored"] == len(self._rows):
            raise InputError(
                inputs, f"holds no CT volume: {self._rows[0]['cause']}" if self._rows else "holds no CT volume"
            )

    def _write(self) -> None:
        if self._rows:
            write_csv(self.path, sorted([*self._earlier.values(), *self._rows], key=lambda row: row["input"]))
        self._next_write = time.monotonic() + SECONDS_BETWEEN_WRITES


def _read_own(path: Path) -> dict[str, dict[str, str]]:
    if not path.read_bytes().startswith(",".join(COLUMNS).encode()):
        raise UsageError(f"{path}: is not as levelseg wrote it, and would be replaced; move it away")
    return {row["input"]: row for row in read_csv(path)}


def _notes(row: dict[str, str]) -> dict[str, str]:
    """The cells of columns that the user has added."""
    own = (*COLUMNS, "flag_reasons", "training_case")
    return {column: cell for column, cell in row.items() if column not in own and not column.endswith("_ml")}


def _line(row: dict[str, Any]) -> str:
    line = f"{row['input']}: {row['status']}"
    line += {"done": f" in {row['seconds']:.1f} s", "skipped": ", up to date"}.get(row["status"], "")
    line += f", {row['cause']}" if row["cause"] else ""
    return f"{line}. REVIEW ({row['flags']}): {row['flag_reasons']}" if row["flags"] else line
