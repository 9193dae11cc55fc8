"""A `levelseg` command that is stopped when its standard input closes, so that it never outlives the server."""

import os
import signal
import sys
import threading

from levelseg.commands.main import main


def _stop_with_the_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_the_server, daemon=True).start()
    sys.exit(main())
