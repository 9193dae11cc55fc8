"""Positive frames that lie close together, as one finding."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from levelseg.evaluation.frames import CALLED_FROM
from levelseg.frames.journal import Row

TIMELINE_BARS = 600


@dataclass
class Event:
    """`first` and `last` count a study's frames from 1. `peak` is the row of its most likely frame."""

    study: str
    first: int
    last: int
    positives: int
    peak: Row

    def as_row(self) -> Row:
        return {"study": self.study, "probability": self.peak["probability"], "first_frame": self.first} | {
            "last_frame": self.last,
            "positive_frames": self.positives,
            "likeliest": self.peak["input"],
            "time_s": self.peak.get("time_s"),
        }


@dataclass
class Timeline:
    """Each bar is the highest probability of `frames_a_bar` frames, which doubles as the study grows."""

    frames: int = 0
    frames_a_bar: int = 1
    bars: list[float] = field(default_factory=list)

    def add(self, probability: float) -> None:
        if self.frames == TIMELINE_BARS * self.frames_a_bar:
            self.bars, self.frames_a_bar = list(map(max, self.bars[::2], self.bars[1::2])), 2 * self.frames_a_bar
        self.bars += [0] * (self.frames % self.frames_a_bar == 0)
        self.bars[-1], self.frames = max(self.bars[-1], probability), self.frames + 1


def find_events(rows: Iterable[Row], gap_frames: int) -> tuple[list[Event], dict[str, Timeline]]:
    """The events, the most likely first, and each study's timeline. Up to `gap_frames` others may lie within one."""
    events, timelines = list[Event](), dict[str, Timeline]()
    for row in (row for row in rows if row["input"] != row["study"]):  # A broken video has a row of its own.
        timeline, probability = timelines.setdefault(row["study"], Timeline()), row.get("probability", 0)
        timeline.add(probability)
        if probability < CALLED_FROM:
            continue
        if not events or events[-1].study != row["study"] or timeline.frames - events[-1].last > gap_frames + 1:
            events.append(Event(row["study"], timeline.frames, timeline.frames, 0, row))
        event = events[-1]
        event.last, event.positives = timeline.frames, event.positives + 1
        event.peak = row if probability > event.peak["probability"] else event.peak
    return sorted(events, key=lambda event: (-event.peak["probability"], -event.positives)), timelines
