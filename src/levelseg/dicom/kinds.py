"""Telling what one file is."""

from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, uid

from levelseg.dicom import tags
from levelseg.dicom.privacy import discreetly
from levelseg.dicom.seg_reading import DicomSeg, is_seg
from levelseg.dicom.slices import SeriesId, Slice, read_slices
from levelseg.errors import InputError

_CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
_STANDARD_ROOT = "1.2.840.10008."


@dataclass(frozen=True)
class Other:
    """A file that is no part of a volume."""

    path: Path
    series: SeriesId
    cause: str


@dataclass(frozen=True)
class Faulty:
    """A file that cannot be used, and that a volume may need. `series` is None if the file does not say."""

    path: Path
    series: SeriesId | None
    cause: str

    def may_belong_to(self, series: SeriesId) -> bool:
        return self.series is None or self.series.key == series.key


def identify(path: Path) -> list[Slice] | DicomSeg | Other | Faulty:
    series = None
    try:
        with discreetly(path, "is damaged: its header cannot be read"):
            dataset, has_pixels = tags.read_header(path)
            # A header that ends sooner may end in the middle of the series' UID or number.
            if "Rows" in dataset or "InstanceNumber" in dataset or is_seg(dataset):
                series = SeriesId.of(dataset)
            return _identify(path, dataset, has_pixels)
    except InputError as error:
        return Faulty(path, series, error.cause)


def _identify(path: Path, dataset: Dataset, has_pixels: bool) -> list[Slice] | DicomSeg | Other:
    if cause := _why_no_slice(dataset):
        return Other(path, SeriesId.of(dataset), cause)
    if not has_pixels:
        raise InputError(path, f"is damaged: it ends after {path.stat().st_size:,} bytes, without all its pixels")
    modality = _modality(dataset)
    try:
        return DicomSeg(path, dataset) if is_seg(dataset) else read_slices(path, dataset, modality)
    except InputError as error:
        if modality == "CT" and not _is_drawn(dataset):
            raise
        what = "a segmentation that is no label map" if is_seg(dataset) else "an image with no place in the patient"
        return Other(path, SeriesId.of(dataset), f"is {what}: it {error.cause}")


def _why_no_slice(dataset: Dataset) -> str | None:
    sop_class = _sop_class(dataset)
    if is_seg(dataset):
        return None
    if sop_class == uid.MediaStorageDirectoryStorage:
        return "is a DICOMDIR index"
    if sop_class.type == "SOP Class" and "Image Storage" not in sop_class.name:
        return f"is not a scan, but of the class {sop_class.name}"
    if "Secondary Capture" in sop_class.name:
        return "is a secondary capture"
    if "LOCALIZER" in tags.values(dataset, "ImageType"):
        return "is a scout (localiser)"
    if {"MIP", "MINIP"} & set(tags.values(dataset, "ImageType")):
        return "is an intensity projection, in which sizes are not true"
    if tags.whole_number(dataset, "SamplesPerPixel") in (3, 4):
        return "is a colour picture"
    if sop_class and not sop_class.startswith(_STANDARD_ROOT) and "Modality" in dataset and "Rows" not in dataset:
        return "is not a scan, but a maker's private object"
    return None


def _is_drawn(dataset: Dataset) -> bool:
    """Dose sheets and renderings are often stored as CT images that lie nowhere."""
    placed = "ImagePositionPatient" in dataset or tags.frame_count(dataset)
    return "DERIVED" in tags.values(dataset, "ImageType") and not placed


def _sop_class(dataset: Dataset) -> uid.UID:
    meta = tags.text(dataset.file_meta, "MediaStorageSOPClassUID")
    return uid.UID(meta or tags.text(dataset, "SOPClassUID"))


def _modality(dataset: Dataset) -> str:
    modality = tags.text(dataset, "Modality")
    if _sop_class(dataset) in _CT_CLASSES and modality in ("", "OT"):
        return "CT"
    # It is shown to the user, so free text must not pass.
    return modality if modality.isalpha() and modality.isupper() and len(modality) <= 4 else "unknown"
