"""What a server begins with, and how it trains."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from levelseg.config.bundles import packaged_bundles, read_config, training_files
from levelseg.config.references import PATH_KEYS, SEPARATOR, THIS_MACHINE, with_length
from levelseg.config.workflow import open_config
from levelseg.errors import UsageError
from levelseg.hashes import file_digest
from levelseg.runs import Run

SET_BY_THE_SERVER = (*PATH_KEYS, "fold", "distributed")


@dataclass(frozen=True)
class Recipe:
    """`files` are a train.yaml and its overlays. `run` is the model to begin with, if there is one."""

    run: Run | None
    files: Sequence[Path]
    overrides: Mapping[str, Any]

    @classmethod
    def of(cls, run_or_bundle: str, overlays: Sequence[str], overrides: Mapping[str, Any]) -> Self:
        if taken := [key for key in overrides if key in SET_BY_THE_SERVER]:
            raise UsageError(f"the server sets {taken[0]} itself; leave out --{taken[0]}")
        is_run = Run(run_or_bundle).record_file.exists()
        if not (is_run or run_or_bundle in packaged_bundles() or Path(run_or_bundle, "configs").is_dir()):
            cure = f"to begin with no model, name a bundle: {', '.join(packaged_bundles())}"
            raise UsageError(f"{run_or_bundle}: is not a run folder; {cure}")
        run = Run.open(Path(run_or_bundle).resolve()) if is_run else None
        # A run's train.yaml holds the settings of the machine that it was trained on.
        stored = read_config(run.configs / "train.yaml") if run else {}
        machine = {key: value for key, value in THIS_MACHINE.items() if key in stored}
        return cls(run, training_files(run_or_bundle, overlays), with_length(machine, overrides))

    @property
    def bundle(self) -> Path:
        return self.files[0].parents[1]

    @cached_property
    def origin(self) -> str | None:
        """Tells the rounds that go back to this run from those of another."""
        return file_digest(self.run.weights) if self.run else None

    @cached_property
    def value(self) -> Callable[[str], Any]:
        """Builds what a key of the config holds."""
        return open_config(self.files, self.overrides)

    def overrides_for_segmenting(self, run: Run) -> dict[str, Any]:
        keys = read_config(run.inference_config)
        return {key: value for key, value in self.overrides.items() if SEPARATOR.split(key)[0] in keys}
