"""The rows of a case list, from CSV as spreadsheets save it or from JSON."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from levelseg.errors import InputError, suggestion
from levelseg.files import read_json
from levelseg.terminal import say_once

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".xlsx", ".xls", ".ods", ".numbers")
DELIMITERS = ",;\t|"
COLUMNS = {
    "image": ("image", "images", "imaging", "scan"),
    "label": ("label", "labels", "segmentation", "mask"),
    "case": ("case",),
    "group": ("group", "patient", "subject", "participant", "pid", "mrn"),
    "fold": ("fold",),
}
ROLES = {spelling: role for role, spellings in COLUMNS.items() for spelling in spellings}
PARTS = {"train": "training", "val": "validation", "valid": "validation"}
Row = dict[str, str]


def read_rows(path: Path) -> dict[str, Row]:
    """Each row's filled cells by the keys of `COLUMNS`, under its place in the file, such as "line 3"."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt", ".json"):
        raise InputError(path, "is a spreadsheet's own file; save it as CSV UTF-8")
    rows = dict(_json_rows(path) if path.suffix.lower() == ".json" else _csv_rows(path))
    if not rows:
        raise InputError(path, "lists no case")
    return rows


def _csv_rows(path: Path) -> Iterator[tuple[str, Row]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError as error:
        raise InputError(path, f"is not UTF-8 text, from byte {error.start} on; save it as CSV UTF-8") from error
    try:
        start, delimiter = _find_header(path, lines)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        header = next(reader)
        roles = _roles(path, header)
        for cells in reader:
            place = f"line {start + reader.line_num}"
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    path, f"{place} has more cells than the header; put quotes round a cell with {delimiter!r}"
                )
            row = {role: cell.strip() for role, cell in zip(roles, cells, strict=False) if role and cell.strip()}
            is_comment = "image" not in row and "".join(cells).startswith("#")
            if row and cells != header and not is_comment:
                yield place, row
    except csv.Error as error:
        raise InputError(path, f"is not valid CSV: {error}") from error


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The first line that names an image column, and what parts its cells. A title may stand above it."""
    for number, line in enumerate(lines):
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if "image" in map(ROLES.get, map(_plain, cells)):
                return number, delimiter
    raise InputError(path, "must have a header with the columns image and label, but no line names an image column")


def _json_rows(path: Path) -> Iterator[tuple[str, Row]]:
    """A list of objects, or MONAI's data list. Its `validation` cases become fold 0, and the others fold 1."""
    content = read_json(path)
    parts = content if isinstance(content, dict) else {"training": content}
    parts = {PARTS[name]: parts[name] for name in PARTS if name in parts} | parts
    for fold, part in enumerate(("validation", "training")):
        entries = parts.get(part, [])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise InputError(path, f'{part} must be a list of such as {{"image": "a.nii.gz", "label": "a_seg.nii.gz"}}')
        for number, entry in enumerate(entries, start=1):
            yield (
                f"{part} entry {number}",
                ({"fold": str(fold)} if parts.get("validation") else {}) | _json_row(path, entry),
            )


def _json_row(path: Path, entry: Mapping[str, Any]) -> Row:
    values = (value[0] if isinstance(value, list) and len(value) == 1 else value for value in entry.values())
    pairs = zip(_roles(path, entry), values, strict=True)
    return {role: str(value).strip() for role, value in pairs if role and value not in (None, "")}


def _roles(path: Path, header: Iterable[str]) -> list[str | None]:
    """Other columns are passed over, unless they look like ours misspelt: a lost group would leak between folds."""
    taken: dict[str, str] = {}
    roles = [(column, ROLES.get(_plain(column))) for column in header]
    for column, role in roles:
        if role in taken:
            raise InputError(path, f"has two {role} columns, {taken[role]!r} and {column!r}; rename one")
        if role:
            taken[role] = column
    for column, role in roles:
        wanted = (spelling for spelling in ROLES if ROLES[spelling] not in taken)
        if role is None and (hint := suggestion(_plain(column), wanted, 0.8)):
            raise InputError(path, f"has an unknown column {column!r}{hint}")
    if unused := [column.strip() for column, role in roles if column.strip() and not role]:
        cure = "to keep patients together, name theirs group"
        say_once(f"{path}: passing over the columns {', '.join(unused)}; {cure}")
    return [role for _, role in roles]


def _plain(column: str) -> str:
    """`Patient ID` is `patient`, and `image_path` is `image`."""
    word = re.sub(r"[\W_]", "", column.casefold())
    return word if word in ROLES else re.sub("(id|number|no|nr|code|path|file|filename|name)$", "", word)
