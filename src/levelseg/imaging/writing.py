"""The one writer of masks."""

import numpy as np

from levelseg.errors import UsageError
from levelseg.imaging import frames, itk, nifti
from levelseg.imaging.source import Source
from levelseg.labels import LabelScheme

SUFFIXES = (*nifti.SUFFIXES, ".nrrd", ".mha", ".dcm")
PROBABILITY_STEPS = 255


def encode_mask(mask: np.ndarray, source: Source, scheme: LabelScheme, name: str) -> bytes:
    """The content of a file of this name that holds `mask` with the geometry of `source`."""
    name = name.lower()
    if not name.endswith(suffixes := (".png",) if scheme.frames else SUFFIXES):
        raise UsageError(f"a mask's name must end in one of {', '.join(suffixes)}, but is {name}")
    if scheme.frames:
        return frames.encode(mask)
    if name.endswith(nifti.SUFFIXES):
        return nifti.encode(mask, source, compress=name.endswith(".gz"))
    if name.endswith(".dcm"):
        return source.encode_dicom_seg(mask, scheme)
    return itk.encode_nrrd(mask, source.grid) if name.endswith(".nrrd") else itk.encode_mha(mask, source.grid)
