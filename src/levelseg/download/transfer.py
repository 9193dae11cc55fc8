"""Bringing one file here: resumed, tried again, and checked before it gets its name."""

from collections.abc import Callable
from pathlib import Path
from threading import Event

from levelseg.download.client import Client
from levelseg.download.faults import HostError, RefusedError, StoppedError, TransientError
from levelseg.download.partial import Partial
from levelseg.download.reply import Reply
from levelseg.errors import InputError
from levelseg.hashes import file_digest

PAUSES_S = (1, 4, 10)

Check = Callable[[Path], object]


class Fetcher:
    """One serves all workers. Setting `stop` ends their transfers."""

    def __init__(self, stop: Event) -> None:
        self._client, self._stop = Client(), stop

    def fetch(self, url: str, target: Path, check: Check) -> None:
        """Raises `InputError` if this file cannot be had, and `HostError` if none can."""
        try:
            self._keep_trying(url, Partial(target), check)
        except HostError:
            raise
        except (RefusedError, TransientError) as fault:
            raise InputError(url, str(fault)) from fault

    def _keep_trying(self, url: str, partial: Partial, check: Check) -> None:
        for pause_s in PAUSES_S:
            try:
                return self._try(url, partial, check)
            except TransientError as fault:
                if not self._client.has_connected:  # No network at all is told at once.
                    raise
                self._wait(max(pause_s, fault.wait_s))
        self._try(url, partial, check)

    def _try(self, url: str, partial: Partial, check: Check) -> None:
        is_joined = partial.is_full or self._receive(url, partial)
        try:
            _require_hash(partial)
            check(partial.path)
        except InputError as fault:
            partial.discard()
            # The fault may lie in the older part, which a fresh start replaces.
            raise (TransientError if is_joined else RefusedError)(fault.cause) from fault
        self._wait(0)
        partial.publish()

    def _receive(self, url: str, partial: Partial) -> bool:
        """Fill the file, and tell whether an older part was kept."""
        held_bytes = partial.size_bytes
        with self._client.get(url, held_bytes) as reply:
            self._wait(0)
            if not reply.start:
                partial.restart(reply.version)
            elif (reply.start, reply.version) != (held_bytes, partial.version):
                partial.discard()
                raise TransientError("the server sends a part that does not go on from ours")
            self._append(reply, partial)
        return reply.start > 0

    def _append(self, reply: Reply, partial: Partial) -> None:
        stated_bytes, held_bytes = reply.version.size_bytes, reply.start
        with partial.path.open("ab") as stream:
            for chunk in reply.chunks():
                self._wait(0)
                held_bytes += stream.write(chunk)
                stream.flush()  # After Ctrl-C, nothing closes this stream.
                if stated_bytes is not None and held_bytes > stated_bytes:
                    break
        if stated_bytes is not None and held_bytes < stated_bytes:
            raise TransientError(f"the connection ended after {held_bytes:,} of {stated_bytes:,} bytes")
        if stated_bytes is not None and held_bytes > stated_bytes:
            partial.discard()
            raise RefusedError(f"the server states {stated_bytes:,} bytes, but sends more")

    def _wait(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise StoppedError


def _require_hash(partial: Partial) -> None:
    version = partial.version
    if version and version.sha256 and (found := file_digest(partial.path)) != version.sha256:
        raise InputError(partial.path, f"must have the SHA-256 {version.sha256[:12]}..., but has {found[:12]}...")
