"""The folder of scans that a server works on."""

import shutil
import threading
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path, PurePath

from levelseg.data import Case, names
from levelseg.data.folders import saved_labels
from levelseg.data.lists import find_cases, list_for
from levelseg.errors import InputError
from levelseg.files import atomic, file_digest, write_bytes
from levelseg.imaging import open_source, read_scan
from levelseg.imaging.reading import split_suffix
from levelseg.imaging.writing import encode_mask
from levelseg.labels import LabelScheme
from levelseg.serving.corrections import as_stored, read_correction
from levelseg.serving.refusals import Refusal

# Slicer fetches a scan as one file.
SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
# Others may copy scans into the folder at any time.
LISTING_SECONDS = 3
MAX_ID_BYTES = 200


@dataclass(frozen=True)
class Contents:
    """Scans and labelled cases by their ids, which are their paths less the suffix."""

    scans: dict[str, Path]
    cases: dict[str, Case]
    problems: list[InputError]
    passed_over: list[Path]

    @property
    def unlabelled(self) -> dict[str, Path]:
        return {name: scan for name, scan in self.scans.items() if name not in self.cases}


class Studies:
    """It is read as `levelseg train` reads it. The server adds files, and replaces only those under labels/final."""

    def __init__(self, root: Path, scheme: LabelScheme) -> None:
        self.root, self.scheme = root.resolve(), scheme
        self.private = self.root / ".levelseg" / "server"
        self.lock = threading.RLock()
        self._listed: tuple[float, Contents] | None = None

    def contents(self, fresh: bool = False) -> Contents:
        with self.lock:
            if fresh or self._listed is None or time.monotonic() - self._listed[0] > LISTING_SECONDS:
                contents = self._list()
                self._listed = time.monotonic(), contents
            return self._listed[1]

    def scan(self, image_id: str) -> Path:
        """An id is only ever looked up, so it cannot lead out of the folder."""
        scan = self.contents().scans.get(image_id) or self.contents(fresh=True).scans.get(image_id)
        if scan is None:
            raise Refusal(f"the studies folder has no scan with the id {image_id!r}", HTTPStatus.NOT_FOUND)
        return scan

    def add_scan(self, image_id: str, upload: Path) -> None:
        """The same scan may be sent again. Another of the same name is refused."""
        target = self._place_for(image_id, split_suffix(upload.name)[1])
        scan, name = read_scan(upload), names.case_name(PurePath(target.name)).casefold()
        with self.lock:
            stored = self.contents(fresh=True).scans
            if image_id in stored:
                other = read_scan(stored[image_id])
                if other.fingerprint == scan.fingerprint and other.grid.matches(scan.grid):
                    return
            if listed := list_for(self.root):
                raise Refusal(f"{listed.name} decides which scans are served; add this one there", HTTPStatus.CONFLICT)
            if name in self._case_names() or target.exists():
                raise Refusal(f"another scan has the name {image_id!r}; rename this one", HTTPStatus.CONFLICT)
            with atomic(target) as partial:
                shutil.copyfile(upload, partial)
            self._listed = None

    def save_label(self, image_id: str, upload: Path, label_info: object) -> None:
        scan = open_source(self.scan(image_id))
        mask = as_stored(read_correction(upload, scan, self.scheme, label_info), self.scheme)
        with self.lock:
            new = self.root.joinpath(*names.SAVED, image_id + scan.mask_suffix)
            target = next(iter(saved_labels(self.root, scan.path)), new)
            content = encode_mask(mask, scan, self.scheme, target.name)
            if target.exists():
                self._keep(image_id, target)
            write_bytes(target, content)
            self._listed = None

    def _keep(self, image_id: str, label: Path) -> None:
        saved = datetime.fromtimestamp(label.stat().st_mtime, UTC)
        name = f"{saved:%Y-%m-%d_%H%M%S.%f}_{file_digest(label)[:8]}{split_suffix(label.name)[1]}"
        write_bytes(self.root.joinpath(*names.HISTORY, image_id, name), label.read_bytes())

    def _place_for(self, image_id: str, suffix: str) -> Path:
        target = self.root / (image_id + suffix)
        is_plain = image_id.isprintable() and not image_id.startswith(".") and not set(image_id) & set("/\\")
        if not is_plain or target.parent != self.root or len(image_id.encode()) > MAX_ID_BYTES:
            raise Refusal(f"an id must be a file name of up to {MAX_ID_BYTES} bytes, but is {image_id!r}")
        if names.is_label(name := PurePath(target.name)) or names.is_draft(name) or not names.case_name(name):
            raise Refusal(f"{image_id!r} is named like a label map, or names no case; rename the scan")
        return target

    def _case_names(self) -> set[str]:
        """With those of label maps that have lost their scan, which a new one must not inherit."""
        listing = find_cases(self.root)
        paths = [
            *listing.unlabelled,
            *(case.image for case in listing.cases),
            *(Path(each.path) for each in listing.problems),
        ]
        found = [names.case_name(path.relative_to(self.root)) for path in paths]
        return {form.casefold() for name in found for form in (name, names.without_channel(name), f"{name}_0000")}

    def _list(self) -> Contents:
        listing = find_cases(self.root)
        found = sorted([*listing.unlabelled, *(case.image for case in listing.cases)])
        ids = {
            scan: names.without_suffix(scan.relative_to(self.root))
            for scan in found
            if scan.is_relative_to(self.root) and split_suffix(scan.name)[1] in SUFFIXES and scan.is_file()
        }
        uses = Counter(ids.values())
        ids = {scan: name for scan, name in ids.items() if uses[name] == 1}
        cases = {ids[case.image]: case for case in listing.cases if case.image in ids}
        passed_over = [scan for scan in found if scan not in ids]
        return Contents({name: scan for scan, name in ids.items()}, cases, listing.problems, passed_over)
