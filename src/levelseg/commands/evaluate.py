"""Score masks against label maps with the challenge's Dice."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from levelseg.config.bundles import find_bundle, label_scheme_of, read_config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("predictions", metavar="PREDICTIONS", type=Path, help="a mask, or a folder of masks")
    parser.add_argument("truth", metavar="TRUTH", type=Path, help="a label map, a folder of them, or a data set")
    parser.add_argument("output", metavar="OUT", type=Path, help="the folder for cases.csv and summary.json")
    parser.add_argument(
        "--bundle", help="a bundle or run that gives the labels; by default, the run that made the masks"
    )


def run(arguments: Namespace) -> None:
    from levelseg.evaluation import evaluate

    scheme = arguments.bundle and label_scheme_of(read_config(find_bundle(arguments.bundle) / "configs" / "train.yaml"))
    evaluate(arguments.predictions, arguments.truth, arguments.output, scheme)
