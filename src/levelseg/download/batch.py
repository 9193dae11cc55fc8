"""A download from start to end."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from levelseg.download.case_list import BUNDLE, CASE_LIST, case_rows, update_case_list
from levelseg.download.cases import Hosts, complete_cases
from levelseg.download.data_sets import DataSet
from levelseg.download.folder import DownloadFolder, claim
from levelseg.errors import LevelsegError
from levelseg.terminal import count, say

NAMED_FAILURES = 5


def download(data_set: DataSet, root: Path, cases: Sequence[str], hosts: Hosts, workers: int) -> None:
    with claim(root, data_set) as folder:
        say(data_set.notice)
        # Cases that are here already stay in the list, so they are checked too if they have changed.
        cases = [case for case in data_set.cases if case in cases or folder.stamp(case)]
        say(f"{data_set.title}: {sum(map(folder.is_whole, cases))} of {count(len(cases), 'case')} whole in {root}")
        try:
            failed = complete_cases(folder, cases, hosts, workers)
        except BaseException:
            with suppress(OSError):  # On a full disk this fails too, and must not hide the first fault.
                _list_cases(folder)
            raise
        say(_list_cases(folder))
    if failed:
        named = ", ".join(failed[:NAMED_FAILURES]) + (", ..." if len(failed) > NAMED_FAILURES else "")
        summary = f"{len(failed)} of {count(len(cases), 'case')} failed ({named})"
        raise LevelsegError(f"{summary}; the same command fetches only what is missing")
    say(f"Next: {_train_command(data_set, root)}")


def _list_cases(folder: DownloadFolder) -> str:
    """Bring cases.csv up to date, and tell what came of it."""
    whole = [case for case in folder.data_set.cases if folder.is_whole(case)]
    rows, path = case_rows(folder.data_set, whole), folder.root / CASE_LIST
    if not update_case_list(folder, rows):
        return f"{path} is yours or has been edited, and is left as it is; for a new one, remove it and run this again"
    listed = f"{path} lists {count(len(rows), 'case')}" if rows else f"No case to list in {path}"
    left_out = len(whole) - len(rows)
    return listed + (f"; the published split leaves out {left_out} for faulty labels" if left_out else "")


def _train_command(data_set: DataSet, root: Path) -> str:
    recipe = ["--recipe", data_set.recipe] if data_set.recipe else []
    return shlex.join(["levelseg", "train", BUNDLE, str(root), "RUN", *recipe])
