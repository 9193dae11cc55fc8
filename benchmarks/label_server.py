"""A real server in a process of its own, with MONAI Label's client. The tests use it too."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from levelseg.serving import environment

# What 3D Slicer asks of every mask.
SLICER = {"result_extension": ".nrrd", "result_dtype": "uint8"}


def client_class() -> Any:
    """From the server's packages, which must not stay in this process's way."""
    environment.install(environment.default_folder())
    sys.path.append(environment.packages(environment.default_folder()))
    try:
        from monailabel.client import MONAILabelClient
    finally:
        sys.path.pop()
    return MONAILabelClient


def wait_for(condition: Callable[[], Any], seconds: float = 300) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} is still false")
        time.sleep(0.05)
    return found


class Server:
    """`words` follow `python`. The server must print its address once it listens."""

    def __init__(self, *words: object, env: Mapping[str, str] | None = None) -> None:
        self._client_class, self._folder = client_class(), tempfile.TemporaryDirectory()
        self.log = Path(self._folder.name, "log")
        with self.log.open("w") as log:
            command = [sys.executable, *map(str, words)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env={**os.environ, **(env or {})})
        self.url = wait_for(self._address)[0]
        self.port = int(self.url.rpartition(":")[2])

    @classmethod
    def of(cls, run: object, studies: Path, *options: object, env: Mapping[str, str] | None = None) -> Self:
        return cls("-m", "levelseg", "serve", run, studies, "--install", "--port", 0, *options, env=env)

    def client(self) -> Any:
        return self._client_class(self.url, tempfile.mkdtemp(dir=self._folder.name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait(120)
        print(self.log.read_text()[-3000:], file=sys.stderr)
        self._folder.cleanup()

    def _address(self) -> re.Match | None:
        if self.process.poll() is not None:
            raise RuntimeError(f"the server has ended:\n{self.log.read_text()}")
        return re.search(r"http://127\.0\.0\.1:\d+(?=\s)", self.log.read_text())
