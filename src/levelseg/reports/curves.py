"""Loss and Dice against the epoch, for one run or several."""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from levelseg.labels import LabelScheme
from levelseg.reports.colours import COLOURS
from levelseg.reports.figures import figure
from levelseg.runs import History

COLUMNS = 4
MAX_MARKED_POINTS = 40


def draw_curves(
    histories: Mapping[str, History], scheme: LabelScheme, holds_out: bool, path: Path, for_print: bool = False
) -> None:
    panels = _panels(histories, scheme, "Validation" if holds_out else "Training-case")
    colours = dict(zip(histories, itertools.cycle(COLOURS), strict=False))
    rows = math.ceil(len(panels) / COLUMNS)
    with figure(path, 3.2 * COLUMNS, 2.5 * rows + 0.4, for_print) as drawing:
        for index, (column, title) in enumerate(panels.items(), start=1):
            axes = drawing.add_subplot(rows, COLUMNS, index, title=title, xlabel="Epoch")
            for name, history in histories.items():
                _draw_line(axes, history, column, colours[name])
            axes.set_xlim(0, max(history[-1]["epoch"] for history in histories.values()) + 0.5)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.ticklabel_format(axis="y", useOffset=False)
            axes.grid(alpha=0.25)
        handles = [Line2D([], [], color=colour) for colour in colours.values()]
        drawing.legend(handles, list(colours), loc="outside upper center", ncols=min(len(colours), 6))


def _panels(histories: Mapping[str, History], scheme: LabelScheme, cases: str) -> dict[str, str]:
    panels = {f"val_dice_{name}": f"{cases} Dice: {name}" for name in scheme.names}
    panels["val_dice_mean"] = f"{cases} Dice: foreground mean"
    panels |= {"train_loss": "Training loss", "val_loss": f"{cases} loss"}
    columns = [column for history in histories.values() for column in history[-1]]
    for prefix, title in (("train_term_", "Training term"), ("train_share_", "Gradient share")):
        panels |= {column: f"{title}: {column.removeprefix(prefix)}" for column in columns if column.startswith(prefix)}
    return panels


def _draw_line(axes: Axes, history: History, column: str, colour: str) -> None:
    rows = [row for row in history if column in row]
    marker = "o" if len(rows) <= MAX_MARKED_POINTS else None
    axes.plot([row["epoch"] for row in rows], [row[column] for row in rows], color=colour, marker=marker, markersize=3)
