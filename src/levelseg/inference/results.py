"""results.csv, and the same on the terminal."""

import time
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from levelseg.csv_files import read_own_csv, write_csv
from levelseg.errors import InputError, LevelsegError
from levelseg.inference.overview import Overview
from levelseg.receipts import FOLDER, read_receipt
from levelseg.terminal import count, say

COLUMNS = ("input", "output", "status", "flags", "cause", "seconds")
FINDINGS = ("flag_reasons", "uncertainty", "training_case", "mode")
MEASURES = ("ml", "left_ml", "right_ml", "lesions")
SECONDS_BETWEEN_WRITES = 5


class Results:
    """Rows from earlier calls into the same folder stay, until their scan is done again, under any name.

    `inputs` are those of all shards.
    """

    def __init__(self, output_dir: Path, labels: Sequence[str], inputs: Container[str]) -> None:
        self.path, self._inputs = output_dir / "results.csv", inputs
        self._own = {*COLUMNS, *FINDINGS, *(f"{label}_{measure}" for label in labels for measure in MEASURES)}
        self._is_repeat = any(name in inputs for name in _read_own(self.path))
        self._overview, self._lock = Overview(output_dir), FileLock(output_dir / FOLDER / "results.lock")
        self._rows: list[dict[str, Any]] = []
        self._names: set[str] = set()
        self._next_write = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._rows:
            with self._lock:
                self._write(self._superseded())
                self._overview.write(list(_read_own(self.path).values()))

    def replace(self, name: str, rows: list[dict[str, Any]]) -> list[str]:
        """Set the rows of one input, which as a DICOM folder may have several, and give a line for each."""
        rows = [dict.fromkeys(COLUMNS, "") | row for row in rows]
        self._names.add(name)
        self._rows += rows
        if time.monotonic() >= self._next_write:
            self._write()
        return [_line(row) for row in rows]

    def conclude(self, inputs: Path) -> None:
        """Tell the totals, and raise if any input failed or none was a scan."""
        if not self._names:
            say("This shard has no input")
            return
        statuses = Counter(row["status"] for row in self._rows)
        flagged = sum(bool(row["flags"]) for row in self._rows)
        failed = [row for row in self._rows if row["status"] == "failed"]
        tell_totals(statuses, failed, [f"{flagged} flagged for review"] * bool(flagged), self.path)
        if statuses["ignored"] == len(self._rows):
            raise InputError(
                inputs, f"holds no CT volume: {self._rows[0]['cause']}" if self._rows else "holds no CT volume"
            )

    def _notes(self, row: dict[str, str]) -> dict[str, str]:
        """The cells of columns that the user has added."""
        return {column: cell for column, cell in row.items() if column not in self._own}

    def _is_outdated(self, name: str, row: dict[str, str]) -> bool:
        return name in self._names or (not row["output"] and name.rpartition("/")[0] in self._names)

    def _superseded(self) -> set[str]:
        """The rows of scans that were renamed, or whose DICOM folder has gained or lost a series."""
        known, stored = {row["input"] for row in self._rows}, _read_own(self.path)
        others = {name: row for name, row in stored.items() if name not in known and not self._is_to_come(name)}
        done = {each for origin in self._origins(self._rows if others else ()).values() for each in origin}
        redone = {
            name
            for name, (scan, place) in self._origins(others.values()).items()
            if scan in done or (place in done and name.rpartition("/")[0] in self._names)
        }
        # A failure has no receipt to tell it by. Where the table is of this input alone, its file must have gone.
        is_alone = self._is_repeat and not any(others[name]["output"] for name in others.keys() - redone)
        return set(others) if is_alone else redone

    def _is_to_come(self, name: str) -> bool:
        return any(each in self._inputs and each not in self._names for each in (name, name.rpartition("/")[0]))

    def _origins(self, rows: Iterable[dict[str, Any]]) -> dict[str, tuple[str, str]]:
        """The hashes of each mask's scan, and of its place."""
        receipts = ((row["input"], read_receipt(self.path.parent / row["output"])) for row in rows if row["output"])
        return {name: (receipt.scan, receipt.scan_path) for name, receipt in receipts if receipt}

    def _write(self, superseded: Container[str] = ()) -> None:
        """Merges with the file as it is now, since other shards write to it too."""
        if self._rows:
            with self._lock:
                stored = _read_own(self.path)
                rows = [row | self._notes(stored.pop(row["input"], {})) for row in self._rows]
                for name, row in stored.items():
                    if not (name in superseded or self._is_outdated(name, row)):
                        rows.append(row)
                    elif any((notes := self._notes(row)).values()):
                        rows.append(dict.fromkeys(row, "") | {"input": name, "status": "stale"} | notes)
                write_csv(self.path, sorted(rows, key=lambda row: row["input"]))
        self._next_write = time.monotonic() + SECONDS_BETWEEN_WRITES


def tell_totals(statuses: Counter[str], failed: Sequence[dict[str, Any]], others: Sequence[str], table: Path) -> None:
    """Raises if any input failed."""
    totals = [f"{number} {status}" for status, number in statuses.items()]
    say(f"{', '.join([*totals, *others])}: {table}")
    if failed:
        first = f"{failed[0]['input']}: {failed[0]['cause']}"
        raise LevelsegError(f"{len(failed)} of {count(statuses.total(), 'input')} failed, beginning with {first}")


def _read_own(path: Path) -> dict[str, dict[str, str]]:
    return {row["input"]: row for row in read_own_csv(path, COLUMNS)}


def _line(row: dict[str, Any]) -> str:
    line = f"{row['input']}: {row['status']}"
    line += {"done": f" in {row['seconds']:.1f} s", "skipped": ", up to date"}.get(row["status"], "")
    line += f", {row['cause']}" if row["cause"] else ""
    return f"{line}. REVIEW ({row['flags']}): {row['flag_reasons']}" if row["flags"] else line
