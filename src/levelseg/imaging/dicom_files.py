"""Telling DICOM files, which needs no extra, and opening them, which does."""

from pathlib import Path
from typing import TYPE_CHECKING

from levelseg.errors import InputError, needing_extra
from levelseg.imaging.source import Source

if TYPE_CHECKING:
    from levelseg.dicom import Survey

SUFFIXES = (".dcm", ".ima")
PREFIX_BYTES = 132


def is_dicom(path: Path) -> bool:
    if path.suffix.lower() in SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(PREFIX_BYTES).endswith(b"DICM")


def _is_stub(path: Path) -> bool:
    """A slice that was cut off before its prefix. Passing over it could shorten the scan unnoticed."""
    if not path.is_file() or path.stat().st_size >= PREFIX_BYTES:
        return False
    return not path.suffix[1:].isalpha() and not path.read_bytes()[:128].strip(b"\0")


def survey(path: Path) -> "Survey":
    """What a folder's own DICOM files hold, or what one file does."""
    with needing_extra("dicom", "is DICOM, which", path):
        from levelseg import dicom
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return dicom.survey(
        [file for file in files if not file.name.startswith(".") and (is_dicom(file) or _is_stub(file))]
    )


def open_dicom(path: Path) -> Source:
    """The one CT volume in a folder, or a file that is a whole volume or a SEG."""
    found = survey(path)
    images = [*found.volumes, *(() if path.is_dir() else found.segmentations)]
    if len(images) > 1:
        names = ", ".join(volume.name for volume in found.volumes)
        raise InputError(path, f"must hold one CT series, but holds {names}; give each a folder of its own")
    if images:
        return images[0]
    if found.refused:
        raise InputError(path, found.refused[0].cause)
    raise InputError(
        path, "holds no CT volume" if path.is_dir() else "is one DICOM image; name the folder of its series"
    )
