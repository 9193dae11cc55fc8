"""A small table, as text and as a figure."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from levelseg.reports.figures import figure

Rows = Sequence[Mapping[str, Any]]


def format_table(rows: Rows) -> str:
    lines = [
        list(rows[0]),
        *(
            [f"{cell:.4f}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in row.values()]
            for row in rows
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def draw_table(rows: Rows, notes: Sequence[str], path: Path) -> None:
    lines = [*format_table(rows).splitlines(), "", *notes]
    with figure(path, 0.078 * max(map(len, lines)) + 0.4, 0.2 * len(lines) + 0.3, for_print=True) as drawing:
        drawing.text(0.02, 0.5, "\n".join(lines), family="monospace", va="center", linespacing=1.5)
