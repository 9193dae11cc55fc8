"""Copy a bundle out, to edit."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from levelseg.config.bundles import copy_bundle, find_bundle
from levelseg.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="kidney_ct, or a bundle folder")
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")


def run(arguments: Namespace) -> None:
    copy_bundle(find_bundle(arguments.bundle), arguments.folder)
    say(f"Edit {arguments.folder / 'configs' / 'train.yaml'}, then give {arguments.folder} to `levelseg train`")
