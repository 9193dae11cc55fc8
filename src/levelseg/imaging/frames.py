"""Frames of a camera and their masks, as a viewer shows them."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from levelseg.errors import InputError
from levelseg.imaging.grid import Grid
from levelseg.imaging.source import Source

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
MAX_PIXELS = 2**25
# Added to a frame's name, this stands for its empty mask. There is no such file.
NORMAL = ".normal"
# A mask has greys only along its outlines.
MAX_GREY_SHARE = 0.25


class FrameGrid(Grid):
    """Rows and columns, which lie nowhere in the patient."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__(tuple(shape), np.eye(4))

    def __str__(self) -> str:
        return f"{self.shape[1]}×{self.shape[0]} pixels"

    @property
    def orientation(self) -> np.ndarray:
        return np.array([[0, 1], [1, 1]])

    def as_ras(self) -> Grid:
        return self

    def matches(self, other: Grid, tolerance_voxels: float = 0) -> bool:
        return self.shape == other.shape


class Frame(Source):
    """`path` names it in messages. `read` gives uint8 RGB as (rows, columns, 3)."""

    mask_suffix = ".png"

    def __init__(self, image: Image.Image, path: Path) -> None:
        self.image, self.path, self.grid = image, path, FrameGrid(image.size[::-1])

    def read(self) -> np.ndarray:
        return np.array(_eight_bits(self.image).convert("RGB"))

    def read_mask(self) -> np.ndarray:
        """0 or 1. Black and one other value are taken as they are; anything else is split at mid-grey."""
        values = _brightness(self.image)
        counts = np.bincount(values.ravel(), minlength=256)
        if np.count_nonzero(counts[1:]) <= 1:
            return (values > 0).astype(np.uint8)
        if not counts[128:].any() or counts[32:224].sum() > MAX_GREY_SHARE * values.size:
            shown = f"{np.count_nonzero(counts)} shades from {values.min()} to {values.max()}"
            raise InputError(self.path, f"must be a mask, black with white lesions, but has {shown}")
        return (values >= 128).astype(np.uint8)


class NormalMask(Frame):
    """The mask of a frame that its folder or a list calls normal."""

    def content_digest(self) -> str:
        return NORMAL

    def read_mask(self) -> np.ndarray:
        return np.zeros(self.grid.shape, np.uint8)


def normal_mask(frame: Path) -> Path:
    return frame.with_name(frame.name + NORMAL)


def stored_file(path: Path) -> Path:
    """The file behind a path, which for a normal frame's mask is the frame."""
    return path.with_suffix("") if path.suffix == NORMAL else path


def open_frame(path: Path) -> Frame:
    with Image.open(file := stored_file(path), formats=FORMATS) as image:
        if image.width * image.height > MAX_PIXELS:
            raise InputError(file, f"must have at most {MAX_PIXELS:,} pixels, but has {image.width}×{image.height}")
        if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:  # A camera's JPEG may hold a preview too.
            raise InputError(file, "must be one frame, but holds several; save each by itself")
        return (Frame if file == path else NormalMask)(ImageOps.exif_transpose(image), file)


def is_turned(path: Path) -> bool:
    """Whether EXIF has the frame shown otherwise than it is stored."""
    with Image.open(path, formats=FORMATS) as image:
        return image.getexif().get(ExifTags.Base.Orientation) in range(2, 9)


def encode(mask: np.ndarray) -> bytes:
    Image.fromarray(mask * np.uint8(255)).save(stream := io.BytesIO(), "PNG", compress_level=1)
    return stream.getvalue()


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip 16 bits at 255."""
    return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if image.mode.startswith("I") else image


def _brightness(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I") and np.asarray(image).max() <= 255:
        return np.asarray(image).astype(np.uint8)
    colours = np.asarray(_eight_bits(image).convert("RGBA"))
    values, opacity = np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2]), colours[..., 3]
    if opacity.min() < opacity.max():  # It is painted on a transparent ground.
        return painted if (painted := np.where(opacity > 0, values, 0).astype(np.uint8)).any() else opacity
    if image.mode == "P" and np.asarray(image).max() <= 1 and not _is_black_and_white(colours):
        return np.asarray(image)  # The palette only colours the values 0 and 1.
    return values


def _is_black_and_white(colours: np.ndarray) -> bool:
    return bool(np.isin(colours[..., :3].sum(-1, np.int16), (0, 3 * 255)).all())
