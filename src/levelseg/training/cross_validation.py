"""Every fold of one recipe, and the score over all cases."""

from collections.abc import Callable
from pathlib import Path

from levelseg.evaluation.scores import read_scores, write_scores
from levelseg.files import require_vacant
from levelseg.runs import Run
from levelseg.terminal import say
from levelseg.training.series import by_the_leader, finish, shared_cache
from levelseg.training.trainer import Trainer


def cross_validate(build: Callable[..., Trainer], root: Path) -> None:
    """Trains `root`/fold_0 and on, passing over those that are finished. `build` takes config keys."""
    if not (root / "fold_0").is_dir():
        require_vacant(root, "a cross-validation")
    first = build(fold=0, output_dir=root / "fold_0")
    first.split.require_every_fold()
    runs = [Run(root / f"fold_{fold}") for fold in range(first.split.fold_count)]
    for fold, run in enumerate(runs):
        finish(build(fold=fold, output_dir=run.root, **shared_cache(first, root)), run.root)

    def conclude() -> None:
        say(f"Cross-validated over {len(runs)} folds")
        rows = [row | {"fold": fold} for fold, run in enumerate(runs) for row in read_scores(run.validation)]
        write_scores(sorted(rows, key=lambda row: row["case"]), root, first.chooses_on_scored_cases)

    by_the_leader(first, conclude)
