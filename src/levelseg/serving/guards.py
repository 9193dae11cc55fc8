"""What a request must be like before MONAI Label's endpoints see it."""

import json
import re
from collections.abc import Collection, Mapping
from http import HTTPStatus
from typing import IO, Any

from levelseg.imaging.dicom_files import PREFIX_BYTES
from levelseg.imaging.reading import split_suffix
from levelseg.serving.refusals import Refusal, require_only

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
MAX_UPLOAD_BYTES, MAX_OTHER_BYTES, MAX_NRRD_HEADER_BYTES = 2**32, 2**20, 2**16
SESSION_ID = re.compile(r"[0-9a-f-]{36}")


def check_headers(headers: Mapping[str, str], hosts: Collection[str]) -> None:
    """A web page can reach loopback, also under its own name. The server has no page, so none may call it."""
    found = HOST.fullmatch(headers.get("host", "").lower())
    if not found or (found[1] or found[2]) not in hosts:
        cure = "start the server with --allow_host to add a name"
        raise Refusal(f"this server does not answer to {headers.get('host')!r}; {cure}", HTTPStatus.FORBIDDEN)
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        raise Refusal("this server takes no request from a web page", HTTPStatus.FORBIDDEN)
    if "transfer-encoding" in headers:
        raise Refusal("a request must state its Content-Length", HTTPStatus.LENGTH_REQUIRED)
    most = MAX_UPLOAD_BYTES if headers.get("content-type", "").startswith("multipart/") else MAX_OTHER_BYTES
    if int(headers.get("content-length", 0)) > most:
        raise Refusal(f"this request must have at most {most:,} bytes", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def check_params(text: Any, allowed: Collection[str]) -> None:
    """MONAI Label would let them replace any field of the request, the image's path included."""
    try:
        params = json.loads(text or "{}")
    except (ValueError, TypeError, RecursionError) as error:
        raise Refusal(f"params is not valid JSON: {error}") from error
    require_only(params, allowed)


def check_session_id(session_id: str) -> None:
    """MONAI Label joins it to a path."""
    if not SESSION_ID.fullmatch(session_id):
        raise Refusal(f"there is no session {session_id!r}", HTTPStatus.NOT_FOUND)


def checked_name(name: str | None, content: IO[bytes], suffixes: Collection[str]) -> str:
    """A name of ours for an upload that is one whole file. A NRRD header, or DICOM, could lead to other files."""
    if (suffix := split_suffix(name or "")[1]) not in suffixes:
        raise Refusal(f"an upload's name must end in one of {', '.join(suffixes)}, but is {name!r}")
    start = content.read(MAX_NRRD_HEADER_BYTES)
    content.seek(0)
    if start[:PREFIX_BYTES].endswith(b"DICM"):
        raise Refusal("the upload is DICOM; send NIfTI or NRRD")
    if suffix == ".nrrd":
        header, *data = re.split(rb"\n\r?\n", start, maxsplit=1)
        if not data or re.search(rb"data ?file *:(?!=)", header, re.IGNORECASE):
            raise Refusal("the upload must be a NRRD file that holds its own voxels")
    return f"upload{suffix}"
