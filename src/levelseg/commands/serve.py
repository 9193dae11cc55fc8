"""Start a MONAI Label server, to correct masks in 3D Slicer and retrain on them."""

import socket
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from levelseg.errors import UsageError
from levelseg.files import exclusive
from levelseg.serving import environment
from levelseg.serving.recipe import Recipe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder; or, to begin with no model, a bundle: kidney_ct")
    parser.add_argument(
        "studies", metavar="STUDIES", type=Path, help="a folder of scans; labels and models go there too"
    )
    parser.add_argument("--port", metavar="N", type=int, default=8000, help="by default 8000; 0 takes any free one")
    parser.add_argument("--install", action="store_true", help="first fetch MONAI Label, unless that has been done")
    parser.add_argument("--recipe", action="append", default=[], help="for retraining, as in levelseg train")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; the server has no login")
    parser.add_argument(
        "--allow_host", metavar="NAME", action="append", default=[], help="another name that clients may call it by"
    )
    parser.set_defaults(overrides={})
    parser.epilog = "Any other key of train.yaml can be set as --KEY VALUE, such as --time_budget 10m or --device cpu."


def run(arguments: Namespace) -> None:
    if not arguments.studies.is_dir():
        raise UsageError(f"{arguments.studies}: must be a folder; make an empty one to begin with uploads")
    if arguments.port not in range(2**16) or not arguments.host.strip():
        raise UsageError(f"cannot listen on port {arguments.port} of {arguments.host!r}")
    recipe = Recipe.of(arguments.run, arguments.recipe, arguments.overrides)
    if arguments.install:
        environment.install(environment.default_folder())
    packages = environment.packages(environment.default_folder())
    # Browsers send a page's requests for 0.0.0.0 to loopback, so that is no name to answer to.
    names = {arguments.host, *arguments.allow_host} - {"0.0.0.0", "::"}
    with _listening(arguments.host, arguments.port) as listener, exclusive(arguments.studies, ".levelseg/server/lock"):
        sys.path.insert(0, packages)
        from levelseg.serving.server import serve

        serve(recipe, arguments.studies, listener, sorted(names))


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"cannot listen on port {port} of {host}: {error.strerror}; try another --port") from error
