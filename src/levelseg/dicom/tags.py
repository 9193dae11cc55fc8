"""Reading tags, which may be absent, blank or sloppy."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import data_element_generator
from pydicom.multival import MultiValue

_UNDEFINED_LENGTH = 0xFFFFFFFF


def read_dataset(file: Path | BinaryIO, pixels: bool = False) -> pydicom.FileDataset:
    """Read a file, which may lack the preamble and the file meta information."""
    dataset = pydicom.dcmread(file, force=True, stop_before_pixels=not pixels)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def read_header(path: Path) -> tuple[Dataset, bool]:
    """The tags before the pixels, and whether the pixels are all there. pydicom reads a cut file without a word."""
    with path.open("rb") as file:
        dataset = read_dataset(file)
        if dataset.file_meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian:
            # It was inflated whole, which fails if it is cut.
            return dataset, "Rows" in dataset
        return dataset, _pixels_follow(file, dataset, path.stat().st_size)


def _pixels_follow(file: BinaryIO, dataset: Dataset, file_bytes: int) -> bool:
    implicit, little_endian = dataset.original_encoding
    try:
        pixels = next(data_element_generator(file, bool(implicit), bool(little_endian), defer_size=0), None)
    except EOFError:
        return False
    if not isinstance(pixels, RawDataElement) or not pixels.length:
        return False
    return pixels.length == _UNDEFINED_LENGTH or pixels.value_tell + pixels.length <= file_bytes


def values(dataset: Dataset, keyword: str) -> Sequence[Any]:
    """A tag's values: none if it is absent, blank or cannot be parsed."""
    try:
        value = dataset.get(keyword)
    except Exception:
        return []
    if value is None or value == "":
        return []
    return value if isinstance(value, MultiValue | list) else [value]


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(str(value).strip() for value in values(dataset, keyword))


def numbers(dataset: Dataset, keyword: str) -> tuple[float, ...]:
    """A tag's values if all are finite numbers, else none."""
    try:
        found = tuple(float(value) for value in values(dataset, keyword))
    except (TypeError, ValueError):
        return ()
    return found if all(map(math.isfinite, found)) else ()


def whole_number(dataset: Dataset, keyword: str) -> int | None:
    found = numbers(dataset, keyword)
    return int(found[0]) if found else None


def frame_count(dataset: Dataset) -> int:
    """The frames that are described one by one, as in enhanced images and SEGs; otherwise 0."""
    return len(dataset.get("PerFrameFunctionalGroupsSequence") or [])


def frame_group(dataset: Dataset, frame: int, keyword: str) -> Dataset:
    """Where a frame's tags are: in its own functional group, in the shared one, or at the top of a classic image."""
    if frame_count(dataset):
        shared = dataset.get("SharedFunctionalGroupsSequence") or []
        for groups in (dataset.PerFrameFunctionalGroupsSequence[frame], *shared):
            if groups.get(keyword):
                return groups[keyword][0]
    return dataset
