"""Score masks against label maps with the challenge's Dice."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from levelseg.config.bundles import DEFAULT_BUNDLE, read_label_scheme, training_files


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("predictions", metavar="PREDICTIONS", type=Path, help="a mask, or a folder of masks")
    parser.add_argument("truth", metavar="TRUTH", type=Path, help="a label map, a folder of them, or a case list")
    parser.add_argument("output", metavar="OUT", type=Path, help="the folder for cases.csv and summary.json")
    parser.add_argument(
        "--bundle", help="a bundle or run that gives the labels; by default, the run that made the masks"
    )
    parser.add_argument("--recipe", action="append", default=[], help="an overlay that changes them, such as kits23")
    parser.add_argument("--several_models", action="store_true", help="the masks are meant to come from more than one")


def run(arguments: Namespace) -> None:
    from levelseg.evaluation import evaluate

    named = arguments.bundle or arguments.recipe
    scheme = read_label_scheme(training_files(arguments.bundle or DEFAULT_BUNDLE, arguments.recipe)) if named else None
    evaluate(arguments.predictions, arguments.truth, arguments.output, scheme, arguments.several_models)
