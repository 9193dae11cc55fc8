"""Tell whether one recipe is better than another, over any runs, seeds and folds."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+", help="finished runs, or folders of them")
    parser.add_argument("--output", metavar="OUT", type=Path, required=True, help="the folder for the report")
    parser.add_argument("--case", help="the case to show; by default, the one that scores in the middle")
    parser.add_argument("--against", metavar="ARM", help="the arm to hold the others against; by default, the first")


def run(arguments: Namespace) -> None:
    from levelseg.evaluation.comparison import compare

    compare(arguments.runs, arguments.output, arguments.case, arguments.against)
