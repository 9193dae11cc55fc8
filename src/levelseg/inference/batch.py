"""Segmenting a folder: one bad file stops no other, and a second call does only what is missing or stale."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from levelseg.errors import InputError, causes, explain, is_disk_full, one_line, require_path
from levelseg.files import exclusive, remove_partials
from levelseg.hashes import digest
from levelseg.imaging.hounsfield import LabelMapError
from levelseg.inference.maps import Maps
from levelseg.inference.outputs import Row, bring_up_to_date
from levelseg.inference.replicas import SCANS_A_DEVICE
from levelseg.inference.results import Results
from levelseg.inference.scans import Job, NoJob, Scans
from levelseg.inference.segmenter import Segmenter
from levelseg.receipts import FOLDER
from levelseg.terminal import Progress
from levelseg.threads import map_in_threads


class Batch:
    """`settings` is whatever, beside the weights, makes a mask stale when it changes."""

    def __init__(
        self,
        segmenter: Segmenter,
        scans: Scans,
        output_dir: Path | str | None,
        settings: Any,
        probabilities: bool,
        uncertainty: bool,
        distances: bool,
        pictures: bool,
        window_hu: Sequence[float],
    ) -> None:
        self.maps, self.window_hu = Maps(probabilities, uncertainty, distances), window_hu if pictures else ()
        self.segmenter, self.scans, self._output_dir, self.settings = segmenter, scans, output_dir, settings

    def run(self) -> None:
        output_dir = require_path("output_dir", self._output_dir)
        model = digest([*self.segmenter.describe_weights(), self.settings])
        names, shard = self.scans.names, self.scans.shard
        labels = self.segmenter.label_scheme.names
        with self._locks(output_dir), Results(output_dir, labels, self.scans.inputs) as results:
            if shard.count == 1:  # Another shard's file may still be growing.
                for folder in {
                    output_dir,
                    *(output_dir / part for name in names for part in (name, Path(name).parent)),
                }:
                    remove_partials(folder, folder / FOLDER)
            rows = map_in_threads(lambda name: list(self._rows(name, output_dir, model)), names, self._threads())
            with Progress("Segmenting", len(names), "scan") as progress:
                for name, own_rows in zip(names, rows, strict=True):
                    lines = results.replace(name, own_rows)
                    progress.advance()
                    progress.say("\n".join(lines))
        results.conclude(self.scans.path)

    @contextmanager
    def _locks(self, output_dir: Path) -> Iterator[None]:
        """A shard keeps out its twin. A call for the whole folder keeps out every shard that has been here."""
        shard = self.scans.shard
        others = (output_dir / FOLDER).glob("lock*") if shard.count == 1 else ()
        with ExitStack() as held:
            for name in sorted({f"lock{shard.index or ''}", *(lock.name for lock in others)}):
                held.enter_context(exclusive(output_dir, f"{FOLDER}/{name}"))
            yield

    def _threads(self) -> int:
        """Others read and write while one has the network, where that leaves them cores to do it on."""
        devices = self.segmenter.devices
        has_no_core_to_spare = devices == [torch.device("cpu")] and torch.get_num_threads() <= 2
        return 0 if has_no_core_to_spare else SCANS_A_DEVICE * len(devices)

    def _rows(self, name: str, output_dir: Path, model: str) -> Iterator[Row]:
        try:
            jobs = list(self.scans.jobs(name))
        except Exception as error:
            jobs = [failure(name, self.scans.inputs[name], error)]
        for job in jobs:
            started = time.monotonic()
            row = self._attempt(job, output_dir, model) if isinstance(job, Job) else _cells(job)
            yield {"input": job.name, "seconds": round(time.monotonic() - started, 2), **row}

    def _attempt(self, job: Job, output_dir: Path, model: str) -> Row:
        try:
            row = bring_up_to_date(
                output_dir / job.output, job.source, model, self.segmenter, self.maps, self.window_hu
            )
        except Exception as error:
            row = _cells(failure(job.name, job.source.path, error))
            if (output_dir / job.output).exists():
                row["cause"] += f" ({job.output} is left from an earlier call)"
            return row
        return {"output": job.output, "cause": job.note, **row}


def _cells(job: NoJob) -> Row:
    return {"status": job.status, "cause": job.cause}


def failure(name: str, path: Path, error: Exception) -> NoJob:
    """Even a bug, or too little memory, on one scan must not cost the others. A full disk would fail them all."""
    if is_disk_full(error):
        raise error
    *_, innermost = causes(error)
    fault = explain(error) or innermost
    cause = fault.cause if isinstance(fault, InputError) and fault.path == path else one_line(fault)
    return NoJob(name, "ignored" if isinstance(fault, LabelMapError) else "failed", cause)
