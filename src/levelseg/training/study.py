"""Losses × seeds × folds, and their comparison."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from levelseg.evaluation.comparison import compare
from levelseg.files import require_vacant
from levelseg.runs import Run
from levelseg.terminal import say
from levelseg.training.run_folder import RunFolder
from levelseg.training.series import by_the_leader, finish, shared_cache
from levelseg.training.trainer import Trainer


def run_study(
    build: Callable[..., Trainer], root: Path, losses: Sequence[str], seeds: Sequence[int], folds: Sequence[int] | None
) -> None:
    """Trains `root`/LOSS/seed_N/fold_N, and writes `root`/comparison. `build` takes config keys.

    A time budget is turned into steps by one run, and every other takes those.
    """
    if not any(root.glob("*/seed_*/fold_*")):
        require_vacant(root, "a study")
    first, folds = _checked(build, losses, seeds, folds)
    plans = {
        root / loss / f"seed_{seed}" / f"fold_{fold}": {"loss": loss, "seed": seed, "fold": fold}
        for seed, fold, loss in itertools.product(seeds, folds, losses)
    }
    shared, has_budget = shared_cache(first, root), first.limits.budget_seconds is not None
    if has_budget:
        timed = next((file.parent for file in root.glob("*/seed_*/fold_*/run.json") if _was_timed(file)), None)
        timed = timed or next(iter(plans))
        seed, fold = (int(part.partition("_")[2]) for part in timed.parts[-2:])
        trainer = build(output_dir=timed, loss=timed.parts[-3], seed=seed, fold=fold, **shared)
        trainer.sets_length = True
        finish(trainer, timed)
        shared |= RunFolder(timed).length()
    for number, (folder, keys) in enumerate(plans.items(), start=1):
        if first.processes.leads:
            say(f"\n== Run {number} of {len(plans)}: {keys['loss']}, seed {keys['seed']}, fold {keys['fold']}")
        finish(build(output_dir=folder, **keys, **shared), folder)
    by_the_leader(first, lambda: compare(list(plans), root / "comparison"))


def _checked(
    build: Callable[..., Trainer], losses: Sequence[str], seeds: Sequence[int], folds: Sequence[int] | None
) -> tuple[Trainer, Sequence[int]]:
    """A wrong name or an empty fold is refused before hours of work."""
    first = build(loss=losses[0], seed=min(seeds))
    folds = folds or range(first.split.fold_count)
    for loss in losses[1:]:
        build(loss=loss)
    for fold in folds:
        _ = build(fold=fold).split.validation
    return first, folds


def _was_timed(record_file: Path) -> bool:
    return bool(Run(record_file.parent).record()["asked"])
