"""What all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from levelseg.files import atomic

# Okabe and Ito's palette, which stays distinct to colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
CLASS_COLOURS = ("#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#F0E442", "#D55E00", "#0072B2")
STYLE = {
    "text.parse_math": False,  # Names of runs and cases stay text.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def figure(path: Path, width_inches: float, height_inches: float) -> Iterator[Figure]:
    """A figure that is saved, whole, on leaving. It needs no display, and leaves pyplot alone."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        drawing = Figure((width_inches, height_inches), dpi=120, layout="constrained")
        yield drawing
        with atomic(path) as partial:
            drawing.savefig(partial)
