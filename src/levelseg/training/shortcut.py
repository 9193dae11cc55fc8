"""A part of a run that lets inference leave work out."""

from collections.abc import Sequence

from torch import nn

from levelseg.data import PreparedCase
from levelseg.training.run_folder import RunFolder


class Shortcut:
    """The trainer calls these in order. `steps` is how long it trains by itself."""

    steps = 0

    def fit(self, cases: Sequence[PreparedCase], budget_seconds: float | None) -> object:
        """Before the network is trained."""
        return None

    def fitted_keys(self) -> dict[str, int]:
        """The config's values that `fit` has changed to keep within the budget."""
        return {}

    def store(self, run: RunFolder) -> None:
        """Once the run folder is made."""

    def use_for_validation(self, run: RunFolder) -> None:
        """Before the first step, and on resuming."""

    def approve(self, run: RunFolder, network: nn.Module, cases: Sequence[PreparedCase], held_out: bool) -> None:
        """Before the final scores."""
