"""Steering glibc's allocator, which serves torch on a CPU. Elsewhere these do nothing."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

TRIM_THRESHOLD, MMAP_THRESHOLD, MMAP_MAX = -1, -3, -4
# Where glibc's own adjustment ends up, once it has seen large arrays. Any setting turns that adjustment off.
USUAL = {TRIM_THRESHOLD: 2**26, MMAP_THRESHOLD: 2**25, MMAP_MAX: 2**16}
REUSING = {TRIM_THRESHOLD: -1, MMAP_MAX: 0}
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_is_reusing = ContextVar("is_reusing", default=False)


def release_freed_memory() -> None:
    """It keeps what scans and windows of ever new shapes have freed, about 0.4 GB, under the next one's peak."""
    if _GLIBC and not _is_reusing.get():
        _GLIBC.malloc_trim(0)


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """For many windows of one shape, each of which would spend a quarter of its time on fresh pages."""
    _set(REUSING)
    token = _is_reusing.set(True)
    try:
        yield
    finally:
        _is_reusing.reset(token)
        _set(USUAL)
        release_freed_memory()


def _set(options: dict[int, int]) -> None:
    if _GLIBC:
        for option, value in options.items():
            _GLIBC.mallopt(option, value)
