"""A DICOM SEG as a label map."""

from pathlib import Path

import numpy as np
from pydicom import Dataset

from levelseg.dicom import tags
from levelseg.dicom.geometry import SAME_POSITION_MM, Plane, depths_mm, read_plane, sparse_grid
from levelseg.dicom.pixels import UNDECODABLE, decode_frame
from levelseg.dicom.privacy import discreetly
from levelseg.errors import InputError
from levelseg.imaging.source import Source

# Binary or fractional, and label map.
_SEG_CLASSES = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")


def is_seg(dataset: Dataset) -> bool:
    stated = (tags.text(dataset, "SOPClassUID"), tags.text(dataset.file_meta, "MediaStorageSOPClassUID"))
    return any(sop_class in _SEG_CLASSES for sop_class in stated)


class DicomSeg(Source):
    """Segment numbers, indexed by column, row and slice. The grid runs from the first stored frame to the last."""

    def __init__(self, path: Path | str, header: Dataset | None = None) -> None:
        self.path = Path(path)
        with discreetly(self.path, "is damaged: its header cannot be read"):
            header = _read_header(self.path) if header is None else header
            planes = _read_planes(self.path, header)
            self._slice_of_frame = _slice_indices(header, planes)
            self.grid = sparse_grid(self.path, planes, self._slice_of_frame)
            self._names = {int(one.SegmentNumber): tags.text(one, "SegmentLabel") for one in header.SegmentSequence}

    @property
    def segment_names(self) -> dict[int, str]:
        return {number: name for number, name in self._names.items() if number}

    def read(self) -> np.ndarray:
        labels = np.zeros(self.grid.shape[::-1], np.min_scalar_type(max(self._names, default=0)))
        with discreetly(self.path, UNDECODABLE):
            dataset = tags.read_dataset(self.path, pixels=True)
            for frame, index in enumerate(self._slice_of_frame):
                self._paint(labels[index], _frame_labels(self.path, dataset, frame))
        return labels.T

    def _paint(self, image: np.ndarray, labels: np.ndarray) -> None:
        inside = labels != 0
        old, new = image[inside], labels[inside]
        if (clashes := np.flatnonzero((old != 0) & (old != new))).size:
            pair = " and ".join(map(str, sorted([old[clashes[0]], new[clashes[0]]])))
            raise InputError(self.path, f"must give each voxel one segment, but segments {pair} overlap")
        image[inside] = new


def _read_header(path: Path) -> Dataset:
    header, has_pixels = tags.read_header(path)
    if not is_seg(header):
        raise InputError(path, "must be a DICOM SEG, but is not; for a scan, give its folder")
    if not has_pixels:
        raise InputError(path, f"is damaged: it ends after {path.stat().st_size:,} bytes, without all its pixels")
    return header


def _read_planes(path: Path, header: Dataset) -> list[Plane]:
    planes = [read_plane(path, header, frame) for frame in range(max(1, tags.frame_count(header)))]
    if not all(plane.stacks_with(planes[0]) for plane in planes):
        raise InputError(path, "must have frames of one orientation and pixel spacing, but they differ")
    return planes


def _slice_indices(header: Dataset, planes: list[Plane]) -> np.ndarray:
    """Other writers leave out empty frames, so a gap may be several slices wide."""
    depths = depths_mm(planes)
    order = np.argsort(depths)
    gaps_mm = np.diff(depths[order])
    steps_mm = gaps_mm[gaps_mm >= SAME_POSITION_MM]
    indices = np.zeros(len(planes), int)
    if steps_mm.size:
        indices[order[1:]] = np.cumsum(np.rint(gaps_mm / _step_mm(header, steps_mm)))
    return indices


def _step_mm(header: Dataset, gaps_mm: np.ndarray) -> float:
    stated = tags.numbers(tags.frame_group(header, 0, "PixelMeasuresSequence"), "SpacingBetweenSlices")
    if stated and stated[0] >= SAME_POSITION_MM:
        slices = gaps_mm / stated[0]
        if np.abs(slices - np.maximum(1, np.rint(slices))).max() <= 0.25:
            return stated[0]
    return float(gaps_mm[gaps_mm < 1.5 * gaps_mm.min()].mean())


def _frame_labels(path: Path, dataset: Dataset, frame: int) -> np.ndarray:
    stored = decode_frame(path, dataset, frame)
    if dataset.SegmentationType == "LABELMAP":
        return stored
    number = tags.frame_group(dataset, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber
    half = dataset.MaximumFractionalValue // 2 if dataset.SegmentationType == "FRACTIONAL" else 0
    return (stored > half) * np.uint16(number)
