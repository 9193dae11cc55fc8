"""Telling a whole image from whatever else a server may send."""

import math
from pathlib import Path

from isal import igzip, isal_zlib

from levelseg.download.reply import CHUNK_BYTES
from levelseg.errors import InputError, one_line
from levelseg.imaging.nifti import NiftiFile
from levelseg.imaging.reading import open_source

GZIP_START = b"\x1f\x8b"
IMPOSTORS = {b"<": "a web page", b"version https://git-lfs": "a Git LFS pointer"}


def require_whole(path: Path) -> None:
    """Refuse all but a gzipped NIfTI with the right checksum and every voxel. It is never held in memory."""
    _require_gzip(path)
    unpacked_bytes = _read_through(path)
    source = open_source(path)
    assert isinstance(source, NiftiFile)
    header = source.header
    voxel_bytes = math.prod(source.grid.shape) * _item_bytes(source)
    needed_bytes = max(header.get_data_offset(), header.single_vox_offset) + voxel_bytes
    if unpacked_bytes < needed_bytes:
        raise InputError(path, f"must unpack to {needed_bytes:,} bytes, but ends after {unpacked_bytes:,}")


def require_label_of(scan: Path, label: Path) -> None:
    require_whole(label)
    scan_grid, label_grid = open_source(scan).grid, open_source(label).grid
    if not scan_grid.matches(label_grid):
        raise InputError(label, f"must lie on the grid of {scan} ({scan_grid}), but has {label_grid}")


def _require_gzip(path: Path) -> None:
    with path.open("rb") as stream:
        start = stream.read(256)
    if not start.startswith(GZIP_START):
        kinds = (kind for sign, kind in IMPOSTORS.items() if start.lstrip().startswith(sign))
        raise InputError(path, f"must be a gzipped image, but is {next(kinds, 'not gzipped' if start else 'empty')}")


def _read_through(path: Path) -> int:
    """gzip checks its checksum only at the end."""
    try:
        with igzip.open(path) as stream:
            return sum(map(len, iter(lambda: stream.read(CHUNK_BYTES), b"")))
    except (igzip.BadGzipFile, isal_zlib.error, EOFError) as error:  # type: ignore[misc]  # isal's stubs
        raise InputError(path, f"is a damaged gzip file: {one_line(error)}") from error


def _item_bytes(source: NiftiFile) -> int:
    try:
        return int(source.header.get_data_dtype().itemsize)
    except KeyError as error:
        raise InputError(source.path, f"must have a NIfTI number type, but has the code {error}") from error
