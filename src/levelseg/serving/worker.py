"""A `levelseg` command that is stopped when its standard input closes, so that it never outlives the server."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from levelseg.commands.main import main

# How long a stopped run has to save its checkpoint.
SAVING_SECONDS = 60


def run_worker(words: Sequence[object], log_file: Path, stopping: threading.Event) -> int:
    """Gives its exit status, once it has ended or been stopped."""
    command = [sys.executable, "-m", __name__, *map(str, words)]
    with log_file.open("wb") as log:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True)
    while process.poll() is None and not stopping.wait(0.1):
        pass
    try:
        process.communicate(timeout=SAVING_SECONDS)  # This closes its input, which stops it.
    except subprocess.TimeoutExpired:
        process.kill()
    return process.wait()


def _stop_with_the_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_the_server, daemon=True).start()
    sys.exit(main())
