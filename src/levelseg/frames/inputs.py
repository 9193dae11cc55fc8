"""The frames that a path names: videos, and folders of pictures in their natural order."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any, cast

import numpy as np
from PIL import ImageOps

from levelseg.data import names
from levelseg.data.folders import walk_folders
from levelseg.data.lists import CaseList, is_list
from levelseg.errors import InputError, UsageError, needing_extra, require_path
from levelseg.hashes import file_stamp
from levelseg.imaging import Source, frames, open_source
from levelseg.imaging.reading import blaming, split_suffix
from levelseg.terminal import count, say

VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".mpg", ".mpeg", ".m4v", ".webm", ".wmv", ".ts", ".mts", ".m2ts")
SLACK_SECONDS = 0.5


@dataclass(frozen=True)
class Input:
    """`stamp` changes whenever its file does. `open` may be called in any thread."""

    name: str
    output: str
    stamp: str
    open: Callable[[], Source]
    time_s: float | None = None


@dataclass(frozen=True)
class Study:
    """One video, or the pictures of one folder. `length` is 0 where it is not known."""

    name: str
    length: int
    inputs: Iterator[Input]


class FrameInputs:
    """The disk is read on first use. Only one folder's file names are held at a time."""

    def __init__(self, dataset_dir: Path | str | None) -> None:
        self._dataset_dir = dataset_dir

    @cached_property
    def path(self) -> Path:
        if not (path := require_path("dataset_dir", self._dataset_dir)).exists():
            raise UsageError(f"{path}: no such file or folder")
        return path

    def studies(self) -> Iterator[Study]:
        for root, folder, files in self._folders():
            above = PurePosixPath(folder.relative_to(root).as_posix())
            stems = Counter(PurePosixPath(name).stem for name in files if not _is_video(name))
            if pictures := [name for name in files if not _is_video(name)]:
                inputs = (_picture(folder / name, above / name, stems) for name in pictures)
                yield Study(str(above) if above.parts else folder.resolve().name, len(pictures), inputs)
            for name in filter(_is_video, files):
                yield Study(str(above / name), 0, _video(folder / name, above / name))

    def _folders(self) -> Iterator[tuple[Path, Path, list[str]]]:
        if is_list(self.path):
            listed, by_folder = CaseList(self.path), dict[Path, list[str]]()
            for frame in listed.scans:
                by_folder.setdefault(frame.parent, []).append(frame.name)
            yield from ((listed.root, folder, sorted(files, key=natural)) for folder, files in by_folder.items())
        elif not self.path.is_dir():
            if not (_is_video(self.path.name) or split_suffix(self.path.name)[1] in frames.SUFFIXES):
                kinds = ", ".join([*frames.SUFFIXES, *VIDEO_SUFFIXES])
                raise InputError(self.path, f"must be a frame or a video, and end in one of {kinds}")
            yield self.path.parent, self.path.parent, [self.path.name]
        else:
            for folder, files in walk_folders(self.path):
                above = folder.relative_to(self.path)
                found = [name for name in files if _is_video(name) or split_suffix(name)[1] in frames.SUFFIXES]
                wanted = [name for name in found if _is_video(name) or not names.is_label(above / name)]
                if passed := len(found) - len(wanted):
                    say(f"Passing over {count(passed, 'mask')} in {folder}")
                yield self.path, folder, sorted(wanted, key=natural)


def natural(name: str) -> str:
    """Puts frame 9 before frame 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()) + "\0" + name


def _is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def _stamp(file: Path) -> str:
    try:
        return file_stamp(file)
    except OSError:  # Opening it will say why.
        return ""


def _picture(file: Path, name: PurePosixPath, stems: Counter[str]) -> Input:
    """Files that differ only in their suffix keep it in their masks' names."""
    return Input(
        str(name),
        f"{name.with_suffix('') if stems[name.stem] == 1 else name}_seg.png",
        _stamp(file),
        partial(open_source, file),
    )


def _video(file: Path, name: PurePosixPath) -> Iterator[Input]:
    with needing_extra("video", "is a video, which", file):
        import av
    stamp, numbers, packets, end_s = _stamp(file), itertools.count(1), 0, 0.0
    # The file may be a playlist under a video's name, which must not lead anywhere else.
    with (
        blaming(file),
        file.open("rb") as stream,
        av.open(stream, "r", options={"protocol_whitelist": "none"}) as container,
    ):
        video: Any = container.streams.video[0]
        start_s, is_mirrored = max(0, container.start_time or 0) / 1e6, None
        for packet in container.demux():  # A trimmed file holds packets that give no frame, and sound may last longer.
            end_s = max(end_s, float(((packet.pts or 0) + (packet.duration or 0)) * (packet.time_base or 0)))
            if cast(Any, packet.stream).index != video.index:  # A last packet's own `stream_index` may be wrong.
                continue
            packets += packet.size > 0
            if container.format.name == "avi" and packet.dts is not None:  # It counts the frames that were dropped.
                packets = max(packets, packet.dts + 1)
            for frame in video.decode(packet):
                is_mirrored = _is_mirrored(frame) if is_mirrored is None else is_mirrored
                label, opener = f"{next(numbers):06}", partial(_shown, frame, is_mirrored, file)
                time_s = None if frame.time is None else round(frame.time - start_s, 6)
                yield Input(f"{name}/{label}", f"{name}_seg/{label}_seg.png", stamp, opener, time_s)
        _require_whole(file, container, packets, end_s)


def _require_whole(file: Path, container: Any, packets: int, end_s: float) -> None:
    """MPEG and WMV files state no length that outlasts a cut."""
    frames, length_s = container.streams.video[0].frames, (container.duration or 0) / 1e6
    if packets < max(1, frames):
        raise InputError(file, f"ends after {packets} of its {frames} frames; copy it again")
    if container.format.name.startswith("matroska") and end_s < length_s - SLACK_SECONDS:
        raise InputError(file, f"ends after {end_s:.1f} of its {length_s:.1f} seconds; copy it again")


def _is_mirrored(frame: Any) -> bool:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return matrix is not None and bool(np.linalg.det(np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2]) < 0)


def _shown(frame: Any, is_mirrored: bool, file: Path) -> Source:
    """`rotation` follows the rows alone, so what is left of a mirror is a flip from top to bottom."""
    image = ImageOps.flip(frame.to_image()) if is_mirrored else frame.to_image()
    return frames.Frame(image.rotate(frame.rotation, expand=True) if frame.rotation else image, file)
