"""From a label map that an annotator sends to the bundle's classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from levelseg.errors import InputError, UsageError
from levelseg.imaging import Source
from levelseg.imaging.classes import plain_name, to_classes
from levelseg.imaging.frames import Frame
from levelseg.imaging.grid import bounding_box
from levelseg.imaging.reading import in_order_of, read_numbers, require_same_grid
from levelseg.labels import LabelScheme
from levelseg.serving.refusals import Refusal


def read_correction(source: Source, scan: Source, scheme: LabelScheme, label_info: object) -> np.ndarray:
    """Values are mapped by the names in the file, or else in `label_info`. With neither, they are the classes."""
    path, label_map = source.path, {}
    require_same_grid(source, scan)
    array = source.read_mask() if isinstance(source, Frame) else read_numbers(source)
    if source.segment_names or label_info:
        values = set(np.unique(np.rint(array[box])).tolist()) - {0} if (box := bounding_box(array)) else set()
        segments = source.segment_names or _names_of(label_info, values)
        classes = {plain_name(name): value for name, value in scheme.labels.items()}
        for value in values:
            if value not in segments:
                raise InputError(path, f"holds the value {value:g}, which no segment has")
            if plain_name(segments[value]) not in classes:
                known = ", ".join(scheme.names[1:])
                raise InputError(path, f"has a segment {segments[value]!r}, but the labels are {known}; rename it")
            label_map[int(value)] = classes[plain_name(segments[value])]
        # Empty segments hold nothing, whatever they are called.
        label_map = dict.fromkeys(source.segment_names, 0) | label_map
    return in_order_of(scan, to_classes(source, array, replace(scheme, label_map=label_map)), source)


def as_stored(mask: np.ndarray, scheme: LabelScheme) -> np.ndarray:
    """Training takes every label file through `label_map`, so this gives the values that come out as `mask`."""
    if not set(scheme.label_map) & set(scheme.labels.values()):
        return mask
    stored = {target: value for value, target in reversed(scheme.class_of.items()) if value in range(256)}
    if lacking := [name for name, value in scheme.labels.items() if value not in stored]:
        raise UsageError(f"label_map must take a value from 0 to 255 to {lacking[0]}, for it to be saved")
    return np.array([stored[value] for value in range(len(stored))], np.uint8)[mask]


def _names_of(label_info: object, values: set[float]) -> dict[int, str]:
    """Slicer's `idx` also counts the segments that it leaves out, such as scribbles, whereas its values do not."""
    entries: list[Any] = label_info if isinstance(label_info, list) else [None]
    if not all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in entries):
        raise Refusal('label_info must be a list of such as {"name": "kidney", "idx": 1}')
    numbers = [each.get("idx", place) for place, each in enumerate(entries, start=1)]
    if not all(type(number) is int for number in numbers) or len(set(numbers)) < len(numbers):
        raise Refusal(f"label_info must give each segment a whole number of its own as idx, but has {numbers}")
    by_number = {number: each["name"] for number, each in zip(numbers, entries, strict=True)}
    by_place = dict(enumerate(by_number.values(), start=1))
    if numbers != sorted(numbers) or 0 in numbers or not values <= by_place.keys():
        return by_number
    if values <= by_number.keys() and any(by_number[int(value)] != by_place[int(value)] for value in values):
        raise Refusal("the segments' order and idx disagree; remove background and scribble segments, and send again")
    return by_place
