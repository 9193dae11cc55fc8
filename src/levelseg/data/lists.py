"""A data set given as a list of cases."""

import os
import re
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from levelseg.data import names
from levelseg.data.cases import Case, Listing, by_patient
from levelseg.data.folders import Folder, only, saved_labels
from levelseg.data.list_formats import SUFFIXES, Row, read_rows
from levelseg.errors import InputError
from levelseg.imaging.frames import SUFFIXES as FRAME_SUFFIXES
from levelseg.imaging.frames import normal_mask, stored_file
from levelseg.imaging.reading import split_suffix
from levelseg.terminal import count, say_once

DEFAULT_NAME = "cases.csv"
SCORES_START = b"case,dice_"
WHOLE_NUMBER = re.compile(r"(\d+)([.,]0*)?")


def is_list(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file()


def list_for(path: Path) -> Path | None:
    """The list that a path is, or that a folder has at its top."""
    if is_list(path):
        return path
    own = path / DEFAULT_NAME
    return own if own.is_file() and not holds_scores(own) else None


def find_cases(path: Path, frames: bool = False) -> Listing:
    """From a list, from a folder's own cases.csv, or else from the names of a folder's files."""
    if is_list(path):
        return CaseList(path).pair()
    found, own_list = Folder(path, frames).pair(), list_for(path)
    if own_list is None:
        return found
    listing = CaseList(own_list).pair()
    listed = {case.image.resolve() for case in listing.cases}
    if unlisted := [case.name for case in found.cases if case.image.resolve() not in listed]:
        cases = count(len(unlisted), "labelled case")
        say_once(f"Leaving out {cases} that {own_list} does not list, such as {unlisted[0]}")
    return listing


def without_test_set(root: Path, cases: Sequence[Case]) -> list[Case]:
    """For training on a folder with no list."""
    if not root.is_dir() or list_for(root):
        return list(cases)
    kept = [case for case in cases if not names.is_for_testing(case.image, root)]
    if kept and (tests := sorted({case.image for case in cases} - {case.image for case in kept})):
        left = f"{count(len(tests), 'case')} of a test or validation set, such as {tests[0]}"
        say_once(f"Leaving out {left}; to train on them, name them in a case list")
    return kept or list(cases)


def holds_scores(path: Path) -> bool:
    """Whether this is the other cases.csv, which `levelseg evaluate` writes."""
    with path.open("rb") as stream:
        return stream.read(len(SCORES_START)) == SCORES_START


class CaseList:
    """Paths in the list count from its folder. `root` is that folder, or the nearest one that holds every scan."""

    def __init__(self, path: Path) -> None:
        self.path, self._rows = path, read_rows(path)
        if blank := [place for place, row in self._rows.items() if "image" not in row]:
            raise InputError(path, f"{blank[0]} names no image; fill it in, or remove it")
        self.scans = list(dict.fromkeys(self._locate(row["image"]) for row in self._rows.values()))
        folder = self._locate(".")
        within = all(folder in scan.parents for scan in self.scans)
        self.root = folder if within else Path(os.path.commonpath([scan.parent for scan in self.scans]))

    def pair(self) -> Listing:
        listing = Listing()
        places: dict[str | Path, str] = {}
        for place, row in self._rows.items():
            try:
                if (label := self._label(row)) is None:
                    listing.unlabelled.append(self._locate(row["image"]))
                    continue
                case = self._case(place, row, label, taken=places)
                for key in (case.name, case.image):
                    if places.setdefault(key, place) != place:
                        raise InputError(self.path, f"{places[key]} and {place} both list {key}; remove or rename one")
                listing.cases.append(case)
            except InputError as problem:
                listing.problems.append(problem)
        cases = sorted(listing.cases, key=lambda case: case.name)
        listing.cases = _sharing_folds(by_patient(cases, (self.mask_name(case.image) for case in cases)))
        return listing

    def mask_name(self, scan: Path) -> str:
        """The case that a mask stands for when `levelseg segment` has mirrored this list."""
        return names.case_name(scan.relative_to(self.root)) or self.root.name

    def _own_name(self, scan: Path, taken: Container[object]) -> str:
        """No later row changes it, and so its fold. Nor does moving a data set that is laid out as the public ones."""
        folder = self._locate(".")
        if folder in scan.parents:
            return names.without_channel(names.case_name(scan.relative_to(folder)) or folder.name)
        parts = names.without_channel(names.case_name(scan.relative_to(scan.anchor))).split("/")[-2:]
        stands_alone = names.NUMBERED_CASE.fullmatch(parts[-1]) or scan.parent.name == "imagesTr"
        return parts[-1] if stands_alone and parts[-1] not in taken else "/".join(parts)

    def _label(self, row: Row) -> Path | None:
        """In a folder's own list, as in the folder, a label that an annotator saved comes first."""
        if self.path.name == DEFAULT_NAME and (saved := saved_labels(self._locate("."), self._locate(row["image"]))):
            return only(row["image"], saved)
        image, is_frame = self._locate(row["image"]), split_suffix(row["image"])[1] in FRAME_SUFFIXES
        within = image.relative_to(self.root.parent)  # The folders above say nothing of it.
        if is_frame and row.get("label", "normal" * names.is_normal(within)).casefold() == "normal":
            return normal_mask(image)
        return self._locate(row["label"]) if "label" in row else None

    def _case(self, place: str, row: Row, label: Path, taken: Container[object]) -> Case:
        image = self._locate(row["image"])
        for file in (image, stored_file(label)):
            if not file.exists():
                raise InputError(
                    self.path, f"{place} lists {file}, which does not exist; paths count from the list's folder"
                )
        name = normalize("NFC", row.get("case", "")) or self._own_name(image, taken)
        if (
            PurePosixPath(name).is_absolute()
            or ".." in PurePosixPath(name).parts
            or "\\" in name
            or not name.isprintable()
        ):
            raise InputError(self.path, f"{place} must give a case name that can be a file name, but has {name!r}")
        number = WHOLE_NUMBER.fullmatch(row.get("fold", ""))
        if "fold" in row and not number:
            raise InputError(self.path, f"{place} must give a fold as a whole number from 0, but has {row['fold']!r}")
        group = normalize("NFC", row.get("group", "")).casefold() or None
        return Case(name, image, label, group, int(number[1]) if number else None)

    def _locate(self, cell: str) -> Path:
        """macOS types an accent apart from its letter, and other systems as one character."""
        spellings = (text.replace("\\", "/") for text in (cell, normalize("NFC", cell), normalize("NFD", cell)))
        paths = [Path(os.path.normpath(self.path.parent.resolve() / Path(text).expanduser())) for text in spellings]
        return next((path for path in paths if path.exists()), paths[0])


def _sharing_folds(cases: list[Case]) -> list[Case]:
    """A case with no fold takes its group's, if that has one."""
    folds = {case.group: case.fold for case in cases if case.group and case.fold is not None}
    return [replace(case, fold=folds.get(case.group or "")) if case.fold is None else case for case in cases]
