"""NIfTI-1 and NIfTI-2."""

import io
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import nibabel
import numpy as np
from isal import igzip

from levelseg.errors import InputError
from levelseg.imaging.grid import Grid
from levelseg.imaging.source import Source, checked_grid, checked_shape

SUFFIXES = (".nii.gz", ".nii")
MILLIMETRES_PER_UNIT_CODE = {1: 1000.0, 3: 0.001}
GEOMETRY_FIELDS = (
    *("dim", "pixdim", "xyzt_units", "qform_code", "sform_code", "quatern_b", "quatern_c", "quatern_d"),
    *("qoffset_x", "qoffset_y", "qoffset_z", "srow_x", "srow_y", "srow_z"),
)
CHUNK_VOXELS = 2**18
SILENT = logging.Logger("nibabel header fixes", logging.CRITICAL + 1)


class NiftiFile(Source):
    """Reads with isal into one array, which takes half the time and memory of `nibabel.load`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as stream:
            self.header = _parse_header(path, stream.read(nibabel.Nifti2Header.sizeof_hdr))
        self.grid = grid_of(path, self.header)

    def read(self) -> np.ndarray:
        """Wide and scaled numbers become int16 while they are whole, as KiTS's floats are, and else float32."""
        dtype, (slope, intercept) = self.header.get_data_dtype(), self.header.get_slope_inter()
        is_scaled = slope is not None and (slope, intercept) != (1, 0)
        narrows = dtype.kind in "iuf" and (is_scaled or dtype.itemsize > 2)
        values, done = np.empty(math.prod(self.grid.shape), np.int16 if narrows else dtype), 0
        for chunk in self._chunks(dtype, values.size):
            if is_scaled and narrows:
                chunk = chunk.astype(np.float32) * np.float32(slope) + np.float32(intercept)
            part = slice(done, done := done + chunk.size)
            with np.errstate(invalid="ignore", over="ignore"):
                values[part] = chunk
                if narrows and values.dtype == np.int16 and not np.array_equal(values[part], chunk):
                    whole, values = values[: part.start], np.empty(values.size, np.float32)
                    values[: part.start], values[part] = whole, chunk
                    del whole
        return values.reshape(self.grid.shape, order="F")

    def _chunks(self, dtype: np.dtype, voxels: int) -> Iterator[np.ndarray]:
        with self._open() as stream:
            stream.seek(max(self.header.get_data_offset(), self.header.single_vox_offset))
            for start in range(0, voxels, CHUNK_VOXELS):
                size = min(CHUNK_VOXELS, voxels - start) * dtype.itemsize
                if len(content := stream.read(size)) < size:
                    raise EOFError("the file ends before its last voxel")
                yield np.frombuffer(content, dtype)
            stream.read(CHUNK_VOXELS)  # gzip checks its checksum only at the end.

    def _open(self) -> IO[bytes]:
        return igzip.open(self.path) if self.path.name.lower().endswith(".gz") else self.path.open("rb")


class NiftiInMemory(Source):
    """An image that the caller has loaded or made with nibabel."""

    def __init__(self, image: Any) -> None:
        self.path = Path(image.get_filename() or "the image")
        self.image = image
        image.update_header()
        self.header = image.header
        self.grid = grid_of(self.path, self.header)

    def read(self) -> np.ndarray:
        return np.asarray(self.image.dataobj).copy("K").reshape(self.grid.shape)


def grid_of(path: Path, header: Any) -> Grid:
    """The sform if it is set, else the qform, in millimetres."""
    shape = checked_shape(path, header.get_data_shape())
    fixed = header.copy()
    fixed.check_fix(logger=SILENT, error_level=100)
    if not fixed["sform_code"] and not (fixed["qform_code"] and header["pixdim"][1:4].all()):
        raise InputError(path, "spacing unknown: its header has no sform or qform; convert it again from the original")
    affine = fixed.get_best_affine().astype(float)
    affine[:3] *= MILLIMETRES_PER_UNIT_CODE.get(int(header["xyzt_units"]) % 8, 1.0)
    return checked_grid(path, shape, affine)


def encode(mask: np.ndarray, source: Source, compress: bool, slope: float = 1, intercept: float = 0) -> bytes:
    """Takes a NIfTI source's geometry fields as they are, and none of its text, which may name the patient."""
    like = source.header if isinstance(source, NiftiFile | NiftiInMemory) else _header_for(source.grid)
    header = nibabel.Nifti2Header() if isinstance(like, nibabel.Nifti2Header) else nibabel.Nifti1Header()
    for field in GEOMETRY_FIELDS:
        header[field] = like[field]
    header.set_data_dtype(np.uint8)
    header.set_slope_inter(slope, intercept)
    stream = io.BytesIO()
    header.write_to(stream)
    stream.write(np.asfortranarray(mask, np.uint8).T.data)
    return igzip.compress(stream.getbuffer(), 1, mtime=0) if compress else stream.getvalue()


def _header_for(grid: Grid) -> Any:
    header = nibabel.Nifti1Header()
    header.set_data_shape(grid.shape)
    header.set_xyzt_units("mm")
    header.set_qform(grid.affine, "scanner")
    header.set_sform(grid.affine, "scanner")
    if not np.allclose(header.get_qform(), grid.affine, atol=1e-3):  # A qform cannot hold the shear of a gantry tilt.
        header["qform_code"] = 0
    return header


def _parse_header(path: Path, block: bytes) -> Any:
    for kind in (nibabel.Nifti2Header, nibabel.Nifti1Header):
        if kind.may_contain_header(block):
            return kind(block[: kind.sizeof_hdr], check=False)
    raise InputError(path, "is not a NIfTI file: it does not start with a NIfTI header")
