"""What the header of an image says about each of its slices."""

from dataclasses import dataclass, field
from pathlib import Path

from pydicom import Dataset

from levelseg.dicom import tags
from levelseg.dicom.geometry import Plane, read_plane
from levelseg.errors import InputError

# The tags that can tell apart scans stored as one series, most telling first, and their groups in an enhanced image.
PHASE_TAGS = {
    "AcquisitionNumber": "",
    "FrameAcquisitionNumber": "FrameContentSequence",
    "TemporalPositionIdentifier": "",
    "TemporalPositionIndex": "FrameContentSequence",
    "StackID": "FrameContentSequence",
    "ImageType": "",
    "ConvolutionKernel": "CTReconstructionSequence",
    "AcquisitionTime": "",
}
SHARED_UIDS = ("SOPClassUID", "StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")


@dataclass(frozen=True)
class SeriesId:
    """Tells the series of a folder apart. Where an anonymiser has blanked the UID, only the number is left."""

    number: int | None = None
    uid: str = field(default="", repr=False)

    @classmethod
    def of(cls, dataset: Dataset) -> "SeriesId":
        return cls(tags.whole_number(dataset, "SeriesNumber"), tags.text(dataset, "SeriesInstanceUID"))

    @property
    def key(self) -> str:
        return self.uid or f"number {self.number}"

    @property
    def name(self) -> str:
        return "unnumbered" if self.number is None else f"series_{self.number}"


@dataclass(frozen=True, eq=False)
class Slice:
    """A classic image, or one frame of an enhanced one."""

    path: Path
    frame: int
    frames_in_file: int
    series: SeriesId
    modality: str
    instance_number: int
    plane: Plane
    slope: float
    intercept: float
    phase: dict[str, str] = field(repr=False)
    uids: dict[str, str] = field(repr=False)


def read_slices(path: Path, dataset: Dataset, modality: str) -> list[Slice]:
    count = max(1, tags.frame_count(dataset))
    if (declared := tags.whole_number(dataset, "NumberOfFrames") or 1) != count:
        raise InputError(path, f"must give the position of each of its {declared} frames, but gives {count}")
    series, number = SeriesId.of(dataset), tags.whole_number(dataset, "InstanceNumber") or 0
    uids = {keyword: tags.text(dataset, keyword) for keyword in (*SHARED_UIDS, "SOPInstanceUID")}
    slices = []
    for frame in range(count):
        plane = read_plane(path, dataset, frame)
        slope, intercept = _rescale(path, tags.frame_group(dataset, frame, "PixelValueTransformationSequence"))
        phase = {key: tags.text(tags.frame_group(dataset, frame, group), key) for key, group in PHASE_TAGS.items()}
        slices.append(Slice(path, frame, count, series, modality, number, plane, slope, intercept, phase, uids))
    return slices


def _rescale(path: Path, group: Dataset) -> tuple[float, float]:
    def read(keyword: str, default: float) -> float:
        found = tags.numbers(group, keyword)
        if not found and tags.values(group, keyword):
            raise InputError(path, f"must have a number in {keyword}, but has something else")
        return found[0] if found else default

    slope = read("RescaleSlope", 1.0)
    if not slope:
        raise InputError(path, "must have a RescaleSlope other than 0")
    return slope, read("RescaleIntercept", 0.0)
