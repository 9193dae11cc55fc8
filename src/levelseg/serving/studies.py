"""The folder of scans that a server works on."""

import shutil
import threading
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus
from pathlib import Path, PurePath

from levelseg.data import Case, names
from levelseg.data.folders import saved_labels
from levelseg.data.lists import find_cases, list_for
from levelseg.errors import InputError
from levelseg.files import atomic, write_bytes
from levelseg.hashes import file_digest, file_stamp
from levelseg.imaging import Grid, frames, open_source, read_labels, read_scan
from levelseg.imaging.reading import split_suffix
from levelseg.imaging.writing import encode_mask
from levelseg.labels import LabelScheme
from levelseg.serving.corrections import as_stored, read_correction
from levelseg.serving.media import medium_of
from levelseg.serving.refusals import Refusal

# Others may copy scans into the folder at any time.
LISTING_SECONDS = 3
MAX_ID_BYTES = 200
NEW_NAME = "save your work, close the scene, and load the scan under another name"


@dataclass(frozen=True)
class Contents:
    """Scans and labelled cases by their ids, which are their paths less the suffix."""

    scans: dict[str, Path]
    cases: dict[str, Case]
    problems: list[InputError]
    passed_over: list[Path]
    list_stamp: str | None

    @property
    def unlabelled(self) -> dict[str, Path]:
        return {name: scan for name, scan in self.scans.items() if name not in self.cases}


