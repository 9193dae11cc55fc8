"""Segmenting whole studies: one bad frame stops no other, and a second call does only what is missing or stale."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from levelseg.csv_files import require_own_csv, stream_csv
from levelseg.errors import InputError, UsageError, require_count, require_path
from levelseg.evaluation.frames import CALLED_FROM, ORIGIN_FILE
from levelseg.files import exclusive, read_json, write_json
from levelseg.frames.events import find_events
from levelseg.frames.inputs import FrameInputs, Input, Study
from levelseg.frames.journal import Journal, Row, open_journal
from levelseg.frames.page import outlined, write_frames_page
from levelseg.frames.segmenter import FrameSegmenter, Prepared
from levelseg.hashes import digest, digest_if_present
from levelseg.inference.batch import failure
from levelseg.inference.outputs import Origin, write_with_receipt
from levelseg.inference.results import tell_totals
from levelseg.inference.segmentation import Segmentation
from levelseg.receipts import FOLDER, is_uncorrected
from levelseg.reports.page import require_replaceable
from levelseg.terminal import Progress, count
from levelseg.threads import map_in_threads

COLUMNS = (
    "input",
    "output",
    "status",
    "flags",
    "cause",
    "study",
    "time_s",
    "probability",
    "lesion_px",
    "mode",
    "training_case",
)
EVENT_COLUMNS = ("study", "probability", "first_frame", "last_frame", "positive_frames", "likeliest", "time_s")


class FrameBatch:
    """`settings` is whatever, beside the weights, makes a result stale when it changes."""

    def __init__(
        self,
        segmenter: FrameSegmenter,
        inputs: FrameInputs,
        output_dir: Path | str | None,
        settings: Any,
        frames_at_a_time: int,
        event_gap_frames: int,
        pictures: bool,
    ) -> None:
        require_count("frames_at_a_time", frames_at_a_time)
        require_count("event_gap_frames", event_gap_frames, least=0)
        self.segmenter, self.inputs, self._output_dir, self.settings = segmenter, inputs, output_dir, settings
        self.batch_size, self.event_gap_frames, self.pictures = frames_at_a_time, event_gap_frames, pictures

    def run(self) -> None:
        self.folder, path = require_path("output_dir", self._output_dir), self.inputs.path
        self.model = digest([*self.segmenter.describe_weights(), self.settings, self.pictures])
        with exclusive(self.folder, f"{FOLDER}/lock"):
            self._claim(path)
            with open_journal(self.folder / FOLDER / "frames.sqlite") as journal:
                for study in self.inputs.studies():
                    self._do(study, journal)
                self._conclude(journal)

    def _claim(self, inputs: Path) -> None:
        """The tables are written whole, so they can be those of one input only."""
        record, origin = self.folder / ORIGIN_FILE, digest(str(inputs.resolve()))
        require_own_csv(self.folder / "results.csv", COLUMNS, whole=True)
        require_own_csv(self.folder / "events.csv", EVENT_COLUMNS, whole=True)
        require_replaceable(self.folder / "report.html", "segment")
        if (self.folder / "results.csv").exists() and record.exists() and read_json(record)["input"] != origin:
            raise UsageError(f"{self.folder}: holds the results of another input; name another output folder")
        self._record = {"format": 1, "input": origin, "label_scheme": asdict(self.segmenter.label_scheme)}
        write_json(record, self._record | {"unfinished": True})  # Till then, the tables are of other masks.

    def _do(self, study: Study, journal: Journal) -> None:
        broken: list[Row] = []

        def pending() -> Iterator[tuple[Input, Row | None]]:
            try:
                yield from ((each, self._earlier(each, journal)) for each in study.inputs)
            except InputError as error:  # A video's frames up to the damage are still done.
                broken.append({"input": study.name, "status": "failed", "cause": error.cause})

        prepared = map_in_threads(lambda job: (job[0], job[1] or self._prepare(job[0])), pending())
        with Progress(study.name, study.length, "frame") as progress:
            while jobs := list(itertools.islice(prepared, self.batch_size)):
                for (each, _), row in zip(jobs, self._rows(jobs), strict=True):
                    stamp = None if row["status"] == "failed" else self.model + each.stamp
                    journal.add(row | {"input": each.name, "study": study.name, "time_s": each.time_s}, stamp)
                    progress.advance()
        for row in broken:
            journal.add(row | {"study": study.name}, None)

    def _earlier(self, each: Input, journal: Journal) -> Row | None:
        row = journal.earlier(each.name, self.model + each.stamp)
        mask = self.folder / each.output
        if row is None or (row["output"] and not (mask.exists() and is_uncorrected(mask))):
            return None
        return None if row["status"] == "kept" else row | {"status": "skipped"}

    def _prepare(self, each: Input) -> Prepared | Row:
        try:
            return self.segmenter.prepare(each.open())
        except Exception as error:
            path = Path(getattr(error, "path", each.name))
            return {"status": "failed", "cause": failure(each.name, path, error).cause}

    def _rows(self, jobs: Sequence[tuple[Input, Prepared | Row]]) -> Iterator[Row]:
        frames = [found for _, found in jobs if "status" not in found]
        masks = iter(self.segmenter.segment(frames) if frames else ())
        return (found if "status" in found else self._write(each, found, next(masks)) for each, found in jobs)

    def _write(self, each: Input, frame: Prepared, mask: Segmentation) -> Row:
        """Only a frame that is called positive, or in which something was drawn, has a mask file."""
        output, pixels = self.folder / each.output, int(np.count_nonzero(mask.array))
        row: Row = {"status": "done", "output": each.output, "probability": mask.frame_probability, "lesion_px": pixels}
        row |= {"mode": mask.mode, "training_case": mask.is_training_case}
        existing = digest_if_present(output)
        if existing and not is_uncorrected(output):
            return row | {"status": "kept", "cause": "the mask is not as levelseg wrote it; delete it to get a new one"}
        if not pixels and row["probability"] < CALLED_FROM:
            if existing:
                output.unlink()
            return row | {"output": ""}
        pictures = {"frame": outlined(frame["image_volume"].array, mask.array)} if self.pictures else {}
        origin = Origin(digest(each.stamp), digest(each.name), self.model)
        write_with_receipt(output, mask.encode(output.name), mask, origin, existing, pictures=pictures)
        return row

    def _conclude(self, journal: Journal) -> None:
        if not (statuses := Counter(row["status"] for row in journal.rows())):
            raise InputError(self.inputs.path, "holds no frame or video")
        failed = [row for row in journal.rows() if row["status"] == "failed"]
        events, timelines = find_events(journal.rows(), self.event_gap_frames)
        stream_csv(self.folder / "results.csv", journal.rows(), COLUMNS)
        stream_csv(self.folder / "events.csv", (event.as_row() for event in events), EVENT_COLUMNS)
        write_json(self.folder / ORIGIN_FILE, self._record)
        write_frames_page(page := self.folder / "report.html", events, timelines, failed)
        tell_totals(statuses, failed, [count(len(events), "event")], page)
