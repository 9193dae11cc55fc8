"""The cases that a round trains on, which must not change while annotators go on saving."""

from dataclasses import replace
from pathlib import Path

from levelseg.data import Case, names
from levelseg.data.lists import without_test_set
from levelseg.errors import Problems
from levelseg.files import write_bytes
from levelseg.hashes import file_digest
from levelseg.imaging.reading import split_suffix
from levelseg.serving.studies import Studies


def freeze_cases(studies: Studies) -> list[Case]:
    """Saved labels are copied, and the copies of the round before are removed."""
    saved, copies = studies.root.joinpath(*names.SAVED), studies.private / "labels"
    with studies.lock:
        contents = studies.contents(fresh=True)
        if contents.problems:
            raise Problems(contents.problems)
        cases = without_test_set(studies.root, list(contents.cases.values()))
        cases = [_copied(case, copies) if saved in case.label.parents else case for case in cases]
    for stale in set(copies.glob("*")) - {case.label for case in cases}:
        stale.unlink()
    return cases


def _copied(case: Case, folder: Path) -> Case:
    copy = folder / (file_digest(case.label)[:32] + split_suffix(case.label.name)[1])
    if not copy.exists():
        write_bytes(copy, case.label.read_bytes())
    return replace(case, label=copy)
