"""results.csv: a row for each input."""

import time
from pathlib import Path
from typing import Any

from levelseg.errors import UsageError
from levelseg.files import read_csv, write_csv

COLUMNS = ("input", "output", "status", "flags", "cause", "seconds")
SECONDS_BETWEEN_WRITES = 5


class Results:
    """Rows from earlier calls into the same folder stay, until their input is done again."""

    def __init__(self, output_dir: Path) -> None:
        self.path = output_dir / "results.csv"
        if self.path.exists() and not self.path.read_bytes().startswith(",".join(COLUMNS).encode()):
            raise UsageError(f"{self.path}: is not as levelseg wrote it, and would be replaced; move it away")
        self.rows: dict[str, Any] = {row["input"]: row for row in read_csv(self.path)} if self.path.exists() else {}
        self._next_write = 0.0

    def add(self, row: dict[str, Any]) -> None:
        self.rows[row["input"]] = dict.fromkeys(COLUMNS, "") | row
        if time.monotonic() >= self._next_write:
            self.write()

    def write(self) -> None:
        if self.rows:
            write_csv(self.path, self.rows.values())
        self._next_write = time.monotonic() + SECONDS_BETWEEN_WRITES
