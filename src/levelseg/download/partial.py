"""The hidden file that a download grows in."""

import os
from dataclasses import asdict
from pathlib import Path

from levelseg.download.reply import Version
from levelseg.errors import InputError
from levelseg.files import read_json, write_json


class Partial:
    """Unlike `files.atomic`, it has a fixed name and outlives a failure, so that the next run finds it."""

    def __init__(self, target: Path) -> None:
        self.target = target
        self.path = target.with_name(f".partial-{target.name}")
        self._version_file = target.with_name(f".partial-{target.name}.json")

    @property
    def version(self) -> Version | None:
        try:
            return Version(**read_json(self._version_file))
        except (FileNotFoundError, InputError, TypeError):
            return None

    @property
    def size_bytes(self) -> int:
        """Bytes of an unknown version count for nothing."""
        return self.path.stat().st_size if self.version and self.path.exists() else 0

    @property
    def is_full(self) -> bool:
        version = self.version
        return version is not None and 0 < self.size_bytes == version.size_bytes

    def restart(self, version: Version) -> None:
        self.discard()
        write_json(self._version_file, asdict(version))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self._version_file.unlink(missing_ok=True)

    def publish(self) -> None:
        """Give the file its name, unless the user has put a file there in the meantime."""
        with self.path.open("rb+") as stream:
            os.fsync(stream.fileno())
        if not os.path.lexists(self.target):
            self.path.rename(self.target)
        self.discard()
