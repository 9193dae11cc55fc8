"""What a server sends and takes for CT scans, and for frames."""

from pathlib import Path

import numpy as np

from levelseg.errors import InputError
from levelseg.imaging import Grid, Source, frames, itk, open_source
from levelseg.imaging.grid import LPS_TO_RAS, format_sizes
from levelseg.imaging.reading import blaming, split_suffix
from levelseg.imaging.writing import encode_mask
from levelseg.labels import LabelScheme

VOLUME_UPLOADS = (".nii.gz", ".nii", ".nrrd")


class Scans:
    """Slicer fetches a scan as one file. `served` are the suffixes of those, and `masks` of what can be asked for."""

    dimension = 3
    served: tuple[str, ...] = (*VOLUME_UPLOADS, ".mha")
    masks: tuple[str, ...] = served
    uploads: tuple[str, ...] = VOLUME_UPLOADS

    def __init__(self, scheme: LabelScheme) -> None:
        self.scheme = scheme

    def encode(self, mask: np.ndarray, scan: Source, suffix: str) -> bytes:
        return encode_mask(mask, scan, self.scheme, suffix)

    def open_label(self, path: Path, scan: Source) -> Source:
        return open_source(path)


class Frames(Scans):
    """A mask is a PNG file, or for Slicer a volume of one slice."""

    dimension, served, masks, uploads = 2, frames.SUFFIXES, (".png", ".nrrd"), (*frames.SUFFIXES, *VOLUME_UPLOADS)

    def encode(self, mask: np.ndarray, scan: Source, suffix: str) -> bytes:
        if suffix == ".png":
            return super().encode(mask, scan, suffix)
        return itk.encode_nrrd(mask.T[..., None], _in_slicer(scan))

    def open_label(self, path: Path, scan: Source) -> Source:
        if split_suffix(path.name)[1] in frames.SUFFIXES:
            return open_source(path)
        with blaming(path):
            return OneSlice(path, _in_slicer(scan))


class OneSlice(itk.ItkFile):
    """A frame's label map, with rows and columns as the frame has them."""

    def __init__(self, path: Path, frame: Grid) -> None:
        self.path, self._reader = path, itk.read_header(path)
        size, axes = self._reader.GetSize(), self._reader.GetDimension()
        is_upright = np.allclose(self._reader.GetDirection(), np.eye(axes).ravel(), atol=1e-3)
        if (*size, 1)[: max(3, axes)] != frame.shape or self._reader.GetNumberOfComponents() > 1 or not is_upright:
            raise InputError(path, f"must be one upright slice of {format_sizes(frame.shape)}, as the frame is")
        self.grid = frames.FrameGrid(size[1::-1])

    def read(self) -> np.ndarray:
        return itk.read_voxels(self._reader).reshape(self.grid.shape)


def medium_of(scheme: LabelScheme) -> Scans:
    return (Frames if scheme.frames else Scans)(scheme)


def _in_slicer(frame: Source) -> Grid:
    """Slicer reads through ITK, which takes a JPEG's dots per inch for a spacing, and passes over its rotation."""
    if frames.is_turned(frame.path):
        raise InputError(frame.path, "is shown turned, which Slicer passes over; save it again upright, as PNG")
    with blaming(frame.path):
        header = itk.read_header(frame.path)
    return Grid((*header.GetSize(), 1), LPS_TO_RAS @ np.diag([*header.GetSpacing(), 1, 1]))
