"""lesions.csv and report.html, which follow from results.csv and the masks' receipts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from levelseg.csv_files import read_own_csv, write_csv
from levelseg.receipts import read_receipt
from levelseg.reports.folder_page import write_folder_page
from levelseg.reports.page import require_replaceable

MEASURED = ("input", "label", "number", "side", "volume_ml", "longest_diameter_mm", "mean_hu")
COLUMNS = (*MEASURED, "stale")


class Overview:
    def __init__(self, output_dir: Path) -> None:
        self.output_dir, self.table, self.page = output_dir, output_dir / "lesions.csv", output_dir / "report.html"
        read_own_csv(self.table, COLUMNS)
        require_replaceable(self.page, "segment")

    def write(self, rows: Sequence[dict[str, str]]) -> None:
        current = (row for row in rows if row["status"] in ("done", "skipped"))
        receipts = {row["input"]: each for row in current if (each := read_receipt(self.output_dir / row["output"]))}
        lesions = [{"input": name, **lesion} for name, receipt in receipts.items() for lesion in receipt.lesions]
        write_csv(self.table, _with_notes(lesions, read_own_csv(self.table, COLUMNS)), COLUMNS)
        write_folder_page(self.page, rows, receipts)


def _with_notes(lesions: Sequence[dict[str, Any]], stored: Sequence[dict[str, str]]) -> list[dict[str, Any]]:
    """A note in a column of the user's stays with the lesion as it was measured, even once that is gone or changed."""
    noted = [row for row in stored if any(cell for column, cell in row.items() if column not in COLUMNS)]
    rows = {_key(row): row | {"stale": "yes"} for row in noted}
    for lesion in lesions:
        rows[_key(lesion)] = rows.get(_key(lesion), {}) | lesion | {"stale": ""}
    return sorted(rows.values(), key=lambda row: (row["input"], row["stale"], row["label"], f"{row['number']:>9}"))


def _key(row: dict[str, Any]) -> tuple[str, ...]:
    return tuple(f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in map(row.get, MEASURED))
