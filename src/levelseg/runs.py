"""The files of a run folder."""

from pathlib import Path
from typing import Any, Self

from levelseg.csv_files import read_csv
from levelseg.errors import InputError, UsageError
from levelseg.files import read_json

FORMAT = 1
FORMAT_KEY = "levelseg_run_format"
# In the record of a run for frames.
SKIP_KEY = "skip_below_logit"
# In a run that a server has trained.
VERDICT = "round.json"

History = list[dict[str, float]]


class Run:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        self.configs = self.root / "configs"
        self.inference_config = self.configs / "inference.yaml"
        self.weights = self.root / "models" / "model.pt"
        self.localiser = self.root / "models" / "localiser.pt"
        self.checkpoint = self.root / "models" / "checkpoint.pt"
        self.record_file = self.root / "run.json"
        self.split_file = self.root / "split.json"
        self.history_file = self.root / "history.csv"
        self.curves_file = self.root / "curves.png"
        self.tensorboard = self.root / "tensorboard"
        self.validation = self.root / "validation"

    @classmethod
    def open(cls, root: Path | str) -> Self:
        """A run that has weights, in a format that this version reads."""
        run = cls(root)
        if not run.record_file.is_file():
            raise UsageError(f"{root}: is not a run folder, as it has no run.json; `levelseg train` makes one")
        if not run.weights.is_file():
            raise InputError(root, "has no models/model.pt yet; training writes it after the first epoch")
        run.check_format()
        return run

    def check_format(self) -> None:
        stored = read_json(self.configs / "metadata.json").get(FORMAT_KEY)
        if stored != FORMAT:
            raise InputError(self.root, f"has run format {stored}, and this levelseg reads {FORMAT}; upgrade levelseg")

    def record(self) -> dict[str, Any]:
        return dict(read_json(self.record_file))

    def is_finished(self) -> bool:
        return self.record_file.is_file() and self.record()["finished"]

    def require_finished(self) -> None:
        if not self.is_finished():
            raise InputError(self.root, "has not finished training; the command that began it goes on from there")

    def history(self) -> History:
        return [{name: float(cell) for name, cell in row.items() if cell} for row in read_csv(self.history_file)]

    def validation_mask(self, case: str, suffix: str = ".nii.gz") -> Path:
        return self.validation / f"{case}_seg{suffix}"


def refuse_writing_into_run(output_dir: Path) -> None:
    """Scores and figures have the same file names as a run's own."""
    folder = output_dir.resolve()
    run = Run(folder.parent if folder == Run(folder.parent).validation else folder)
    if run.record_file.exists():
        raise UsageError(f"{output_dir}: holds a run's own results; name another output folder")
