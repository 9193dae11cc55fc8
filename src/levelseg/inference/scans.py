"""The inputs of a batch, and the names of their masks."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from levelseg.data import Folder
from levelseg.errors import InputError, require_path
from levelseg.imaging.reading import SUFFIXES, split_suffix
from levelseg.terminal import count, say


@dataclass(frozen=True)
class Job:
    """`name` is relative to the input folder, and `output` to the output folder."""

    scan: Path
    name: str
    output: str


class Scans:
    """The scans that a path names or holds. The disk is read on first use."""

    def __init__(self, dataset_dir: Path | str | None) -> None:
        self._dataset_dir = dataset_dir

    @cached_property
    def jobs(self) -> list[Job]:
        path = require_path("dataset_dir", self._dataset_dir)
        folder = Folder(path)
        if not folder.scans:
            raise InputError(
                path, f"holds no scan ({', '.join(SUFFIXES)}), and {count(len(folder.labels), 'label map')}"
            )
        if ignored := sorted(set(folder.images) - set(folder.scans)):
            say(f"Passing over {count(len(ignored), 'label map')}, such as {ignored[0]}")
        names = [scan.relative_to(folder.root).as_posix() for scan in folder.scans]
        return [Job(*job) for job in zip(folder.scans, names, _output_names(names), strict=True)]


def _output_names(names: list[str]) -> list[str]:
    """Scans that differ only in their suffix keep it in their masks' names."""
    stems = [split_suffix(name)[0] for name in names]
    uses = Counter(stems)
    return [f"{stem if uses[stem] == 1 else name}_seg.nii.gz" for name, stem in zip(names, stems, strict=True)]
