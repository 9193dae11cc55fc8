"""Frames of a camera and their masks, as a viewer shows them."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from levelseg.errors import InputError
from levelseg.imaging.frame_masks import as_mask
from levelseg.imaging.grid import Grid
from levelseg.imaging.source import Source

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
MAX_PIXELS = 2**25
# Added to a frame's name, this stands for its empty mask. There is no such file.
NORMAL = ".normal"
# A 16-bit frame that stays below this, of 255, may be a camera's 10, 12 or 14 bits.
LEAST_PEAK = 65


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
        # Pillow keeps only the upper byte of a 16-bit colour, and forgets that once it has loaded the pixels.
        self._was_cut = (
            image.format in ("PNG", "TIFF") and image.mode[0] != "I" and ";16" in str(vars(image).get("tile"))
        )
        self.image, self.path = ImageOps.exif_transpose(image), path
        self.grid = FrameGrid(self.image.size[::-1])

    def read(self) -> np.ndarray:
        image, was_cut = self._in_eight_bits()
        pixels = np.array(image.convert("RGB"))
        if was_cut and pixels.max() < LEAST_PEAK:
            raise self._unknown_white(pixels.max())
        return pixels

    def read_mask(self) -> np.ndarray:
        """0 or 1."""
        if self._was_cut and not self.image.convert("RGB").getbbox():
            raise self._unknown_white(0)
        return as_mask(self._in_eight_bits()[0], self.path)

    def _in_eight_bits(self) -> tuple[Image.Image, bool]:
        """And whether these are the upper 8 of 16. Pillow would clip greys at 255."""
        if self.image.mode[0] not in "IF":
            return self.image, self._was_cut
        values = np.asarray(self.image)
        least, most = float(values.min()), float(values.max())
        white = 1 if self.image.mode == "F" and most < 2 else 255 if most < 256 else 65535
        if not (-white / 100 <= least and most <= 65535):
            raise InputError(self.path, f"must hold values from 0 to 1, 255 or 65535, but has {least:g} to {most:g}")
        return Image.fromarray(np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8)), white == 65535

    def _unknown_white(self, peak: int) -> InputError:
        cause = f"has 16 bits but no value over {256 * int(peak) + 255}, so its white is unknown"
        return InputError(self.path, f"{cause}; save it with 8 bits")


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
        return (Frame if file == path else NormalMask)(image, file)


def is_turned(path: Path) -> bool:
    """Whether EXIF has the frame shown otherwise than it is stored."""
    with Image.open(path, formats=FORMATS) as image:
        return image.getexif().get(ExifTags.Base.Orientation) in range(2, 9)


def encode(mask: np.ndarray) -> bytes:
    Image.fromarray(mask * np.uint8(255)).save(stream := io.BytesIO(), "PNG", compress_level=1)
    return stream.getvalue()
