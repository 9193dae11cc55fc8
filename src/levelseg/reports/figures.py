"""What all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from levelseg.files import atomic

STYLE = {
    "text.parse_math": False,  # Names of runs and cases stay text.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
}


@contextmanager
def figure(path: Path, width_inches: float, height_inches: float, for_print: bool = False) -> Iterator[Figure]:
    """A figure that is saved, whole, on leaving. It needs no display, and leaves pyplot alone.

    With `for_print`, a PDF is saved beside it.
    """
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        drawing = Figure((width_inches, height_inches), dpi=120, layout="constrained")
        yield drawing
        with atomic(path) as partial:
            drawing.savefig(partial)
        if for_print:
            drawing.set_layout_engine("none")  # It is laid out already.
            with atomic(path.with_suffix(".pdf")) as partial:
                drawing.savefig(partial, dpi=300)


def draw_text(text: str, path: Path) -> None:
    lines = text.splitlines()
    with figure(path, 0.078 * max(map(len, lines)) + 0.4, 0.2 * len(lines) + 0.3, for_print=True) as drawing:
        drawing.text(0.02, 0.5, text, family="monospace", va="center", linespacing=1.5)
