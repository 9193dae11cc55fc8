"""What commands that train several runs share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from levelseg.data.cache import default_cache_dir
from levelseg.terminal import say
from levelseg.training.run_folder import RunFolder
from levelseg.training.trainer import Trainer


def shared_cache(trainer: Trainer, root: Path) -> dict[str, Any]:
    """The config key that puts one cache beside `root`, unless the user named another."""
    return {} if trainer.snapshot.config["cache_dir"] else {"cache_dir": default_cache_dir(root)}


def by_the_leader(trainer: Trainer, work: Callable[[], object]) -> None:
    with trainer.processes.together():
        trainer.processes.from_leader(work)


def finish(trainer: Trainer, folder: Path) -> None:
    """Trains or resumes. A finished run is passed over, if it is of the same recipe and data."""
    run = RunFolder(folder)

    def require_same() -> None:
        run.require_same_recipe(trainer.snapshot)
        trainer.prepare_cases()
        run.require_same_cases(trainer.cases)
        say(f"Already finished: {folder}")

    if trainer.processes.from_leader(run.is_finished):
        by_the_leader(trainer, require_same)
    else:
        trainer.run()
