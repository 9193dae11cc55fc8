import threading

import pytest

from levelseg.commands import download as command
from levelseg.commands.main import COMMANDS, main
from levelseg.download import transfer
from tests.download.server import Server


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transfer, "PAUSES_S", [0] * len(transfer.PAUSES_S))
    with Server([0, 1, 2, 15, 299, 400]) as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def root(tmp_path):
    return tmp_path / "kits"


@pytest.fixture
def download(server, root, monkeypatch):
    """Runs the command, always against the local server, and gives its exit status."""
    monkeypatch.setitem(COMMANDS, "download", command)

    def run(cases="0", *options, name="kits19"):
        hosts = ["--images_url", f"{server.url}/images", "--labels_url", f"{server.url}/labels/"]
        return main(["download", name, str(root), *hosts, *(["--cases", cases] if cases else []), *options])

    return run
