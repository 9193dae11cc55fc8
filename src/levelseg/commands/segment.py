"""Segment a scan, or a folder of scans, with a trained run."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from levelseg.config.workflow import build
from levelseg.runs import Run


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder")
    parser.add_argument(
        "input", metavar="INPUT", type=Path, help="a scan, a DICOM series, a folder of them, or a case list"
    )
    parser.add_argument("output", metavar="OUT", type=Path, help="the folder for the masks and results.csv")
    parser.set_defaults(overrides={})
    parser.epilog = "Any key of RUN/configs/inference.yaml can be set as --KEY VALUE, such as --output_format nifti."


def run(arguments: Namespace) -> None:
    segment(arguments.run, arguments.input, arguments.output, arguments.overrides)


def segment(run_dir: Path, scans: Path, output_dir: Path, overrides: Mapping[str, Any]) -> None:
    places = {"dataset_dir": scans, "output_dir": output_dir}
    build([Run.open(run_dir).configs / "inference.yaml"], {**places, **overrides}, "evaluator").run()
