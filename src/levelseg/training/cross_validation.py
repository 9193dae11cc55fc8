"""Every fold of one recipe, and the score over all cases."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from levelseg.data.cache import default_cache_dir
from levelseg.errors import UsageError
from levelseg.evaluation.scores import read_scores, write_scores
from levelseg.files import is_vacant
from levelseg.terminal import say
from levelseg.training.run_folder import RunFolder
from levelseg.training.trainer import Trainer


def cross_validate(build: Callable[..., Trainer], root: Path) -> None:
    """Trains `root`/fold_0 and on, passing over those that are finished. `build` takes config keys."""
    if not is_vacant(root) and not (root / "fold_0").is_dir():
        raise UsageError(f"{root}: already exists, and holds no fold_0; name a new or empty folder")
    first = build(fold=0, output_dir=root / "fold_0")
    first.split.require_every_fold()
    cache: dict[str, Any] = {} if first.snapshot.config["cache_dir"] else {"cache_dir": default_cache_dir(root)}
    runs = [RunFolder(root / f"fold_{fold}") for fold in range(first.split.fold_count)]
    for fold, run in enumerate(runs):
        trainer = build(fold=fold, output_dir=run.root, **cache)
        if trainer.processes.from_leader(run.is_finished):
            trainer.processes.from_leader(lambda: _require_same(trainer, run))  # noqa: B023
        else:
            trainer.run()
    if first.processes.leads:
        say(f"Cross-validated over {len(runs)} folds")
        rows = [row | {"fold": fold} for fold, run in enumerate(runs) for row in read_scores(run.validation)]
        write_scores(sorted(rows, key=lambda row: row["case"]), root, first.early_stopping.chooses_on_validation)


def _require_same(trainer: Trainer, run: RunFolder) -> None:
    """Folds of two recipes or data sets must not make one score."""
    run.require_same_recipe(trainer.snapshot)
    trainer.prepare_cases()
    run.require_same_cases(trainer.cases)
    say(f"Already finished: {run.root}")
