"""The studies folder and uploaded scans, as MONAI Label's endpoints ask for them."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from monailabel.utils import sessions

from levelseg.errors import InputError, require_choice
from levelseg.hashes import digest, file_stamp
from levelseg.imaging.frames import stored_file
from levelseg.imaging.reading import split_suffix
from levelseg.serving.refusals import Refusal
from levelseg.serving.studies import Studies

FINAL = "final"


class Datastore:
    """MONAI Label's own takes any label as it comes, overwrites the one before, and knows only one layout."""

    def __init__(self, studies: Studies, when_added: Callable[[], None]) -> None:
        self._studies, self._when_added = studies, when_added

    def status(self) -> dict[str, Any]:
        contents = self._studies.contents()
        labelled = len(contents.cases)
        return {"total": len(contents.scans), "completed": labelled, "label_tags": {FINAL: labelled}}

    def datalist(self) -> list[dict[str, str]]:
        return [
            {"image": str(case.image), "label": str(case.label)} for case in self._studies.contents().cases.values()
        ]

    def json(self) -> dict[str, Any]:
        contents = self._studies.contents()
        labels = {name: {FINAL: _described(case.label)} for name, case in contents.cases.items()}
        objects = {
            name: {"image": _described(scan), "labels": labels.get(name, {})} for name, scan in contents.scans.items()
        }
        return {"name": self._studies.root.name, "objects": objects}

    def get_image_uri(self, image_id: str) -> str:
        return str(self._studies.scan(image_id))

    def get_image_info(self, image_id: str) -> dict[str, Any]:
        """Slicer keeps what it has fetched under `name`, so that differs between any two scans."""
        scan = self._studies.scan(image_id)
        title, stamp = image_id.replace("/", "_"), digest([scan, file_stamp(scan)])[:8]
        return {"name": f"{title}_{stamp}{split_suffix(scan.name)[1]}", "PatientID": title, "path": str(scan)}

    def update_image_info(self, image_id: str, info: Mapping[str, Any]) -> None:
        """The endpoint notes that a scan was handed out, which `Ranking` knows already."""

    def add_image(self, image_id: str, image_filename: str, image_info: Mapping[str, Any]) -> str:
        with consumed(upload := Path(image_filename)):
            self._studies.add_scan(image_id, upload)
        self._when_added()
        return image_id

    def get_label_uri(self, label_id: str, label_tag: str) -> str:
        if label_tag != FINAL or (case := self._studies.contents().cases.get(label_id)) is None:
            raise Refusal(f"there is no label {label_tag!r} for {label_id!r}", HTTPStatus.NOT_FOUND)
        return str(self._studies.label_file(case))

    def get_label_info(self, label_id: str, label_tag: str) -> dict[str, Any]:
        return dict(_described(Path(self.get_label_uri(label_id, label_tag)))["info"])

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: Mapping[str, Any]) -> str:
        with consumed(upload := Path(label_filename)):
            require_choice("tag", label_tag, [FINAL])
            self._studies.save_label(image_id, upload, label_info.get("label_info"))
        return image_id


class Sessions(sessions.Sessions):
    """Scans that Slicer sends for inference alone. Requests run in threads, which MONAI Label does not expect."""

    _lock = threading.RLock()

    def add_session(self, *arguments: Any) -> Any:
        with self._lock:
            self.remove_expired()
            return super().add_session(*arguments)

    def get_session(self, session_id: str, update_ts: bool = True, fetch_cache: bool = True) -> Any:
        with self._lock:
            return super().get_session(session_id, update_ts, fetch_cache)

    def remove_session(self, session_id: str) -> None:
        with self._lock:
            super().remove_session(session_id)


@contextmanager
def consumed(upload: Path | None) -> Iterator[None]:
    """The endpoints would leave a refused upload on disk. Its temporary name means nothing to the client."""
    try:
        yield
    except InputError as error:
        raise Refusal(f"the upload {error.cause}") if error.path == upload else error from None
    finally:
        if upload:
            upload.unlink(missing_ok=True)


def _described(file: Path) -> dict[str, Any]:
    changed = int(stored_file(file).stat().st_mtime)
    return {"ext": split_suffix(file.name)[1] or ".png", "info": {"name": file.name, "ts": changed}}
