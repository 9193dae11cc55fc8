"""Draw the curves, the Dice table and one slice of several runs together."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs", metavar="RUN", type=Path, nargs="+", help="finished runs with the same validation cases"
    )
    parser.add_argument("--output", metavar="OUT", type=Path, required=True, help="the folder for the figures")
    parser.add_argument("--case", help="the case to show; by default, the one that scores in the middle")


def run(arguments: Namespace) -> None:
    from levelseg.evaluation.comparison import compare

    compare(arguments.runs, arguments.output, arguments.case)
