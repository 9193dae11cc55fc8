"""From the values in a label file to a bundle's classes."""

import re

import numpy as np

from levelseg.errors import InputError
from levelseg.imaging.grid import bounding_box
from levelseg.imaging.source import Source
from levelseg.labels import LabelScheme

SIDES = ("left", "right", "l", "r")
LESION_WORDS = ("lesion", "mass", "neoplasm", "tumor")
# Slicer makes these up. The last three are from its default table of colours.
MADE_UP = {"": None, "segment": None, "label": None, "tissue": 1, "bone": 2, "skin": 3}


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
    values, segments = {plain_name(name): value for name, value in scheme.labels.items()}, source.segment_names
    named = {stored: values[plain_name(name)] for stored, name in segments.items() if plain_name(name) in values}
    if len(lesions := [scheme.labels[name] for name in scheme.lesion_names]) == 1 and lesions[0] not in named.values():
        values = dict.fromkeys(LESION_WORDS, lesions[0]) | values
    others = {stored: _words(name) for stored, name in segments.items() if stored not in {*named, *scheme.label_map}}
    for stored, words in others.items():
        # Other words in front, as in "renal mass", may confirm the number but not overrule it.
        value = _class_named("_".join(words), values)
        if value is not None or (words and _class_named(words[-1], values) == stored):
            named[stored] = stored if value is None else value
    is_in_order = all(stored == value for stored, value in named.items())
    for stored in sorted(others.keys() - named.keys()):
        is_made_up = MADE_UP.get("_".join(others[stored]), -1) in (None, stored)
        if not (is_in_order and is_made_up) and (array == stored).any():
            cause = f"has a segment {segments[stored]!r}, but the labels are {', '.join(scheme.names[1:])}"
            raise InputError(source.path, f"{cause}; rename that segment, or give its value {stored} in label_map")
    return named


def _words(name: str) -> list[str]:
    """Less any side and number."""
    return [word for word in re.findall(r"[^\W\d_]+", plain_name(name)) if word not in SIDES]


def _class_named(name: str, values: dict[str, int]) -> int | None:
    return values.get(name, values.get(name.removesuffix("s")))


def plain_name(name: str) -> str:
    return name.strip().casefold().replace(" ", "_").replace("our", "or")  # "Tumor" is "tumour".


def _unknown_values(values: list[float], scheme: LabelScheme) -> str:
    declared = ", ".join(f"{value} {name}" for value, name in enumerate(scheme.names))
    shown = ", ".join(f"{value:g}" for value in values[:5]) + (", ..." if len(values) > 5 else "")
    cure = f"map it to one of them, as in --label_map '{{{values[0]:g}: 0}}', or declare it under labels"
    if len(values) > 255 or not np.isfinite(values).all():
        cure = "it does not look like a label map"
    return f"holds the value {shown}, but the labels are {declared}; {cure}"
