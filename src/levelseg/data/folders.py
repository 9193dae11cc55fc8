"""Finding scans and label maps under a folder, and pairing them by name."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from operator import methodcaller
from pathlib import Path, PurePath

from levelseg.data import names
from levelseg.data.cases import Case, Listing, by_patient
from levelseg.errors import InputError, UsageError
from levelseg.imaging.dicom_files import is_dicom
from levelseg.imaging.frames import SUFFIXES as FRAME_SUFFIXES
from levelseg.imaging.frames import normal_mask
from levelseg.imaging.reading import SUFFIXES, open_source, split_suffix
from levelseg.receipts import is_uncorrected, read_receipt
from levelseg.runs import Run

# Noise keeps a CT from compressing anywhere near this far.
MIN_SCAN_BYTES_PER_VOXEL = 0.05


class Folder:
    """The image files and DICOM folders under a folder, or its `frames`; or the one file that a path names."""

    def __init__(self, path: Path, frames: bool = False) -> None:
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        self.root = path if path.is_dir() else path.parent
        self._relative, self._case_of = cache(methodcaller("relative_to", self.root)), dict[Path, str]()
        found = _walk(path, frames) if path.is_dir() else [path]
        self.images = [image for image in found if not names.is_draft(self._relative(image))]
        self.labels = [image for image in self.images if names.is_label(self._relative(image))]
        self.scans = sorted(set(self.images) - set(self.labels)) if path.is_dir() else self.images
        self._prefer_saved_labels()
        if frames and path.is_dir():
            self._add_normal_masks()

    def doubtful_labels(self) -> list[Path]:
        """Files that are named like label maps, but belong to no scan and are large enough to be one."""
        scans, labels = self._beside_scans(self.labels)
        unpaired = (path for name, paths in labels.items() if name not in scans for path in paths)
        return [path for path in unpaired if read_receipt(path) is None and _could_be_scan(path)]

    def by_case(self, paths: Iterable[Path]) -> dict[str, list[Path]]:
        grouped = defaultdict(list)
        for path in paths:
            if path not in self._case_of:
                self._case_of[path] = names.case_name(self._relative(path)) or self.root.resolve().name
            grouped[self._case_of[path]].append(path)
        return dict(grouped)

    def pair(self) -> Listing:
        """A mask that a model wrote, and that nobody has corrected since, is no label."""
        scans, labels = self._beside_scans(label for label in self.labels if not is_uncorrected(label))
        listing = Listing(unlabelled=[path for name in scans if name not in labels for path in scans[name]])
        for name in sorted(labels):
            try:
                label = only(name, labels[name])
                if name not in scans:
                    raise InputError(label, f"has no scan named {name}; rename one of the two, or remove the label map")
                listing.cases.append(Case(name, only(name, scans[name]), label))
            except InputError as problem:
                listing.problems.append(problem)
        listing.cases = by_patient(listing.cases, (case.name for case in listing.cases))
        return listing

    def _prefer_saved_labels(self) -> None:
        """One that an annotator saved takes the place, and the case name, of the label map that the scan came with."""
        folder, relative = self.root.joinpath(*names.SAVED), self._relative
        if folder.is_dir() and (saved := {each: own for each in self.scans if (own := _saved(folder, relative(each)))}):
            unsaved = set(self.labels).difference(*saved.values())
            scans, others = self._beside_scans(label for label in unsaved if not is_uncorrected(label))
            taken = {label: name for name in scans for scan in scans[name] for label in saved.get(scan, ())}
            self._case_of |= taken
            replaced = {label for name in taken.values() for label in others.get(name, ())}
            self.labels = [label for label in self.labels if label not in replaced]

    def _add_normal_masks(self) -> None:
        scans, labels = self._beside_scans(label for label in self.labels if not is_uncorrected(label))
        bare = (scan for name in scans if name not in labels for scan in scans[name])
        within = Path(self.root.resolve().name)
        self.labels += [normal_mask(scan) for scan in bare if names.is_normal(within / self._relative(scan))]

    def _beside_scans(self, labels: Iterable[Path]) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
        """The scans and these labels, each by the name of its case."""
        by_case = self.by_case(labels)
        return align_names(self.by_case(self.scans), by_case), by_case


def saved_labels(root: Path, scan: Path) -> list[Path]:
    """Under labels/final, with the scan's own path and name. There should be at most one."""
    return _saved(root.joinpath(*names.SAVED), scan.relative_to(root)) if scan.is_relative_to(root) else []