class Studies:
    """It is read as `levelseg train` reads it. The server adds files, and replaces only those under labels/final."""

    def __init__(self, root: Path, scheme: LabelScheme) -> None:
        self.root, self.scheme, self.medium = root.resolve(), scheme, medium_of(scheme)
        self.private = self.root / ".levelseg" / "server"
        self.lock = threading.RLock()
        self._latest: Contents | None = None
        self._good_until = 0.0
        self._refused: dict[str, str] = {}
        self._renamed: dict[str, str] = {}

    def contents(self, fresh: bool = False) -> Contents:
        with self.lock:
            if fresh or self._latest is None or time.monotonic() > self._good_until:
                self._latest = self._list()
                self._good_until = time.monotonic() + LISTING_SECONDS
            return self._latest

    def scan(self, image_id: str) -> Path:
        """An id is only ever looked up, so it cannot lead out of the folder. A large one is slow to list again."""
        scan = self._latest and self._latest.list_stamp == self._list_stamp() and self._latest.scans.get(image_id)
        if not (scan and scan.is_file()):
            scan = self.contents(fresh=True).scans.get(image_id)
        if not scan:
            raise Refusal(f"the studies folder has no scan with the id {image_id!r}", HTTPStatus.NOT_FOUND)
        return scan

    def add_scan(self, image_id: str, upload: Path) -> None:
        """The same scan may be sent again under the same id. Another of that name is refused."""
        target, scan = self._place_for(image_id, split_suffix(upload.name)[1]), read_scan(upload, self.scheme.frames)
        with self.lock:
            alike = {name: path for name, path in self.contents(fresh=True).scans.items() if _lies_on(path, scan.grid)}
            if same := [name for name, path in alike.items() if fingerprint(path) == scan.fingerprint]:
                if image_id in same:
                    return
                raise Refusal(f"this scan is stored already, as {same[0]!r}", HTTPStatus.CONFLICT)
            if listed := list_for(self.root):
                raise Refusal(f"{listed.name} decides which scans are served; add this one there", HTTPStatus.CONFLICT)
            if names.case_name(PurePath(target.name)).casefold() in self._case_names() or target.exists():
                self._refused[scan.fingerprint] = image_id
                raise Refusal(f"another scan has the name {image_id!r}; {NEW_NAME}", HTTPStatus.CONFLICT)
            with atomic(target) as partial:
                shutil.copyfile(upload, partial)
            self._good_until = 0
            if (first_name := self._refused.get(scan.fingerprint)) in alike:
                self._renamed[first_name] = image_id

    def save_label(self, image_id: str, upload: Path, label_info: object) -> None:
        if other := self._renamed.get(image_id):  # Slicer goes on saving under a volume's first name.
            cause = f"this label fits both {image_id!r} and {other!r}, which was first sent under that name"
            raise Refusal(f"{cause}; save it as {other!r}, or restart the server", HTTPStatus.CONFLICT)
        scan = open_source(self.scan(image_id))
        sent = self.medium.open_label(upload, scan)
        mask = as_stored(read_correction(sent, scan, self.scheme, label_info), self.scheme)
        with self.lock:
            new = self.root.joinpath(*names.SAVED, image_id + scan.mask_suffix)
            target = next(iter(saved_labels(self.root, scan.path)), new)
            content = encode_mask(mask, scan, self.scheme, target.name)
            if target.exists():
                self._keep(image_id, target)
            write_bytes(target, content)
            self._good_until = 0

    def label_file(self, case: Case) -> Path:
        """A frame that is known to be normal has none of its own."""
        if case.label.suffix != frames.NORMAL:
            return case.label
        mask = read_labels(case.label, self.scheme).array
        write_bytes(file := self.private / "normal" / "{}x{}.png".format(*mask.shape), frames.encode(mask))
        return file

    def _keep(self, image_id: str, label: Path) -> None:
        saved = datetime.fromtimestamp(label.stat().st_mtime, UTC)
        name = f"{saved:%Y-%m-%d_%H%M%S.%f}_{file_digest(label)[:8]}{split_suffix(label.name)[1]}"
        write_bytes(self.root.joinpath(*names.HISTORY, image_id, name), label.read_bytes())

    def _place_for(self, image_id: str, suffix: str) -> Path:
        target = self.root / (image_id + suffix)
        is_plain = image_id.isprintable() and not image_id.startswith(".") and not set(image_id) & set("/\\")
        if not is_plain or target.parent != self.root or len(image_id.encode()) > MAX_ID_BYTES:
            raise Refusal(f"an id must be a file name of up to {MAX_ID_BYTES} bytes, but is {image_id!r}; {NEW_NAME}")
        if names.is_label(name := PurePath(target.name)) or names.is_draft(name):
            raise Refusal(f"{image_id!r} is named like a label map; {NEW_NAME}")
        return target

    def _case_names(self) -> set[str]:
        """With those of label maps that have lost their scan, which a new one must not inherit."""
        listing = find_cases(self.root, self.scheme.frames)
        paths = [
            *listing.unlabelled,
            *(case.image for case in listing.cases),
            *(Path(each.path) for each in listing.problems),
        ]
        found = [names.case_name(path.relative_to(self.root)) for path in paths]
        return {form.casefold() for name in found for form in (name, names.without_channel(name), f"{name}_0000")}

    def _list_stamp(self) -> str | None:
        """Of the folder's own cases.csv, which decides what is served."""
        return file_stamp(listed) if (listed := list_for(self.root)) else None

    def _list(self) -> Contents:
        stamp, listing = self._list_stamp(), find_cases(self.root, self.scheme.frames)
        found = sorted([*listing.unlabelled, *(case.image for case in listing.cases)])
        served = {
            scan: scan.relative_to(self.root)
            for scan in found
            if scan.is_relative_to(self.root) and split_suffix(scan.name)[1] in self.medium.served and scan.is_file()
        }
        ids = {scan: names.without_suffix(path) for scan, path in served.items()}
        # Two scans of one case could not be told apart once they had labels.
        keys = ids if stamp else {scan: names.case_name(path) for scan, path in served.items()}
        uses = Counter(keys.values())
        ids = {scan: name for scan, name in ids.items() if uses[keys[scan]] == 1}
        cases = {ids[case.image]: case for case in listing.cases if case.image in ids}
        passed_over = [scan for scan in found if scan not in ids]
        return Contents({name: scan for scan, name in ids.items()}, cases, listing.problems, passed_over, stamp)


def fingerprint(scan: Path) -> str:
    return _fingerprint(scan, file_stamp(scan))


@cache
def _fingerprint(scan: Path, stamp: str) -> str:
    return read_scan(scan, frames=split_suffix(scan.name)[1] in frames.SUFFIXES).fingerprint


def _lies_on(scan: Path, grid: Grid) -> bool:
    try:
        return _grid(scan, file_stamp(scan)).matches(grid)
    except (InputError, OSError):
        return False


@cache
def _grid(scan: Path, stamp: str) -> Grid:
    """A frame must be decoded to learn which way up it is."""
    return open_source(scan).grid
