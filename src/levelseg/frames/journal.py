"""The rows of a batch of frames, kept on disk so that memory stays flat and a stop loses little."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from levelseg.errors import InputError

SECONDS_BETWEEN_COMMITS = 2
Row = dict[str, Any]


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._position, self._committed = database, 0, time.monotonic()
        database.execute("CREATE TABLE IF NOT EXISTS rows (name PRIMARY KEY, stamp, position, row)")
        database.execute("CREATE INDEX IF NOT EXISTS places ON rows (position)")
        database.execute("UPDATE rows SET position = NULL")

    def earlier(self, name: str, stamp: str) -> Row | None:
        """The row that an earlier call made from the same file with the same model."""
        query = "SELECT row FROM rows WHERE name = ? AND stamp = ?"
        found = self._database.execute(query, (json.dumps(name), stamp)).fetchone()
        return found and json.loads(found[0])

    def add(self, row: Row, stamp: str | None) -> None:
        self._position += 1
        values = json.dumps(row["input"]), stamp, self._position, json.dumps(row)
        self._database.execute("REPLACE INTO rows VALUES (?, ?, ?, ?)", values)
        if time.monotonic() - self._committed > SECONDS_BETWEEN_COMMITS:
            self._database.commit()
            self._committed = time.monotonic()

    def rows(self) -> Iterator[Row]:
        """Those of this call, in order."""
        found = self._database.execute("SELECT row FROM rows WHERE position IS NOT NULL ORDER BY position")
        return (json.loads(row) for (row,) in found)


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    try:
        with closing(sqlite3.connect(path)) as database:
            try:
                yield Journal(database)
            finally:
                database.commit()
    except sqlite3.Error as error:
        raise InputError(path, str(error)) from error
