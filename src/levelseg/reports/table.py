"""A small table, as text."""

from collections.abc import Mapping, Sequence
from typing import Any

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
