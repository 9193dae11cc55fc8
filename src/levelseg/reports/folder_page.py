"""The report on a segmented folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from levelseg.labels import LabelScheme
from levelseg.receipts import Receipt
from levelseg.reports.colours import class_colour
from levelseg.reports.page import picture, table, tag, write_page
from levelseg.terminal import count

Row = Mapping[str, str]


def write_folder_page(path: Path, rows: Sequence[Row], receipts: Mapping[str, Receipt]) -> None:
    """`rows` are those of results.csv, and `receipts` those of the masks that are as the model wrote them."""
    rows = sorted(rows, key=lambda row: (not _needs_a_look(row), -float(row.get("uncertainty") or 0)))
    listed = [_summary(row, f"#scan-{number}") for number, row in enumerate(rows)]
    marks = ["marked" * _needs_a_look(row) for row in rows]
    order = (
        f"{count(len(rows), 'input')}, of which {marks.count('marked')} flagged or failed. Those come first, and then"
    )
    write_page(
        path,
        "segment",
        f"Segmented scans: {path.resolve().parent.name}",
        tag("p", f"{order} the most uncertain. Click a heading to sort, or a name for its pictures."),
        table(listed, marks),
        *(_section(row, receipts.get(row["input"]), f"scan-{number}") for number, row in enumerate(rows)),
    )


def _needs_a_look(row: Row) -> bool:
    return bool(row["flags"]) or row["status"] == "failed"


def _summary(row: Row, link: str) -> dict[str, Element | str]:
    shown = ["status", "flags", "uncertainty", *(column for column in row if column.endswith(("_ml", "_lesions")))]
    return {"scan": tag("a", row["input"], href=link), **{name.replace("_", " "): row.get(name, "") for name in shown}}


def _section(row: Row, receipt: Receipt | None, anchor: str) -> Element:
    parts = [tag("p", text, class_="marked") for text in (row.get("flag_reasons"), row["cause"]) if text]
    if receipt and receipt.pictures:
        names = enumerate(LabelScheme(**receipt.label_scheme).names)
        keys = [tag("span", name, class_="key", style=f"border-color: {class_colour(value)}") for value, name in names]
        parts += [tag("p", *keys[1:]), *(picture(url, caption) for caption, url in receipt.pictures.items())]
        if len(receipt.lesions) > len(receipt.pictures):
            parts.append(tag("p", f"These are the largest of {len(receipt.lesions)} lesions. lesions.csv has all."))
    return tag("section", tag("h2", row["input"]), *parts, id=anchor)
