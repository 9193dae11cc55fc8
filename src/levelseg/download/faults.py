"""What can go wrong on the way, by what is done about it."""

from levelseg.errors import LevelsegError


class RefusedError(LevelsegError):
    """The server will not give the file. Asking again would not help."""


class TransientError(LevelsegError):
    """Worth another try, after `wait_s` if the server asked for that."""

    def __init__(self, cause: str, wait_s: float = 0) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


class HostError(TransientError):
    """Every other case would fail the same way, so the download ends if this lasts."""


class StoppedError(LevelsegError):
    """The download has ended, and this worker is to leave its file as it is."""
