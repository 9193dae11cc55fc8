"""Train two losses on synthetic scans, segment held-out ones, and compare them, in about five minutes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from levelseg.commands.segment import segment
from levelseg.commands.train import train
from levelseg.errors import UsageError
from levelseg.files import atomic_folder, is_vacant, write_text
from levelseg.runs import Run
from levelseg.terminal import say

NOTICE = "All of this data is SYNTHETIC. Its scores show that the pipeline works, and say nothing about real patients."
SEEDS = {"training": range(25), "held_out": range(1000, 1008)}
# The slower loss goes first and turns the budget into steps, which the other then takes too.
LOSSES = ("lsf_gac", "baseline")
MAX_STEPS = 2000
# The recipe's own value is for a handful of cases. Twenty bring that variety themselves.
SETTINGS = {"enhancement#prob": 0}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?", default=Path("demo"), help="by default, demo")
    parser.add_argument("--time_budget", default="150s", help="the time for each of the two runs; by default, 150s")


def run(arguments: Namespace) -> None:
    from levelseg.evaluation import evaluate
    from levelseg.evaluation.comparison import compare

    folder = arguments.folder
    _claim(folder)
    say(f"{NOTICE}\n\n== Making abdominal phantoms")
    _make_phantoms(folder / "phantoms")
    runs = _train_both(folder, arguments.time_budget)
    for loss, run_dir in runs.items():
        say(f"\n== Segmenting the held-out phantoms with {loss}")
        segment(run_dir, folder / "phantoms" / "held_out", folder / "masks" / loss, {})
        evaluate(folder / "masks" / loss, folder / "phantoms" / "held_out", folder / "scores" / loss)
    say("\n== Comparing the runs on their validation phantoms")
    compare(sorted(runs.values()), folder / "comparison")
    say(f"\n{NOTICE}")


def _claim(folder: Path) -> None:
    notice = folder / "SYNTHETIC.txt"
    if not notice.exists() and not is_vacant(folder):
        raise UsageError(f"{folder}: already exists, and is not a demo; name a new or empty folder")
    write_text(notice, f"{NOTICE}\n")


def _make_phantoms(root: Path) -> None:
    from levelseg.phantoms import make_phantom

    if not root.exists():
        with atomic_folder(root) as partial:
            for part, seeds in SEEDS.items():
                for seed in seeds:
                    make_phantom(seed).save(partial / part / f"phantom_{seed:04}")


def _train_both(folder: Path, time_budget: str) -> dict[str, Path]:
    runs = {loss: folder / "runs" / loss for loss in LOSSES}
    length: dict[str, Any] = {"time_budget": time_budget, "max_steps": MAX_STEPS, "val_interval": 1}
    for loss, run_dir in runs.items():
        say(f"\n== Training with {loss}")
        if Run(run_dir).is_finished():
            say(f"Already finished: {run_dir}")
        else:
            train(
                "kidney_ct", folder / "phantoms" / "training", run_dir, ["small"], {"loss": loss, **length, **SETTINGS}
            )
        schedule = Run(run_dir).record()["schedule"]
        length = {"max_steps": schedule["steps"], "val_interval": schedule["val_interval"]}
    return runs
