"""Give a run a localiser, from unlabelled scans, so that it segments only round what it finds."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a finished run for CT")
    parser.add_argument("scans", metavar="SCANS", type=Path, help="a folder of scans like those to come, or a list")
    parser.add_argument("--most_scans", metavar="N", type=int, default=24, help="each is swept once; by default, 24")
    parser.add_argument("--localiser_steps", metavar="N", type=int, default=800, help="by default, 800")
    parser.add_argument("--device", default="auto", help="auto, cpu, mps, cuda or cuda:1")


def run(arguments: Namespace) -> None:
    from levelseg.training.self_labelling import add_localiser

    add_localiser(arguments.run, arguments.scans, arguments.most_scans, arguments.localiser_steps, arguments.device)
