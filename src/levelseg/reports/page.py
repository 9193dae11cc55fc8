"""A web page in one file, which loads nothing. It is built as a tree, so text can only ever be text."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from levelseg.errors import UsageError
from levelseg.files import write_bytes

START = "<!DOCTYPE html>\n<!-- Written by levelseg {command}, which replaces it. -->\n"


def tag(name: str, /, *children: Element | str, **attributes: str) -> Element:
    element = Element(name, {key.strip("_").replace("_", "-"): value for key, value in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def picture(url: str, caption: str) -> Element:
    return tag("figure", tag("img", src=url, alt=caption), tag("figcaption", caption))


def table(rows: Sequence[Mapping[str, Any]], classes: Iterable[str] = ()) -> Element:
    """A click on a heading sorts it. A cell is an element, or is shown as text. `classes` are the rows'."""
    columns, marks = dict.fromkeys(column for row in rows for column in row), iter(classes)
    head = tag("tr", *(tag("th", tag("button", column), scope="col") for column in columns))
    body = (tag("tr", *(_cell(row.get(column)) for column in columns), class_=next(marks, "")) for row in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body)), class_="scrolls")


def require_replaceable(path: Path, command: str) -> None:
    if path.exists():
        with path.open("rb") as stream:
            if stream.read(len(start := START.format(command=command).encode())) != start:
                raise UsageError(f"{path}: is not from levelseg {command}, and would be replaced; move it away")


def write_page(path: Path, command: str, title: str, *body: Element) -> None:
    style, script = (resources.files(__package__).joinpath(f"page.{kind}").read_text("ascii") for kind in ("css", "js"))
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{allowed}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("title", title),
        tag("style", style),
    )
    ending = tag("footer", "For research use only."), tag("script", script)
    page = tag("html", head, tag("body", tag("h1", title), *body, *ending), lang="en")
    write_bytes(path, START.format(command=command).encode() + tostring(page, "us-ascii", "html"))


def _cell(value: Any) -> Element:
    if isinstance(value, Element):
        return tag("td", value)
    return tag("td", "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value))
