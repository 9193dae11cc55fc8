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
        "input",
        metavar="INPUT",
        type=Path,
        help="a scan, a DICOM series, a frame, a video, a folder of them, or a case list",
    )
    parser.add_argument(
        "output", metavar="OUT", type=Path, help="the folder for the masks, their tables and the report"
    )
    parser.add_argument(
        "--ensemble", metavar="RUN", type=Path, nargs="+", help="other runs, whose probabilities are averaged in"
    )
    parser.add_argument("--probabilities", action="store_true", help="also write a probability map for each label")
    parser.add_argument("--uncertainty", action="store_true", help="also write an uncertainty map")
    parser.add_argument("--distances", action="store_true", help="also write a signed distance map for each label")
    parser.set_defaults(overrides={})
    parser.epilog = "Any key of RUN/configs/inference.yaml can be set as --KEY VALUE, such as --output_format nifti."


def run(arguments: Namespace) -> None:
    options = {key: getattr(arguments, key) for key in ("ensemble", "probabilities", "uncertainty", "distances")}
    overrides = arguments.overrides | {key: value for key, value in options.items() if value}
    for member in arguments.ensemble or ():
        Run.open(member)
    segment(arguments.run, arguments.input, arguments.output, overrides)


def segment(run_dir: Path, scans: Path, output_dir: Path, overrides: Mapping[str, Any]) -> None:
    places = {"dataset_dir": scans, "output_dir": output_dir}
    build([Run.open(run_dir).inference_config], {**places, **overrides}, "evaluator").run()
