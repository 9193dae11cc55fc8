"""The one reader of scans and label maps, for training, inference and evaluation."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fsdecode
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

from levelseg.errors import InputError, LevelsegError, one_line
from levelseg.imaging import dicom_files, itk, nifti
from levelseg.imaging.classes import to_classes
from levelseg.imaging.frames import SUFFIXES as FRAME_SUFFIXES
from levelseg.imaging.frames import Frame, open_frame, stored_file
from levelseg.imaging.grid import Grid, from_ras, to_ras
from levelseg.imaging.hounsfield import to_hounsfield
from levelseg.imaging.source import Source
from levelseg.labels import LabelScheme

Readable = str | PathLike[str] | nibabel.Nifti1Pair | Image.Image | Source
SUFFIXES = (*nifti.SUFFIXES, *itk.SUFFIXES)


@dataclass(frozen=True, eq=False)
class Volume:
    array: np.ndarray
    source: Source

    @property
    def grid(self) -> Grid:
        return self.source.grid

    @cached_property
    def fingerprint(self) -> str:
        """Tells a scan by its content, whatever its name, format, axis order or number type."""
        sample = to_ras(self.array, self.grid)[::3, ::3, ::3]
        return hashlib.sha256(np.rint(sample.astype(np.float32)).astype("<i2").tobytes()).hexdigest()[:32]


def split_suffix(name: str) -> tuple[str, str]:
    """A file's stem, and its image suffix in lower case, which is empty if it has none."""
    suffix = next(filter(name.lower().endswith, (*SUFFIXES, *FRAME_SUFFIXES, ".dcm")), "")
    return name[: len(name) - len(suffix)], suffix


def open_source(image: Readable) -> Source:
    """Read and check the header."""
    if isinstance(image, Source):
        return image
    if isinstance(image, nibabel.Nifti1Pair):
        return nifti.NiftiInMemory(image)
    if isinstance(image, Image.Image):
        with blaming(path := Path(fsdecode(getattr(image, "filename", "")) or "the image")):
            return Frame(image, path)
    if not isinstance(image, str | PathLike):
        raise InputError(type(image).__name__, "has no geometry; give a path, or a nibabel image with its affine")
    path = Path(image)
    suffix = split_suffix(stored_file(path).name)[1]
    with blaming(stored_file(path)):
        if suffix in FRAME_SUFFIXES and not path.is_dir():
            return open_frame(path)
        if path.is_dir() or dicom_files.is_dicom(path):
            return dicom_files.open_dicom(path)
        if not suffix:
            path.stat()
            raise InputError(path, f"must be DICOM, or end in one of {', '.join(SUFFIXES)}")
        return nifti.NiftiFile(path) if suffix in nifti.SUFFIXES else itk.ItkFile(path)


def read_scan(image: Readable | Volume, frames: bool = False) -> Volume:
    """A CT in Hounsfield units, as int16 or float32; or, with `frames`, a frame in RGB."""
    if isinstance(image, Volume):
        return image
    source = _open_kind(image, frames)
    return Volume(source.read() if frames else to_hounsfield(source.path, read_numbers(source)), source)


def read_labels(image: Readable, scheme: LabelScheme, on: Source | None = None) -> Volume:
    """A label map as uint8. With `on`, it must lie on that image's grid, and is given in that image's axis order."""
    source = _open_kind(image, scheme.frames)
    if on is not None:
        require_same_grid(source, on)
    array = source.read_mask() if isinstance(source, Frame) else to_classes(source, read_numbers(source), scheme)
    return Volume(array, source) if on is None else Volume(in_order_of(on, array, source), on)


def in_order_of(scan: Source, array: np.ndarray, source: Source) -> np.ndarray:
    return from_ras(to_ras(array, source.grid), scan.grid)


def _open_kind(image: Readable, frames: bool) -> Source:
    if (
        frames
        and isinstance(image, str | PathLike)
        and split_suffix(stored_file(Path(image)).name)[1] not in FRAME_SUFFIXES
    ):
        raise InputError(Path(image), f"must be a frame, and end in one of {', '.join(FRAME_SUFFIXES)}")
    if isinstance(source := open_source(image), Frame) != frames:
        kinds = f"must be DICOM, or end in one of {', '.join(SUFFIXES)}; a picture needs the capsule_endoscopy bundle"
        raise InputError(source.path, "must be a frame, but is a scan" if frames else kinds)
    return source


def require_same_grid(label: Source, scan: Source) -> None:
    if len(scan.grid.shape) != len(label.grid.shape) or not scan.grid.matches(label.grid):
        rule = f"must lie on the grid of {scan.path.name} ({scan.grid})"
        raise InputError(label.path, f"{rule}, but has {label.grid}; export it on that grid")


def read_numbers(source: Source) -> np.ndarray:
    with blaming(source.path):
        array = source.read()
    if array.dtype.kind not in "iuf":
        raise InputError(source.path, f"must hold one real number a voxel, but holds {array.dtype}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """A damaged file makes the format libraries raise errors of every type."""
    try:
        yield
    except LevelsegError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(path, error.strerror) from error
        cause = one_line(error).rpartition("ERROR: ")[2]  # ITK first names a line of its own source.
        raise InputError(path, f"cannot be read: {cause}; copy or convert it again") from error
