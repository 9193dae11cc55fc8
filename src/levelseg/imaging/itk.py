"""NRRD and MetaImage, through SimpleITK."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip
from nibabel.affines import from_matvec, voxel_sizes

from levelseg.errors import InputError
from levelseg.imaging.grid import LPS_TO_RAS, Grid
from levelseg.imaging.source import Source, checked_grid, checked_shape

# Each suffix, and the single-file suffix of its format.
SUFFIXES = {".nrrd": ".nrrd", ".nhdr": ".nrrd", ".mha": ".mha", ".mhd": ".mha"}
READERS = {".nrrd": "Nrrd", ".nhdr": "Nrrd", ".mha": "Meta", ".mhd": "Meta", ".nii": "Nifti", ".gz": "Nifti"}
READERS |= {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".tif": "TIFF", ".tiff": "TIFF"}

MILLIMETRES_PER_UNIT = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "microns": 0.001}
HEADER_BYTES = 2**16


class ItkFile(Source):
    """ITK makes up a spacing where the header has none, and passes over units, so both are read from the text."""

    def __init__(self, path: Path) -> None:
        self.path, self.mask_suffix = path, SUFFIXES[path.suffix.lower()]
        with path.open("rb") as stream:
            self._header = stream.read(HEADER_BYTES)
        self._reader = read_header(path)
        components = self._reader.GetNumberOfComponents()
        shape = checked_shape(path, [*self._reader.GetSize(), *([components] if components > 1 else [])])
        self.grid = checked_grid(path, shape, self._affine())

    @property
    def files(self) -> list[Path]:
        name = self._field("ElementDataFile|data ?file")
        return [self.path] if name in (None, "LOCAL") else [self.path, self.path.parent / str(name)]

    @property
    def segment_names(self) -> dict[int, str]:
        """As 3D Slicer stores them in a .seg.nrrd."""
        fields = {key: self._reader.GetMetaData(key) for key in self._reader.GetMetaDataKeys()}
        segments = [key.removesuffix("_LabelValue") for key in fields if re.fullmatch(r"Segment\d+_LabelValue", key)]
        try:
            return {int(fields[f"{segment}_LabelValue"]): fields.get(f"{segment}_Name", "") for segment in segments}
        except ValueError as error:
            raise InputError(self.path, f"must number its segments with whole numbers: {error}") from error

    def read(self) -> np.ndarray:
        return read_voxels(self._reader).reshape(self.grid.shape[::-1]).T

    def _affine(self) -> np.ndarray:
        if self._field("space directions|ElementSpacing|ElementSize") is None:
            raise InputError(self.path, "spacing unknown: its header has none; convert it again from the original")
        unit = next(iter(re.findall(r'"(.*?)"', self._field("space units") or "")), "")
        if unit not in MILLIMETRES_PER_UNIT:
            raise InputError(self.path, f"must give its space units as mm, cm, m or um, but has {unit!r}")
        axes = self._reader.GetDimension()
        matrix = np.reshape(self._reader.GetDirection(), (axes, axes)) * self._reader.GetSpacing()
        affine = LPS_TO_RAS @ from_matvec(matrix[:3, :3], self._reader.GetOrigin()[:3])
        affine[:3] *= MILLIMETRES_PER_UNIT[unit]
        return affine

    def _field(self, names: str) -> str | None:
        found = re.search(rf"^(?:{names}) *[:=] *(.*?)\s*$".encode(), self._header, re.MULTILINE)
        return found[1].decode(errors="surrogateescape") if found else None


def read_header(path: Path) -> Any:
    """The name decides the format, so that no content can choose a reader that leads to other files."""
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    if (name := READERS.get(path.suffix.lower())) is None:
        raise InputError(path, "is in a format that ITK and Slicer do not read; save it as PNG")
    reader.SetImageIO(f"{name}ImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def read_voxels(reader: Any) -> np.ndarray:
    import SimpleITK

    return SimpleITK.GetArrayFromImage(reader.Execute())


def encode_nrrd(mask: np.ndarray, grid: Grid) -> bytes:
    """Several times faster than through ITK, whose zlib would keep an annotator waiting."""
    *directions, origin = (f"({x!r},{y!r},{z!r})" for x, y, z in (LPS_TO_RAS @ grid.affine)[:3].T.tolist())
    fields = {
        "type": "unsigned char",
        "dimension": 3,
        "space": "left-posterior-superior",
        "sizes": " ".join(map(str, mask.shape)),
        "space directions": " ".join(directions),
        "kinds": "domain domain domain",
        "encoding": "gzip",
        "space origin": origin,
    }
    header = "".join(["NRRD0004\n", *(f"{name}: {value}\n" for name, value in fields.items()), "\n"])
    return header.encode() + igzip.compress(np.asfortranarray(mask, np.uint8).T.data.cast("B"), 1, mtime=0)


def encode_mha(mask: np.ndarray, grid: Grid) -> bytes:
    import SimpleITK

    affine = LPS_TO_RAS @ grid.affine
    spacing = voxel_sizes(affine)
    image = SimpleITK.GetImageFromArray(np.ascontiguousarray(mask.T, np.uint8))
    image.SetSpacing(spacing.tolist())
    image.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    with tempfile.TemporaryDirectory() as folder:  # ITK writes only to a path.
        path = Path(folder, "mask.mha")
        SimpleITK.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
        return path.read_bytes()
