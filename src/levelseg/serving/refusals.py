"""Faults in a request that have an HTTP status of their own. Any other of ours is a 400."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from levelseg.errors import LevelsegError


class Refusal(LevelsegError):
    def __init__(self, cause: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(cause)
        self.status = status


def require_only(params: Any, allowed: Iterable[str]) -> None:
    """MONAI Label's client adds its id to every request."""
    if not isinstance(params, Mapping):
        raise Refusal("params must be a JSON object")
    allowed = [*allowed, "client_id"]
    if unknown := [key for key in params if key not in allowed]:
        raise Refusal(f"this request takes only {', '.join(allowed)}, but has {unknown[0]!r}")
