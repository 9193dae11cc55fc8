"""The folder that a data set goes into, and our hidden record of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from levelseg.download.data_sets import DATA_SETS, DataSet
from levelseg.errors import InputError, UsageError
from levelseg.files import exclusive, read_json, write_json, write_text
from levelseg.receipts import FOLDER

IMAGE = "imaging.nii.gz"
LABEL = "segmentation.nii.gz"
RECORD = Path(FOLDER, "download.json")


@dataclass
class Record:
    """
    Attributes:
        verified: each case's sizes and times when it was found whole, which spares reading it through again.
        case_lists: hashes of cases.csv as we wrote it. Any other content is the user's.
    """

    data_set: str
    verified: dict[str, list[int]] = field(default_factory=dict)
    case_lists: list[str] = field(default_factory=list)


class DownloadFolder:
    def __init__(self, root: Path, data_set: DataSet) -> None:
        self.root, self.data_set = root, data_set
        self.record = _read_record(root) or Record(data_set.name)

    def files(self, case: str) -> tuple[Path, Path]:
        return self.root / case / IMAGE, self.root / case / LABEL

    def stamp(self, case: str) -> list[int] | None:
        """Changes when either file does. None if one is missing."""
        try:
            states = [path.stat() for path in self.files(case)]
        except OSError:
            return None
        return [number for state in states for number in (state.st_size, state.st_mtime_ns)]

    def is_whole(self, case: str) -> bool:
        return case in self.record.verified and self.record.verified[case] == self.stamp(case)

    def mark_whole(self, case: str) -> None:
        self.record.verified[case] = self.stamp(case) or []
        self.save()

    def save(self) -> None:
        write_json(self.root / RECORD, asdict(self.record))


@contextmanager
def claim(root: Path, data_set: DataSet) -> Iterator[DownloadFolder]:
    """Take `root` for this data set and, as two would write to the same partial files, for this process."""
    if root.exists() and not root.is_dir():
        raise UsageError(f"{root}: must be a folder, but is a file")
    _refuse_mixing(root, data_set)
    with exclusive(root, f"{FOLDER}/download.lock"):
        folder = DownloadFolder(root, data_set)
        folder.save()
        if not (root / data_set.notice_file).exists():
            write_text(root / data_set.notice_file, data_set.notice)
        yield folder


def _refuse_mixing(root: Path, data_set: DataSet) -> None:
    record = _read_record(root)
    for other in DATA_SETS.values():
        if other == data_set:
            continue
        # A clone of the other's repository, or a copy without hidden files, has no record.
        foreign_labels = (Path(case, LABEL) for case in sorted(set(other.cases) - set(data_set.cases)))
        signs = [Path(other.notice_file), Path(other.own_file), *foreign_labels]
        signs += [RECORD] if record and record.data_set == other.name else []
        if sign := next((sign for sign in signs if (root / sign).exists()), None):
            rule = f"{data_set.name} labels the same scans differently, so name another folder"
            raise UsageError(f"{root}: holds {other.name}, as {sign} shows; {rule}")


def _read_record(root: Path) -> Record | None:
    """Without it, files are checked again and cases.csv counts as edited, so a damaged one loses nothing."""
    try:
        return Record(**read_json(root / RECORD))
    except (FileNotFoundError, InputError, TypeError):
        return None
