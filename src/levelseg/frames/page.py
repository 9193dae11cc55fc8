"""The report on segmented frames."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image, ImageColor
from scipy import ndimage

from levelseg.frames.events import Event, Timeline
from levelseg.frames.journal import Row
from levelseg.receipts import read_receipt
from levelseg.reports.colours import COLOURS, class_colour
from levelseg.reports.page import data_url, picture, table, tag, write_page
from levelseg.terminal import count

SHOWN = 200
PICTURE_PIXELS = 288


def outlined(frame: np.ndarray, mask: np.ndarray) -> str:
    """A small picture, as a data URL."""
    image = Image.fromarray(frame)
    size = [max(1, round(side * PICTURE_PIXELS / max(image.size))) for side in image.size]
    small = np.array(image.resize((size[0], size[1]), Image.Resampling.BILINEAR))
    inside = np.asarray(Image.fromarray(mask * np.uint8(255)).resize((size[0], size[1]), Image.Resampling.BOX)) > 0
    small[ndimage.binary_dilation(inside, iterations=2) & ~inside] = ImageColor.getrgb(class_colour(1))
    Image.fromarray(small).save(stream := io.BytesIO(), "JPEG", quality=85)
    return data_url(stream.getvalue(), "jpeg")


def write_frames_page(
    path: Path, events: Sequence[Event], timelines: Mapping[str, Timeline], failed: Sequence[Row]
) -> None:
    frames, shown = sum(timeline.frames for timeline in timelines.values()), events[:SHOWN]
    summary = f"{count(len(events), 'event')} in {count(frames, 'frame')}, the most likely first."
    summary += f" These are the first {SHOWN}; events.csv has all." * (len(events) > SHOWN)
    listed = [
        {"event": tag("a", str(rank), href=f"#event-{rank}")}
        | {name.replace("_", " "): cell for name, cell in event.as_row().items()}
        for rank, event in enumerate(shown, start=1)
    ]
    write_page(
        path,
        "segment",
        f"Segmented frames: {path.resolve().parent.name}",
        tag("p", summary),
        *(tag("p", f"{row['input']} failed: {row['cause']}", class_="marked") for row in failed[:SHOWN]),
        *(_timeline(study, timeline, shown) for study, timeline in timelines.items()),
        tag("h2", "Events"),
        *(_picture(path.parent, rank, event) for rank, event in enumerate(shown, start=1)),
        *([table(listed)] if listed else [tag("p", "No frame was called positive.")]),
    )


def _timeline(study: str, timeline: Timeline, events: Sequence[Event]) -> Element:
    """One unit across is a frame, and the height is a probability of 1."""
    width, step = timeline.frames, timeline.frames_a_bar
    outline = "".join(f"V{1 - bar:.3f}h{step}" for bar in timeline.bars)
    parts = [
        tag("path", d=f"M0,1{outline}V1z", fill=COLOURS[0]),
        tag("path", d=f"M0,0.5H{width}", stroke="grey", stroke_dasharray="4", vector_effect="non-scaling-stroke"),
    ]
    for rank, event in enumerate(events, start=1):
        if event.study == study:
            across = {"x": str(event.first - 1), "width": str(max(event.last - event.first + 1, width / 300))}
            mark = tag("rect", tag("title", f"Event {rank}"), y="1.04", height="0.16", fill=COLOURS[1], **across)
            parts.append(tag("a", mark, href=f"#event-{rank}"))
    drawing = tag("svg", *parts, viewBox=f"0 0 {width} 1.2", preserveAspectRatio="none", width="100%", height="110")
    key = f"Each frame's probability, from frame 1 to {width:,}. The dashes are at 0.5. Click a mark for its event."
    return tag("section", tag("h2", study), drawing, tag("footer", key, style="margin: 0"))


def _picture(output_dir: Path, rank: int, event: Event) -> Element:
    caption = f"{rank}. {event.peak['input']}: {event.peak['probability']:.3f}, {count(event.positives, 'frame')}"
    receipt = read_receipt(output_dir / event.peak["output"])
    shown = picture(receipt.pictures["frame"], caption) if receipt and receipt.pictures else tag("p", caption)
    shown.set("id", f"event-{rank}")
    return shown
