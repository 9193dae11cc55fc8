"""How far a run has come."""

import math
from dataclasses import dataclass, field

from torch import Tensor

from levelseg.errors import LevelsegError
from levelseg.runs import History


@dataclass
class Position:
    """With the weights and the optimiser, this is all that a run needs to go on from any step.

    Attributes:
        history: a row for each epoch that is closed.
        term_sums: the terms of the loss, summed on the device over the steps since the last row.
        gradient_sums: the same for the sizes of their gradients, over a sample of those steps.
    """

    steps_done: int = 0
    history: History = field(default_factory=list)
    term_sums: dict[str, Tensor] = field(default_factory=dict)
    gradient_sums: dict[str, Tensor] = field(default_factory=dict)

    @property
    def open_steps(self) -> int:
        return self.steps_done - int(self.history[-1]["step"] if self.history else 0)

    def add_step(self, terms: dict[str, Tensor], gradient_sizes: dict[str, Tensor]) -> None:
        self.steps_done += 1
        for sums, values in ((self.term_sums, terms), (self.gradient_sums, gradient_sizes)):
            sums |= {name: value + sums.get(name, 0) for name, value in values.items()}

    def mean_terms(self) -> dict[str, float]:
        return {name: total.item() / self.open_steps for name, total in self.term_sums.items()}

    def close_epoch(self, row: dict[str, float]) -> None:
        self.history.append(row)
        self.term_sums, self.gradient_sums = {}, {}

    def require_finite(self, weights_are_finite: bool) -> None:
        broken = [f"the loss term {name}" for name, term in self.mean_terms().items() if not math.isfinite(term)]
        if broken or not weights_are_finite:
            cause = f"{broken[0] if broken else 'a weight'} is not finite in epoch {len(self.history) + 1}"
            raise LevelsegError(f"training stopped, as {cause}, which was not saved; try a lower --learning_rate")
