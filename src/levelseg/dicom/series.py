"""One CT volume in DICOM files."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset

from levelseg.dicom import tags
from levelseg.dicom.geometry import stack_grid
from levelseg.dicom.pixels import UNDECODABLE, decode_frame
from levelseg.dicom.privacy import discreetly
from levelseg.dicom.slices import SHARED_UIDS, Slice
from levelseg.errors import InputError
from levelseg.imaging.grid import format_sizes
from levelseg.imaging.hounsfield import AIR_HU
from levelseg.imaging.source import Source
from levelseg.labels import LabelScheme

_INT16 = np.iinfo(np.int16)
_TISSUE_HU = (-200, 200)


class DicomSeries(Source):
    """A stack of slices, indexed by column, row and slice. `survey` makes them.

    Attributes:
        path: the folder.
        name: unique in the folder, safe as a file name, and made of no tag but the series number.
    """

    def __init__(self, name: str, slices: Sequence[Slice]) -> None:
        self.name = name
        self.path = slices[0].path.parent
        self.grid = stack_grid(self.path, [one.plane for one in slices])
        self._slices = list(slices)
        obstacle = _why_no_seg(slices)
        self.mask_suffix = ".nii.gz" if obstacle else ".dcm"
        self.mask_note = f"a DICOM SEG cannot refer to this series, as {obstacle}" if obstacle else ""

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(one.path for one in self._slices))

    def read(self) -> np.ndarray:
        """Hounsfield units, as int16 where that is exact and otherwise as float32. Padding is air."""
        whole = all(one.slope.is_integer() and one.intercept.is_integer() for one in self._slices)
        volume = np.empty(self.grid.shape[::-1], np.int16 if whole else np.float32)
        for index, image in enumerate(self._images_hu()):
            if volume.dtype == np.int16 and not _INT16.min <= image.min() <= image.max() <= _INT16.max:
                volume = volume.astype(np.float32)
            volume[index] = image
        return volume.T

    def encode_dicom_seg(self, mask: np.ndarray, scheme: LabelScheme) -> bytes:
        # Importing highdicom takes a second, which reading should not pay.
        from levelseg.dicom.seg_writing import encode_seg

        if self.mask_note:
            raise InputError(self.path, f"{self.mask_note}; ask for NIfTI")
        if mask.shape != self.grid.shape:
            shapes = f"{format_sizes(self.grid.shape)}, but it has {format_sizes(mask.shape)}"
            raise InputError(self.path, f"needs a mask of shape {shapes}")
        return encode_seg(self._slices, mask.T, scheme)

    def _images_hu(self) -> Iterator[np.ndarray]:
        for path, slices in itertools.groupby(self._slices, key=lambda one: one.path):
            with discreetly(path, UNDECODABLE):
                dataset = tags.read_dataset(path, pixels=True)
            for one in slices:
                with discreetly(path, UNDECODABLE):
                    image = _to_hounsfield(dataset, one)
                yield image


def _to_hounsfield(dataset: Dataset, one: Slice) -> np.ndarray:
    stored = decode_frame(one.path, dataset, one.frame).reshape(one.plane.size[::-1])
    image = stored.astype(np.float32) * np.float32(one.slope) + np.float32(one.intercept)
    limits = [tags.whole_number(dataset, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if limits[0] is not None:
        # The cast mends −2000 written as 63536.
        padding = np.array([limit for limit in limits if limit is not None]).astype(stored.dtype)
        # Some writers declare 0 whatever the intercept, which would punch holes in water.
        if not _TISSUE_HU[0] < int(padding[0]) * one.slope + one.intercept < _TISSUE_HU[1]:
            image[(padding.min() <= stored) & (stored <= padding.max())] = AIR_HU
    return image


def _why_no_seg(slices: Sequence[Slice]) -> str | None:
    for keyword in ("SOPInstanceUID", *SHARED_UIDS):
        found = {one.uids[keyword] for one in slices}
        if not all(re.fullmatch(r"[0-9][0-9.]{0,63}", value) for value in found):
            return f"its {keyword} is {'blank' if '' in found else 'not a UID'}"
        if keyword in SHARED_UIDS and len(found) > 1:
            return f"its files differ in {keyword}"
    if len({one.uids["SOPInstanceUID"] for one in slices}) < len({one.path for one in slices}):
        return "its files share a SOPInstanceUID"
    if {one.frames_in_file for one in slices} != {1} and {one.frames_in_file for one in slices} != {len(slices)}:
        return "it is not exactly the frames of one multi-frame file"
    return None
