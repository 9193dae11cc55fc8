"""Making each case whole: fetching the files that it lacks, and checking those that it has."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

from tqdm import tqdm

from levelseg.download.folder import LABEL, DownloadFolder
from levelseg.download.transfer import Check, Fetcher
from levelseg.download.verification import require_label_of, require_whole
from levelseg.download.workers import as_finished
from levelseg.errors import InputError, LevelsegError, explain, is_disk_full, one_line
from levelseg.terminal import Progress


@dataclass(frozen=True)
class Hosts:
    """Both are laid out as the KiTS authors' own."""

    images_url: str
    labels_url: str

    def urls(self, case: str) -> tuple[str, str]:
        return f"{self.images_url}/{case}.nii.gz", f"{self.labels_url}/{case}/{LABEL}"


def complete_cases(folder: DownloadFolder, cases: Sequence[str], hosts: Hosts, workers: int) -> list[str]:
    """Gives the cases that failed, each of which has been named with its cause."""
    pending = [case for case in cases if not folder.is_whole(case)]
    stop, failed = Event(), []
    attempt = partial(_attempt, Fetcher(stop), hosts, folder)
    try:
        with Progress(folder.data_set.name, len(cases), "case", done=len(cases) - len(pending)) as progress:
            for case, fault in as_finished(attempt, pending, workers, stop):
                if fault:
                    failed.append(case)
                    tqdm.write(f"{case} failed: {fault}", sys.stderr)
                else:
                    folder.mark_whole(case)
                progress.advance()
    finally:
        stop.set()
    return sorted(failed)


def _attempt(fetcher: Fetcher, hosts: Hosts, folder: DownloadFolder, case: str) -> str | None:
    """Gives a fault that is this case's alone, and raises one that all would meet."""
    (image_url, label_url), (image, label) = hosts.urls(case), folder.files(case)
    try:
        _obtain(fetcher, image_url, image, require_whole)
        _obtain(fetcher, label_url, label, partial(require_label_of, image))
    except InputError as fault:
        return str(fault)
    except OSError as error:
        if is_disk_full(error):
            raise LevelsegError(f"{folder.root}: {error.strerror}; make room, and the same command goes on") from error
        return str(explain(error) or one_line(error))
    return None


def _obtain(fetcher: Fetcher, url: str, path: Path, check: Check) -> None:
    if not os.path.lexists(path):
        fetcher.fetch(url, path, check)
        return
    try:
        check(path)
    except InputError as fault:
        raise InputError(fault.path, f"{fault.cause}; it is left as it is, so remove it to fetch it again") from fault
