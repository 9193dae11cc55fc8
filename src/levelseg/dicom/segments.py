"""How a SEG describes the classes."""

import colorsys
from pathlib import Path

import highdicom
from pydicom.sr.coding import Code

from levelseg import __version__
from levelseg.errors import InputError
from levelseg.labels import LabelScheme

# Valid as a category and as a type, and true of any organ or lesion.
_TISSUE = ("85756007", "SCT", "Tissue")
_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
_MAX_TEXT = 64


def describe_segments(folder: Path, scheme: LabelScheme) -> list[highdicom.seg.SegmentDescription]:
    """One segment a foreground class, numbered by its value."""
    algorithm = highdicom.AlgorithmIdentificationSequence("levelseg", _ARTIFICIAL_INTELLIGENCE, __version__)
    return [
        highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=_label(folder, name),
            segmented_property_category=_code(folder, scheme, name, "category"),
            segmented_property_type=_code(folder, scheme, name, "type"),
            algorithm_type="AUTOMATIC",
            algorithm_identification=algorithm,
            display_color=_colour(number),
        )
        for number, name in enumerate(scheme.names[1:], start=1)
    ]


def _label(folder: Path, name: str) -> str:
    if not _is_short_text(name):
        rule = f"needs class names of 1 to {_MAX_TEXT} characters with no backslash for its SEG"
        raise InputError(folder, f"{rule}, but one is {name!r}")
    return name


def _code(folder: Path, scheme: LabelScheme, name: str, role: str) -> Code:
    given = scheme.dicom_codes.get(name, {}).get(role, _TISSUE)
    # YAML reads a SNOMED value as a number.
    parts = [str(part) for part in given] if isinstance(given, list | tuple) else []
    if len(parts) != 3 or not all(map(_is_short_text, parts)):
        rule = f"needs the {role} of {name} in dicom_codes as [value, scheme, meaning]"
        raise InputError(folder, f"{rule}, each of 1 to {_MAX_TEXT} characters, but it is {given!r}")
    return Code(parts[0], parts[1], parts[2])


def _is_short_text(text: str) -> bool:
    return 0 < len(text) <= _MAX_TEXT and "\\" not in text


def _colour(number: int) -> highdicom.color.CIELabColor:
    """Some viewers draw every segment alike unless told. Steps of the golden angle keep any number of hues apart."""
    rgb = colorsys.hsv_to_rgb((0.382 * number) % 1, 0.7, 0.9)
    return highdicom.color.CIELabColor.from_rgb(*(round(255 * part) for part in rgb))
