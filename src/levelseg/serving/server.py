"""Starting and ending a server."""

import ipaddress
import logging
import shutil
import signal
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import uvicorn
from monailabel.config import settings
from monailabel.interfaces.utils.app import apps

from levelseg.errors import UsageError
from levelseg.files import remove_partials
from levelseg.serving.app import App
from levelseg.serving.guards import LOOPBACK_NAMES
from levelseg.serving.recipe import Recipe
from levelseg.serving.routes import build_server
from levelseg.serving.studies import Studies
from levelseg.terminal import count, say

# How long requests may take to finish once the server is told to stop.
GRACE_SECONDS = 30


def serve(recipe: Recipe, folder: Path, listener: socket.socket, other_names: Sequence[str]) -> None:
    """Until SIGTERM or Ctrl-C. The caller holds the folder's lock."""
    if settings.MONAI_LABEL_AUTH_ENABLE:
        raise UsageError("MONAI_LABEL_AUTH_ENABLE is set, but this server has no login; put one in front of it")
    studies = Studies(folder, recipe.value("label_scheme"))
    with _own_temporary_folder(studies), closing(App(recipe, studies)) as app:
        apps[settings.MONAI_LABEL_APP_DIR + settings.MONAI_LABEL_STUDIES] = app  # Where the endpoints look for it.
        logging.getLogger("monailabel").setLevel(logging.WARNING)
        _announce(app, listener)
        app.ranking.wake()
        server = build_server(app, {name.lower() for name in (*LOOPBACK_NAMES, *other_names)})
        config = uvicorn.Config(
            server, lifespan="off", ws="none", log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS
        )
        signal.signal(
            signal.SIGTERM, signal.default_int_handler
        )  # uvicorn raises it again, which would skip `closing`.
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


@contextmanager
def _own_temporary_folder(studies: Studies) -> Iterator[None]:
    """Uploads stay in the studies folder, where only this user can read them, and go with the server."""
    folder = studies.private / "temporary"
    shutil.rmtree(folder, ignore_errors=True)
    remove_partials(studies.root, *studies.root.glob("labels/**/"))
    folder.mkdir(mode=0o700)
    tempfile.tempdir = str(folder)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _announce(app: App, listener: socket.socket) -> None:
    contents, (address, port) = app.store.contents(), listener.getsockname()[:2]
    for problem in contents.problems:
        say(f"Training cannot start until this is mended: {problem}")
    if passed := contents.passed_over:
        rule = f"a served scan is one file in the folder ({', '.join(app.store.medium.served)}), with a name of its own"
        say(f"Passing over {count(len(passed), 'scan')}, such as {passed[0]}: {rule}")
    if not ipaddress.ip_address(address).is_loopback:
        say("Anyone who can reach this port can read the scans and save labels: the server has no login")
    say(f"Model: {app.rounds.current.run.root}" if app.rounds.current else "No model yet: save some labels, and train")
    if (served := app.rounds.served) and not served.record()["trained_on"]:
        say("This model does not say which scans it has seen. Any that are here would favour it over a new one")
    place = f"[{address}]" if ":" in address else address
    say(f"Serving {count(len(contents.scans), 'scan')}, {len(contents.cases)} labelled, at http://{place}:{port}")
