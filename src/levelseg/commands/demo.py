"""Train two losses on synthetic scans or frames, segment held-out ones, and compare them, in about five minutes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from levelseg.commands.segment import segment
from levelseg.commands.train import builder
from levelseg.config.bundles import DEFAULT_BUNDLE
from levelseg.files import atomic_folder, require_vacant, write_text
from levelseg.terminal import say

NOTICE = "All of this data is SYNTHETIC. Its scores show that the pipeline works, and say nothing about real patients."
SEEDS = {
    "kidney_ct": {"training": range(25), "held_out": range(1000, 1008)},
    "capsule_endoscopy": {"training": range(300), "held_out": range(1000, 1100)},
}
# The slower loss goes first and turns the budget into steps, which the other then takes too.
LOSSES = ("lsf_gac", "baseline")
MAX_STEPS = 2000
SETTINGS: dict[str, dict[str, Any]] = {
    # The recipe's own value is for a handful of cases. Twenty bring that variety themselves.
    "kidney_ct": {"enhancement#prob": 0},
    # A narrow encoder learns these frames from nothing, and so needs no download.
    "capsule_endoscopy": {"encoder_depth": 18, "encoder_widths": [16, 24, 32, 48], "encoder_weights": None}
    | {"decoder_widths": [[32, 32]] * 3 + [[16, 16], [8, 8], [8, 8]], "batch_size": 8, "squeeze": []},
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?", default=Path("demo"), help="by default, demo")
    parser.add_argument("--bundle", choices=SEEDS, default=DEFAULT_BUNDLE, help=f"by default, {DEFAULT_BUNDLE}")
    parser.add_argument("--time_budget", default="150s", help="the time for each of the two runs; by default, 150s")


def run(arguments: Namespace) -> None:
    from levelseg.evaluation import evaluate
    from levelseg.evaluation.comparison import compare

    folder = arguments.folder
    _claim(folder, arguments.bundle)
    say(f"{NOTICE}\n\n== Making phantoms")
    make_phantoms(folder / "phantoms", arguments.bundle)
    runs = _train_both(folder, arguments.bundle, arguments.time_budget)
    for loss, run_dir in runs.items():
        say(f"\n== Segmenting the held-out phantoms with {loss}")
        segment(run_dir, folder / "phantoms" / "held_out", folder / "masks" / loss, {})
        evaluate(folder / "masks" / loss, folder / "phantoms" / "held_out", folder / "scores" / loss)
    say("\n== Comparing the runs on their validation phantoms")
    compare(sorted(runs.values()), folder / "comparison")
    say(f"\n{NOTICE}")


def _claim(folder: Path, bundle: str) -> None:
    notice, text = folder / "SYNTHETIC.txt", f"{NOTICE}\nIt is the demo of {bundle}.\n"
    if not (notice.exists() and notice.read_text() == text):
        require_vacant(folder, f"a demo of {bundle}")
    write_text(notice, text)


def make_phantoms(root: Path, bundle: str) -> None:
    from levelseg.phantoms import make_phantom
    from levelseg.phantoms.frames import save_frames

    if not root.exists():
        with atomic_folder(root) as partial:
            for part, seeds in SEEDS[bundle].items():
                if bundle == "capsule_endoscopy":
                    save_frames(partial / part, seeds)
                    continue
                for seed in seeds:
                    make_phantom(seed).save(partial / part / f"phantom_{seed:04}")


def _train_both(folder: Path, bundle: str, time_budget: str) -> dict[str, Path]:
    from levelseg.training.run_folder import RunFolder

    runs = {loss: RunFolder(folder / "runs" / loss) for loss in LOSSES}
    build = builder(bundle, folder / "phantoms" / "training", ["small"], SETTINGS[bundle])
    length: dict[str, Any] = {"time_budget": time_budget, "max_steps": MAX_STEPS, "val_interval": 1}
    for loss, run in runs.items():
        say(f"\n== Training with {loss}")
        if run.is_finished():
            say(f"Already finished: {run.root}")
        else:
            trainer = build(output_dir=run.root, loss=loss, **length)
            trainer.sets_length = True
            trainer.run()
        length |= run.length()
    return {loss: run.root for loss, run in runs.items()}
