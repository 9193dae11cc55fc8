"""Fetch a public data set, or go on fetching it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from levelseg.download.data_sets import DATA_SETS, IMAGES_URL
from levelseg.download.selection import select_cases
from levelseg.errors import require_choice, require_count


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data_set", metavar="NAME", help=f"{' or '.join(DATA_SETS)}; for non-commercial use only")
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new folder, or an unfinished download")
    parser.add_argument("--cases", metavar="LIST", help="only these case numbers, such as 0-9,15")
    parser.add_argument("--workers", metavar="N", type=int, default=4, help="cases at once (default %(default)s)")
    parser.add_argument("--images_url", metavar="URL", default=IMAGES_URL, help="a mirror of case_XXXXX.nii.gz")
    parser.add_argument("--labels_url", metavar="URL", help="a mirror of case_XXXXX/segmentation.nii.gz")


def run(arguments: Namespace) -> None:
    from levelseg.download.batch import download
    from levelseg.download.cases import Hosts
    from levelseg.download.client import require_base_url

    require_choice("the data set", arguments.data_set, DATA_SETS)
    require_count("--workers", arguments.workers)
    data_set = DATA_SETS[arguments.data_set]
    labels_url = data_set.labels_url if arguments.labels_url is None else arguments.labels_url
    hosts = Hosts(require_base_url("--images_url", arguments.images_url), require_base_url("--labels_url", labels_url))
    download(data_set, arguments.folder, select_cases(data_set, arguments.cases), hosts, arguments.workers)
