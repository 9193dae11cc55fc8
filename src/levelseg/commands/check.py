"""List a data set's cases and every problem in it, and draw a contact sheet."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from levelseg.config.bundles import DEFAULT_BUNDLE, training_files
from levelseg.config.workflow import open_config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help="a folder of scans and label maps, or a case list")
    parser.add_argument(
        "--output", metavar="OUT", type=Path, default=Path("levelseg_check"), help="by default, levelseg_check"
    )
    parser.add_argument("--bundle", default=DEFAULT_BUNDLE, help=f"a bundle or a run; by default, {DEFAULT_BUNDLE}")
    parser.add_argument("--recipe", action="append", default=[], help="as for `levelseg train`")
    parser.set_defaults(overrides={})
    parser.epilog = "Config keys, such as --label_map, can be set as for `levelseg train`."


def run(arguments: Namespace) -> None:
    overrides = {"dataset_dir": arguments.data, "fold": 0, **arguments.overrides}
    build = open_config(training_files(arguments.bundle, arguments.recipe), overrides)

    from levelseg.data.inspection import inspect_data

    scheme = build("label_scheme")
    inspect_data(build("split"), scheme, () if scheme.frames else build("window_hu"), arguments.output)
