"""A server's answer: which version of a file it holds, and the bytes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from email.message import Message
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse

from levelseg.download.faults import RefusedError, TransientError
from levelseg.errors import one_line

CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Version:
    """What the server says of the whole file. Bytes of two versions are never joined."""

    size_bytes: int | None
    sha256: str | None
    tag: str | None


class Reply:
    """`hops` are the headers of each redirect that led to `response`."""

    def __init__(self, response: HTTPResponse, hops: Sequence[Message]) -> None:
        self._response = response
        self.start, size_bytes = _extent(response)
        headers = [*hops, response.headers]
        # Hugging Face states these on the redirect. A plain ETag may look like a SHA-256 and be another hash.
        linked_size = _stated(headers, "X-Linked-Size", r"(\d+)")
        sha256 = _stated(headers, "X-Linked-ETag", r'(?:w/)?"?([0-9a-f]{64})"?')
        tag = sha256 or response.headers["ETag"] or response.headers["Last-Modified"]
        self.version = Version(int(linked_size) if linked_size else size_bytes, sha256, tag)
        if size_bytes not in (None, self.version.size_bytes):
            raise RefusedError(f"the server states {self.version.size_bytes:,} bytes, but offers {size_bytes:,}")

    def chunks(self) -> Iterator[bytes]:
        """The body as it comes, so that a slow line still lets the worker see that it is to stop."""
        try:
            while chunk := self._response.read1(CHUNK_BYTES):
                yield chunk
        except (OSError, HTTPException) as error:
            raise TransientError(f"the connection broke: {one_line(error)}") from error


def _extent(response: HTTPResponse) -> tuple[int, int | None]:
    """Where in the file the body starts, and the size of the whole file."""
    if response.status != HTTPStatus.PARTIAL_CONTENT:
        return 0, response.length
    stated = response.headers.get("Content-Range", "")
    if not (match := re.fullmatch(r"bytes (\d+)-\d+/(?:(\d+)|\*)", stated.strip())):
        raise RefusedError(f"the server must say which part of the file it sends, but says {stated!r}")
    return int(match[1]), int(match[2]) if match[2] else None


def _stated(headers: Sequence[Message], name: str, pattern: str) -> str | None:
    matches = (re.fullmatch(pattern, hop.get(name, "").strip().lower()) for hop in headers)
    return next((match[1] for match in matches if match), None)
