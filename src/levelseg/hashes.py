"""Telling whether a file or a setting has changed."""

import hashlib
import json
from pathlib import Path
from typing import Any


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_if_present(path: Path) -> str | None:
    return file_digest(path) if path.exists() else None


def file_stamp(path: Path) -> str:
    """Changes whenever the file does, and costs no reading."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def digest(content: Any) -> str:
    """A hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()