def _saved(folder: Path, scan: PurePath) -> list[Path]:
    """It runs for every scan whenever a server lists its folder, and strings are several times faster than paths."""
    stem = f"{folder}/{names.without_suffix(scan)}"
    suffixes = FRAME_SUFFIXES if split_suffix(scan.name)[1] in FRAME_SUFFIXES else SUFFIXES
    return [Path(stem + suffix) for suffix in suffixes if os.path.isfile(stem + suffix)]  # noqa: PTH113


def align_names(files: Mapping[str, list[Path]], labels: Mapping[str, list[Path]]) -> dict[str, list[Path]]:
    """Key `files` by the names of their labels, where the two differ only in `_0000` or in upper and lower case."""
    folded = {name.casefold(): name for name in labels if name not in files}
    aligned: dict[str, list[Path]] = defaultdict(list)
    for name, paths in files.items():
        match = folded.get(name.casefold()) or folded.get(names.without_channel(name).casefold())
        aligned[name if name in labels else match or name] += paths
    return dict(aligned)


def only(name: str, paths: list[Path]) -> Path:
    if len(paths) > 1:
        raise InputError(paths[0], f"and {paths[1]} both stand for case {name}; remove or rename one")
    return paths[0]


def _could_be_scan(path: Path) -> bool:
    try:
        source = open_source(path)
    except InputError:
        return False
    stored_bytes = sum(file.stat().st_size for file in source.files if file.exists())
    return not source.segment_names and stored_bytes > MIN_SCAN_BYTES_PER_VOXEL * math.prod(source.grid.shape)


def walk_folders(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder that may hold inputs, with the names of its visible files."""

    def fail(error: OSError) -> None:
        raise error

    for folder, subfolders, files in os.walk(root, onerror=fail, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if _is_worth_entering(Path(folder), name))
        visible = [name for name in files if not name.startswith(".") and not names.CONTACT_SHEET.fullmatch(name)]
        yield Path(folder), visible


def _walk(root: Path, frames: bool) -> Iterator[Path]:
    for folder, files in walk_folders(root):
        visible = [folder / name for name in sorted(files)]
        images = [file for file in visible if _is_whole_image(file, frames)]
        yield from images
        if not frames and any(
            is_dicom(file)
            for file in set(visible) - set(images)
            if file.name.upper() != "DICOMDIR" and os.access(file, os.R_OK)
        ):
            yield folder


def _is_whole_image(file: Path, frames: bool) -> bool:
    """A DICOM file is a slice of its folder, unless it is named as a mask."""
    suffix = split_suffix(file.name)[1]
    if not frames and names.UNREADABLE_SCAN.search(file.name):
        return not any(file.with_suffix(converted).exists() for converted in SUFFIXES)
    if frames or suffix != ".dcm":
        return suffix in (FRAME_SUFFIXES if frames else SUFFIXES)
    return names.is_label(Path(file.name))


def _is_worth_entering(parent: Path, name: str) -> bool:
    folder = parent / name
    is_run = Run(folder).record_file.exists() and Run(folder).configs.exists()
    if name.startswith(".") or name == "__MACOSX" or is_run:
        return False
    leads_back_up = folder.is_symlink() and any(folder.samefile(above) for above in folder.absolute().parents)
    return not leads_back_up
