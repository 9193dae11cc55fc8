"""The inputs of a batch, and the names of their masks."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from levelseg.data import Folder
from levelseg.data.lists import CaseList, is_list
from levelseg.errors import InputError, UsageError, require_choice, require_path
from levelseg.imaging import Source, dicom_files, open_source
from levelseg.imaging.reading import SUFFIXES, split_suffix
from levelseg.terminal import count, say

OUTPUT_FORMATS = {"same": None, "nifti": ".nii.gz", "nrrd": ".nrrd"}


@dataclass(frozen=True)
class Job:
    """`name` is relative to the input folder, and `output` to the output folder."""

    name: str
    source: Source
    output: str
    note: str = ""


@dataclass(frozen=True)
class NoJob:
    """Something that gets a row in the results, and no mask."""

    name: str
    status: str
    cause: str


@dataclass(frozen=True)
class Shard:
    """Part `index` of `count`, counting from 0."""

    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str | None) -> "Shard":
        if text is None:
            return cls()
        found = re.fullmatch(r"(\d+)/(\d+)", str(text))
        if not found or int(found[1]) >= int(found[2]):
            raise UsageError(f"shard must be i/n with i from 0 to n − 1, such as 0/4, but is {text!r}")
        return cls(int(found[1]), int(found[2]))


class Scans:
    """The scans that a path names, holds or lists. The disk is read on first use."""

    def __init__(self, dataset_dir: Path | str | None, output_format: str = "same", shard: str | None = None) -> None:
        require_choice("output_format", output_format, OUTPUT_FORMATS)
        self._dataset_dir, self._suffix = dataset_dir, OUTPUT_FORMATS[output_format]
        self.shard = Shard.parse(shard)

    @cached_property
    def path(self) -> Path:
        return require_path("dataset_dir", self._dataset_dir)

    @cached_property
    def inputs(self) -> dict[str, Path]:
        """Each image file and DICOM folder, by its name."""
        root, scans = self._find()
        inputs = {scan.relative_to(root).as_posix(): scan for scan in scans}
        own_name = root.resolve().name
        if "." in inputs and own_name in inputs:
            raise UsageError(f"{self.path}: holds DICOM files and a folder of its own name; name the folder above it")
        return {own_name if name == "." else name: scan for name, scan in inputs.items()}

    @property
    def names(self) -> list[str]:
        """This shard's inputs."""
        return sorted(self.inputs)[self.shard.index :: self.shard.count]

    def jobs(self, name: str) -> Iterator[Job | NoJob]:
        """What one input holds. Headers are read only now, so that memory does not grow with the batch."""
        path, stem = self.inputs[name], self._stems[name]
        if not path.is_dir():
            yield self._job(name, open_source(path), stem)
            return
        found = dicom_files.survey(path)
        for volume in found.volumes:
            part = f"/{volume.name}" if len(found.volumes) > 1 else ""
            yield self._job(name + part, volume, stem + part)
        yield from (NoJob(f"{name}/{each.name}", "failed", each.cause) for each in found.refused)
        yield from (NoJob(f"{name}/{each.name}", "ignored", each.cause) for each in found.passed_over)
        if found.segmentations:
            yield NoJob(f"{name}/segmentations", "ignored", count(len(found.segmentations), "DICOM SEG file"))

    def _find(self) -> tuple[Path, list[Path]]:
        if is_list(self.path):
            listed = CaseList(self.path)
            return listed.root, listed.scans
        folder = Folder(self.path)
        scans = sorted({*folder.scans, *folder.doubtful_labels()})
        labels = sorted(set(folder.labels) - set(scans))
        if not scans:
            kinds = ", ".join([*SUFFIXES, "DICOM"])
            raise InputError(self.path, f"holds no scan ({kinds}), and {count(len(labels), 'label map')}")
        if labels:
            say(f"Passing over {count(len(labels), 'label map')}, such as {labels[0]}")
        return folder.root, scans

    @cached_property
    def _stems(self) -> dict[str, str]:
        """Scans that differ only in their suffix keep it in their masks' names."""
        stems = {name: name if path.is_dir() else split_suffix(name)[0] for name, path in self.inputs.items()}
        uses = Counter(stems.values())
        return {name: stem if uses[stem] == 1 else name for name, stem in stems.items()}

    def _job(self, name: str, source: Source, stem: str) -> Job:
        return Job(
            name, source, f"{stem}_seg{self._suffix or source.mask_suffix}", "" if self._suffix else source.mask_note
        )
