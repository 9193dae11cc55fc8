"""From the values in a label file to a bundle's classes."""

import re

import numpy as np

from levelseg.errors import InputError
from levelseg.imaging.grid import bounding_box
from levelseg.imaging.source import Source
from levelseg.labels import LabelScheme

# Each is matched with a `plain_name`.
MERELY_NUMBERED = re.compile(r"(segment|label)?[\W_\d]*")
SIDE_OR_NUMBER = re.compile(r"^(left|right)_|_(left|right|\d+)$")
LESION_WORDS = ("lesion", "mass", "neoplasm", "tumor")


def to_classes(source: Source, array: np.ndarray, scheme: LabelScheme) -> np.ndarray:
    """Round, map and check the values, and give them as uint8. May change `array` in place."""
    if array.dtype.kind == "f":
        np.rint(array, out=array)
    named = _by_segment_name(source, array, scheme)
    if not (named or scheme.label_map) and array.min() >= 0 and array.max() < len(scheme.labels):
        return array.astype(np.uint8, copy=False)
    class_of = scheme.class_of | named
    classes = np.full_like(array, class_of[0], dtype=np.uint8)
    if box := bounding_box(array):
        values = np.unique(array[box]).tolist()
        if unknown := [value for value in values if value not in class_of]:
            raise InputError(source.path, _unknown_values(unknown, scheme))
        for value in values:
            classes[box][array[box] == value] = class_of[value]
    return classes


def _by_segment_name(source: Source, array: np.ndarray, scheme: LabelScheme) -> dict[int, int]:
    """Slicer numbers segments in the order in which they were made, so a known name outranks its value."""
    segments = source.segment_names
    named = {stored: value for stored, name in segments.items() if (value := _class_named(name, scheme)) is not None}
    is_in_order = all(stored == value for stored, value in named.items())
    for stored in sorted(segments.keys() - named.keys() - scheme.label_map.keys()):
        if not (is_in_order and MERELY_NUMBERED.fullmatch(plain_name(segments[stored]))) and (array == stored).any():
            cause = f"has a segment {segments[stored]!r}, but the labels are {', '.join(scheme.names[1:])}"
            raise InputError(source.path, f"{cause}; rename that segment, or give its value {stored} in label_map")
    return named


def _class_named(name: str, scheme: LabelScheme) -> int | None:
    values = {plain_name(label): value for label, value in scheme.labels.items()}
    if len(scheme.lesion_names) == 1:
        values = dict.fromkeys(LESION_WORDS, scheme.labels[scheme.lesion_names[0]]) | values
    return values.get(plain_name(name), values.get(SIDE_OR_NUMBER.sub("", plain_name(name))))


def plain_name(name: str) -> str:
    return name.strip().casefold().replace(" ", "_").replace("our", "or")  # "Tumor" is "tumour".


def _unknown_values(values: list[float], scheme: LabelScheme) -> str:
    declared = ", ".join(f"{value} {name}" for value, name in enumerate(scheme.names))
    shown = ", ".join(f"{value:g}" for value in values[:5]) + (", ..." if len(values) > 5 else "")
    cure = f"map it to one of them, as in --label_map '{{{values[0]:g}: 0}}', or declare it under labels"
    if len(values) > 255 or not np.isfinite(values).all():
        cure = "it does not look like a label map"
    return f"holds the value {shown}, but the labels are {declared}; {cure}"
