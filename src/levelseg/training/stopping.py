"""When to stop, and which weights to keep."""

from levelseg.errors import UsageError, require_choice, require_count, suggestion
from levelseg.runs import History


class EarlyStopping:
    """Stops once a column of the history has not improved for `patience` epochs; never, if that is None.

    It reads the history and holds no state, so that a resumed run decides alike. `keep` is "last" or "best".
    """

    def __init__(self, monitor: str, mode: str, patience: int | None, keep: str = "last") -> None:
        require_choice("early_stopping#mode", mode, ["min", "max"])
        require_choice("early_stopping#keep", keep, ["last", "best"])
        require_count("early_stopping#patience", patience, optional=True)
        if not str(monitor).startswith(("train_", "val_", "learning_rate")):
            raise UsageError(f"early_stopping#monitor must be a column of history.csv, but is {monitor}")
        self.monitor, self.mode, self.patience, self.keep = monitor, mode, patience, keep

    @property
    def chooses_on_validation(self) -> bool:
        return self.monitor.startswith("val_")

    def kept_epoch(self, history: History) -> int:
        return (self.keep == "best" and self._best_epoch(history)) or int(history[-1]["epoch"])

    def should_stop(self, history: History) -> bool:
        if self.patience is None or not history or "val_loss" not in history[-1]:
            return False
        return history[-1]["epoch"] - self._best_epoch(history) >= self.patience

    def _best_epoch(self, history: History) -> int:
        """0 until the column first has a value."""
        last = history[-1]
        if "val_loss" in last and self.monitor not in last:
            rule = "early_stopping#monitor must be a column of history.csv"
            raise UsageError(f"{rule}, but is {self.monitor}{suggestion(self.monitor, last)}")
        rows = [row for row in history if self.monitor in row]
        best = (min if self.mode == "min" else max)(rows, key=lambda row: row[self.monitor], default=None)
        return int(best["epoch"]) if best else 0
