"""A mask as a DICOM SEG."""

import io
from collections.abc import Sequence

import highdicom
import numpy as np
from pydicom import DataElement, Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import format_number_as_ds

from levelseg import __version__
from levelseg.dicom import tags
from levelseg.dicom.geometry import Plane, depths_mm
from levelseg.dicom.privacy import discreetly
from levelseg.dicom.segments import describe_segments
from levelseg.dicom.slices import Slice
from levelseg.errors import InputError
from levelseg.labels import LabelScheme

# Required, but may be blank. Anonymisers drop them, or fill them with text that highdicom refuses.
_TYPE_2 = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_UTF_8 = "ISO_IR 192"
# Viewers list series by number, and scanners keep well below this.
_SERIES_NUMBER_OFFSET = 1000


def encode_seg(slices: Sequence[Slice], mask: np.ndarray, scheme: LabelScheme) -> bytes:
    """A binary SEG with a frame for every slice and class. `mask` is indexed by slice, row and column."""
    folder = slices[0].path.parent
    if mask.min() < 0 or mask.max() >= len(scheme.labels):
        found = f"{mask.min()} to {mask.max()}"
        raise InputError(folder, f"needs a mask of values 0 to {len(scheme.labels) - 1}, but it holds {found}")
    sources = _read_sources(slices)
    if slices[0].frames_in_file > 1:
        mask = mask[np.argsort([one.frame for one in slices])]
    with discreetly(folder, "has tags that a DICOM SEG cannot take; ask for NIfTI"):
        identity = _take_identity(sources[0])
        seg = _segmentation(sources, mask.astype(np.uint8, copy=False), describe_segments(folder, scheme), slices[0])
        for element in identity:
            seg.add(element)
        buffer = io.BytesIO()
        seg.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def _segmentation(
    sources: list[Dataset], mask: np.ndarray, segments: list[highdicom.seg.SegmentDescription], first: Slice
) -> Dataset:
    return highdicom.seg.Segmentation(
        source_images=sources,
        pixel_array=mask,
        segmentation_type="BINARY",
        segment_descriptions=segments,
        series_instance_uid=uid.generate_uid(prefix=None),
        series_number=min((first.series.number or 0) + _SERIES_NUMBER_OFFSET, 2**31 - 1),
        sop_instance_uid=uid.generate_uid(prefix=None),
        instance_number=1,
        manufacturer="levelseg",
        manufacturer_model_name="levelseg",
        software_versions=__version__,
        device_serial_number="0",
        series_description="levelseg segmentation",
        content_label="LEVELSEG",
        omit_empty_frames=False,
        specific_character_set=_UTF_8,
    )


def _read_sources(slices: Sequence[Slice]) -> list[Dataset]:
    """The images' headers, with the one layout that highdicom asks of them and copies into the SEG."""
    step_mm = np.ptp(depths_mm([one.plane for one in slices])) / (len(slices) - 1)
    sources: list[Dataset] = []
    for path in dict.fromkeys(one.path for one in slices):
        with discreetly(path, "is damaged: its header cannot be read"):
            sources.append(tags.read_dataset(path))
            _set_layout(sources[-1], slices[0].plane, step_mm)
    return sources


def _set_layout(source: Dataset, plane: Plane, step_mm: float) -> None:
    orientation = measures = source
    if tags.frame_count(source):
        orientation, measures = Dataset(), Dataset()
        source.SharedFunctionalGroupsSequence = [Dataset()]
        source.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence = [orientation]
        source.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence = [measures]
    orientation.ImageOrientationPatient = [format_number_as_ds(value) for value in plane.cosines]
    measures.PixelSpacing = [format_number_as_ds(value) for value in plane.spacing_mm[::-1]]
    # Readers build the SEG's grid from these two, and the scan's own tags often differ from its slice distance.
    measures.SliceThickness = measures.SpacingBetweenSlices = format_number_as_ds(round(float(step_mm), 6))


def _take_identity(source: Dataset) -> list[DataElement]:
    """Blank the patient and study tags, and give them back as they were: an archive files the SEG by them."""
    source.decode()
    identity = []
    for keyword in _TYPE_2:
        vr = dictionary_VR(keyword)
        identity.append(DataElement(keyword, vr, tags.text(source, keyword), validation_mode=config.IGNORE))
        source.add_new(keyword, vr, None)
    return identity
