"""What a file's path says about it: whether it is a scan or a label map, and of which case."""

import re
from itertools import pairwise
from pathlib import Path, PurePath
from unicodedata import normalize
from urllib.parse import quote

from levelseg.imaging import frames
from levelseg.imaging.reading import split_suffix

IMAGE_FOLDER = re.compile(r"(images?|imaging|imgs?|scans?|volumes?|ct|dicom)(tr|ts|va|val)?", re.IGNORECASE)
LABEL_FOLDER = re.compile(r"(labels?|masks?|segmentations?|segs?|truth|gt)(tr|ts|va|val)?", re.IGNORECASE)
IMAGE_WORD = "imaging|image|img|scan|volume|ct|dicom"
LABEL_WORD = "segmentation|seg|labels?|mask|truth|gt"
# `NAME_seg`, `NAME-label`, Slicer's `NAME.seg`, or the word alone.
LABEL_ENDING = re.compile(rf"((^|[-_. ])({LABEL_WORD}))+$", re.IGNORECASE)
IMAGE_ENDING = re.compile(rf"(^|[-_. ])({IMAGE_WORD})$", re.IGNORECASE)
# LiTS's `volume-7` and `segmentation-7`, BTCV's `img0007` and `label0007`.
LABEL_START = re.compile(rf"^({LABEL_WORD})[-_]?(?=\d+$)", re.IGNORECASE)
IMAGE_START = re.compile(rf"^({IMAGE_WORD})[-_]?(?=\d+$)", re.IGNORECASE)
# Frames have these too: GIANA's `NAME_a`, and WCEBleedGen's `img- (7)` with `ann- (7)` under Annotations.
FRAME_FOLDER, ANNOTATION_FOLDER = re.compile("frames?", re.IGNORECASE), re.compile("annotations?", re.IGNORECASE)
ANNOTATION = re.compile(r"_a$|^ann(otation)?[-_ ]*(?=\(?\d+\)?$)", re.IGNORECASE)
FRAME_NUMBER = re.compile(rf"^({IMAGE_WORD}|{LABEL_WORD}|frame)?[-_ ]*\(?(?P<number>\d+)\)?$", re.IGNORECASE)
NORMAL_FOLDER = re.compile(r"(normal|negative|healthy|non?[-_ ]?(bleeding|lesion))s?", re.IGNORECASE)
# Beside a training set, these hold what a model is to be tested on.
TEST_WORD = r"test|testing|val|valid|validation|h[eo]ld[-_ ]?out"
TEST_FOLDER = re.compile(rf"images?(ts|va|val)|({TEST_WORD})[-_ ]?(data)?(set)?[-_ ]?\d*", re.IGNORECASE)
# How a patient is named: at the start of any name, by a folder, or by a number above dates, series or itself.
PATIENT_START = r"(?:sub-[^\W_]+|(?:patient|subject)[-_ ]?\d+)(?=$|[_/]|[- ]\D)"
PATIENT_FOLDER = r"(?:case|pat|pt|p)[-_ ]?\d+(?=/(?!case|pat|sub))"
PATIENT_NUMBER = r"(?P<number>\d{5,})(?=/(?:(?:19|20)\d\d|(?P=number)|series|study|ses|scan|phase))"
PATIENT = re.compile(rf"(?:^|/)({PATIENT_START}|{PATIENT_FOLDER}|{PATIENT_NUMBER})", re.IGNORECASE)
NUMBERED_CASE = re.compile(r"case[-_ ]?\d+", re.IGNORECASE)
# Where MONAI Label keeps the labels that annotators save, and where we keep those that they replace.
SAVED, HISTORY = ("labels", "final"), ("labels", "history")
MAP_WORDS = re.compile(r"_seg_(probability_|distance_|uncertainty[_.])")
# Copies such as `a.nii (1).gz`, and formats that we do not read. They are listed, so that each gets its message.
UNREADABLE_SCAN = re.compile(r"\.nii[^.]+\.gz$|\.(hdr|mgh|mgz|mnc)$", re.IGNORECASE)
# `levelseg check` may draw these within a folder of frames.
CONTACT_SHEET = re.compile(r"contact_sheet(_\d+)?\.png")


def is_label(path: PurePath) -> bool:
    """`path` is relative to the folder that the user named."""
    stem, suffix = split_suffix(path.name)
    if suffix in frames.SUFFIXES and (
        ANNOTATION.search(stem) or any(map(ANNOTATION_FOLDER.fullmatch, path.parent.parts))
    ):
        return True
    in_label_folder = any(LABEL_FOLDER.fullmatch(folder) for folder in path.parent.parts)
    return in_label_folder or bool(LABEL_ENDING.search(stem) or LABEL_START.search(stem))


def is_normal(path: PurePath) -> bool:
    """Whether this is a frame, and a folder on its path says that it shows no lesion."""
    return split_suffix(path.name)[1] in frames.SUFFIXES and any(map(NORMAL_FOLDER.fullmatch, path.parent.parts))


def is_for_testing(path: PurePath, root: PurePath) -> bool:
    return path.is_relative_to(root) and any(map(TEST_FOLDER.fullmatch, path.relative_to(root).parent.parts))


def patient_in(case: str) -> str | None:
    """Where the name of a case says whose scan it is."""
    return found[1].casefold() if (found := PATIENT.search(case)) else None


def map_name(mask_stem: str, mask_suffix: str, kind: str, label: str) -> str:
    """Masks that differ only in their format have maps of their own."""
    ending = "" if mask_suffix == ".nii.gz" else mask_suffix.replace(".", "_")
    return "_".join(filter(None, [mask_stem, kind, quote(label, safe="")])) + f"{ending}.nii.gz"


def is_draft(path: PurePath) -> bool:
    """KiTS23's single annotations, MONAI Label's predictions, replaced labels and our maps are no scans or truth."""
    folders = [folder.lower() for folder in path.parent.parts]
    if MAP_WORDS.search(path.name) or {HISTORY, ("labels", "original")} & set(pairwise(folders)):
        return True
    return folders[-1:] == ["instances"] and "_instance-" in path.name


def without_suffix(path: PurePath) -> str:
    return (path.parent / split_suffix(path.name)[0]).as_posix()


def case_name(path: PurePath) -> str:
    """The path less all that only says "scan" or "label": `case_7/imaging.nii.gz` and `labels/case_7.nii` agree."""
    folders = [name for above, name in pairwise(["", *path.parent.parts]) if (above.lower(), name.lower()) != SAVED]
    folders = [folder for folder in folders if not (IMAGE_FOLDER.fullmatch(folder) or LABEL_FOLDER.fullmatch(folder))]
    stem, suffix = split_suffix(frames.stored_file(Path(path)).name)
    for pattern in (LABEL_ENDING, IMAGE_ENDING, LABEL_START, IMAGE_START):
        stem = pattern.sub("", stem)
    if suffix in frames.SUFFIXES:
        folders = [name for name in folders if not (FRAME_FOLDER.fullmatch(name) or ANNOTATION_FOLDER.fullmatch(name))]
        stem = FRAME_NUMBER.sub(r"\g<number>", ANNOTATION.sub("", stem))
    return normalize("NFC", "/".join([*folders, stem] if stem else folders))  # macOS stores accents apart.


def without_channel(name: str) -> str:
    """nnU-Net ends the name of a scan, and not of its label map, in `_0000`."""
    return name.removesuffix("_0000")
