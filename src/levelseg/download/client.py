"""Asking a server for a file, through its redirects."""

import ssl
import string
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import Message
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from urllib import request
from urllib.error import URLError
from urllib.parse import quote, urljoin, urlsplit

from levelseg.download.faults import HostError, RefusedError, TransientError
from levelseg.download.reply import Reply
from levelseg.errors import UsageError, one_line

TIMEOUT_S = 20.0
MAX_WAIT_S = 60
MAX_REDIRECTS = 8
REDIRECTS = (301, 302, 303, 307, 308)


class Client:
    """Follows redirects itself: urllib would drop their headers, which is where the hash is stated."""

    def __init__(self) -> None:
        self.has_connected = False
        self._opener = request.OpenerDirector()
        self._opener.addheaders = [("User-Agent", "levelseg")]
        secure = request.HTTPSHandler(context=ssl.create_default_context())
        for handler in (request.ProxyHandler(), request.HTTPHandler(), secure, request.UnknownHandler()):
            self._opener.add_handler(handler)

    @contextmanager
    def get(self, url: str, start: int = 0) -> Iterator[Reply]:
        """The file from byte `start`, or from wherever the server prefers: see `Reply.start`."""
        hops: list[Message] = []
        while len(hops) <= MAX_REDIRECTS:
            with self._send(url, start) as response:
                if start and response.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    start = 0  # The file has become shorter than our part of it.
                elif response.status in REDIRECTS and "Location" in response.headers:
                    hops.append(response.headers)
                    url = _redirected(url, response.headers["Location"])
                else:
                    _require_success(url, response)
                    yield Reply(response, hops)
                    return
        raise RefusedError(f"the server redirects more than {MAX_REDIRECTS} times")

    def _send(self, url: str, start: int) -> HTTPResponse:
        asked = request.Request(quote(url, string.punctuation), headers={"Range": f"bytes={start}-"} if start else {})
        try:
            response: HTTPResponse = self._opener.open(asked, timeout=TIMEOUT_S)
        except URLError as error:
            cause = getattr(error.reason, "strerror", None) or error.reason
            raise HostError(f"cannot reach {_host(url)}: {cause}; check the network and the proxy") from error
        except (OSError, HTTPException) as error:
            self.has_connected = True
            raise TransientError(f"{_host(url)} gives no answer: {one_line(error)}") from error
        self.has_connected = True
        return response


def require_base_url(option: str, url: str) -> str:
    """The address of a folder, without its last slash."""
    if not _is_web_address(url) or "?" in url or "#" in url:
        raise UsageError(f"{option} must be the http:// or https:// address of a folder, with no password or query")
    return url.rstrip("/")


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        return parts.scheme in ("http", "https") and bool(host) and parts.port != 0 and parts.username is None
    except ValueError:
        return False


def _redirected(url: str, location: str) -> str:
    try:
        target = urljoin(url, location)
    except ValueError:
        target = ""
    if not _is_web_address(target):
        raise RefusedError(f"{_host(url)} redirects to {location[:80]!r}, which is no web address")
    if (urlsplit(url).scheme, urlsplit(target).scheme) == ("https", "http"):
        raise RefusedError(f"{_host(url)} redirects from https to plain http")
    return target


def _require_success(url: str, response: HTTPResponse) -> None:
    if response.status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        return
    answer = f"{_host(url)} answers {response.status} {response.reason}".rstrip()
    asked_wait = response.headers.get("Retry-After", "").strip()
    wait_s = min(int(asked_wait), MAX_WAIT_S) if asked_wait.isdecimal() else 0
    if response.status == HTTPStatus.TOO_MANY_REQUESTS:
        raise HostError(f"{answer}; go on later with the same command, and fewer --workers", wait_s)
    if response.status == HTTPStatus.REQUEST_TIMEOUT or response.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise TransientError(answer, wait_s)
    raise RefusedError(answer)


def _host(url: str) -> str:
    return urlsplit(url).netloc
