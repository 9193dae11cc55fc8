"""Segmenting a folder: one bad file stops no other, and a second call does only what is missing or stale."""

import hashlib
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from levelseg.errors import InputError, LevelsegError, causes, explain, one_line, require_path
from levelseg.files import digest, file_digest, write_bytes
from levelseg.inference.results import Results
from levelseg.inference.scans import Job, Scans
from levelseg.inference.segmenter import Segmenter
from levelseg.receipts import Receipt, read_receipt
from levelseg.terminal import Progress, count, say


class Batch:
    """`settings` is whatever, beside the weights, makes a mask stale when it changes."""

    def __init__(self, segmenter: Segmenter, scans: Scans, output_dir: Path | str | None, settings: Any) -> None:
        self.segmenter, self.scans, self._output_dir, self.settings = segmenter, scans, output_dir, settings

    def run(self) -> None:
        output_dir = require_path("output_dir", self._output_dir)
        model = digest([file_digest(self.segmenter.run.weights), self.settings])
        jobs, results = self.scans.jobs, Results(output_dir)
        output_dir.mkdir(parents=True, exist_ok=True)
        statuses: Counter[str] = Counter()
        try:
            with Progress("Segmenting", len(jobs), "scan") as progress:
                for job in jobs:
                    row = self._attempt(job, output_dir / job.output, model)
                    results.add(row)
                    statuses[row["status"]] += 1
                    progress.advance()
                    progress.say(_line(row))
        finally:
            results.write()
        say(f"{', '.join(f'{number} {status}' for status, number in statuses.items())}: {results.path}")
        if statuses["failed"]:
            raise LevelsegError(f"{statuses['failed']} of {count(len(jobs), 'input')} failed; see {results.path}")

    def _attempt(self, job: Job, output: Path, model: str) -> dict[str, Any]:
        started = time.monotonic()
        try:
            row = {"output": job.output, **self._process(job, output, model)}
        except Exception as error:  # Out of memory, or a bug, on one scan must not cost the others.
            fault = explain(error) or [*causes(error)][-1]
            names_scan = isinstance(fault, InputError) and fault.path == job.scan
            row = {"status": "failed", "cause": fault.cause if names_scan else one_line(fault)}  # type: ignore[attr-defined]
        return {"input": job.name, "seconds": round(time.monotonic() - started, 2), **row}

    def _process(self, job: Job, output: Path, model: str) -> dict[str, Any]:
        origin = {"scan": file_digest(job.scan), "scan_path": digest(str(job.scan.resolve())), "model": model}
        existing = _digest_if_present(output)
        if existing and (row := _reason_to_leave(job, read_receipt(output), existing, origin)):
            return row
        mask = self.segmenter(job.scan)
        content = mask.encode(output.name)
        if _digest_if_present(output) != existing:
            return {"status": "kept", "cause": "the mask was edited while its scan was being segmented"}
        findings = {"flags": "training_case" if mask.is_training_case else ""}
        findings |= {f"{name}_ml": f"{volume:.2f}" for name, volume in mask.volumes_ml.items()}
        described = {"label_scheme": asdict(mask.label_scheme), "findings": findings}
        Receipt(hashlib.sha256(content).hexdigest(), existing, **origin, **described).write(output)  # type: ignore[arg-type]
        write_bytes(output, content)
        return {"status": "done", **findings}


def _reason_to_leave(job: Job, receipt: Receipt | None, existing: str, origin: dict[str, str]) -> dict[str, Any] | None:
    """The row for a mask that must not be replaced, or None for a stale one."""
    if receipt is None:
        return {"status": "kept", "cause": "levelseg did not write this mask; delete it to segment the scan"}
    if receipt.scan != origin["scan"] and receipt.scan_path != origin["scan_path"]:
        raise InputError(job.scan, f"{job.output} is the mask of another scan of this name; name another output folder")
    if existing not in (receipt.mask, receipt.replaces):
        return {
            "status": "kept",
            "cause": "the mask was edited since it was written; delete it to segment the scan again",
        }
    if (existing, origin["scan"], origin["model"]) == (receipt.mask, receipt.scan, receipt.model):
        return {"status": "skipped", "cause": "up to date", **receipt.findings}
    return None


def _digest_if_present(path: Path) -> str | None:
    return file_digest(path) if path.exists() else None


def _line(row: dict[str, Any]) -> str:
    line = f"{row['input']}: {row['status']}"
    line += f", {row['cause']}" if row.get("cause") else f" in {row['seconds']:.1f} s"
    return f"{line}  [{row['flags']}]" if row.get("flags") else line
