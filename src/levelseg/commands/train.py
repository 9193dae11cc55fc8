"""Train a bundle into a run folder, or resume there."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from levelseg.config.bundles import read_config, training_files
from levelseg.config.references import LENGTH_KEYS, with_length
from levelseg.config.workflow import build
from levelseg.runs import Run

EPILOG = """\
config keys, of which any in the bundle's train.yaml can be set as --KEY VALUE:
  --loss NAME         baseline, lsf_gac, distance, edge, or another under `losses`
  --fold N            the fold to hold out, 0 to 4; all, to train on every case; or each, to cross-validate
  --seed N
  --max_epochs N
  --max_steps N
  --time_budget TIME  fit the whole schedule into a time, such as 10m or 1h30m
  --init RUN          start from the weights of another run
  --device NAME       auto, cpu, mps, cuda or cuda:1
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_places(parser, "RUN", "a new folder, or an unfinished run")
    parser.epilog, parser.formatter_class = EPILOG, RawDescriptionHelpFormatter


def add_places(parser: ArgumentParser, output_name: str, output_help: str) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="kidney_ct, capsule_endoscopy, or a bundle folder")
    parser.add_argument("data", metavar="DATA", type=Path, help="a folder of scans and label maps, or a case list")
    parser.add_argument("run", metavar=output_name, type=Path, help=output_help)
    parser.add_argument(
        "--recipe",
        action="append",
        default=[],
        help="default (for a GPU), small (for a CPU), reference (as published) or a YAML overlay; may be repeated",
    )
    parser.set_defaults(overrides={})


def run(arguments: Namespace) -> None:
    train(arguments.bundle, arguments.data, arguments.run, arguments.recipe, arguments.overrides)


def train(bundle_name: str, data: Path, run_dir: Path, recipes: Sequence[str], overrides: Mapping[str, Any]) -> None:
    trainer = builder(bundle_name, data, recipes, {"output_dir": run_dir, **overrides})
    if overrides.get("fold") != "each":
        trainer().run()
        return
    from levelseg.training.cross_validation import cross_validate

    cross_validate(trainer, run_dir)


def builder(bundle_name: str, data: Path, recipes: Sequence[str], overrides: Mapping[str, Any]) -> Callable[..., Any]:
    """Its result takes further config keys, and gives a trainer."""
    files = training_files(bundle_name, recipes)
    if Run(files[0].parents[1]).record_file.exists():  # Its own length must not cap the one that is asked for.
        asked = {key: value for file in files[1:] for key, value in read_config(file).items() if key in LENGTH_KEYS}
        overrides = with_length({}, {**asked, **overrides})
    return lambda **keys: build(files, {"dataset_dir": data, **overrides, **keys}, "train#trainer")
