"""From the values in a label file to a bundle's classes."""

import numpy as np

from levelseg.errors import InputError
from levelseg.imaging.grid import bounding_box
from levelseg.imaging.source import Source
from levelseg.labels import LabelScheme


def to_classes(source: Source, array: np.ndarray, scheme: LabelScheme) -> np.ndarray:
    """Round, map and check the values, and give them as uint8. May change `array` in place."""
    if array.dtype.kind == "f":
        np.rint(array, out=array)
    named = _by_segment_name(source, scheme)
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


def _by_segment_name(source: Source, scheme: LabelScheme) -> dict[int, int]:
    """Slicer numbers segments in the order in which they were made, so a known name outranks its value."""
    values = {plain_name(name): value for name, value in scheme.labels.items()}
    segments = source.segment_names
    named = {stored: values[plain_name(name)] for stored, name in segments.items() if plain_name(name) in values}
    unnamed = [stored for stored in segments if stored not in named and stored not in scheme.label_map]
    if unnamed and any(stored != value for stored, value in named.items()):
        rule = f"numbers its segments in another order than the labels ({', '.join(scheme.names[1:])})"
        raise InputError(source.path, f"{rule}, and {segments[unnamed[0]]!r} is none of them; rename that segment")
    return named


def plain_name(name: str) -> str:
    return name.strip().casefold().replace(" ", "_").replace("our", "or")  # "Tumor" is "tumour".


def _unknown_values(values: list[float], scheme: LabelScheme) -> str:
    declared = ", ".join(f"{value} {name}" for value, name in enumerate(scheme.names))
    shown = ", ".join(f"{value:g}" for value in values[:5]) + (", ..." if len(values) > 5 else "")
    cure = f"map it to one of them, as in --label_map '{{{values[0]:g}: 0}}', or declare it under labels"
    if len(values) > 255 or not np.isfinite(values).all():
        cure = "it does not look like a label map"
    return f"holds the value {shown}, but the labels are {declared}; {cure}"
