"""From the picture that stands for a frame's mask to 0 and 1."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from levelseg.errors import InputError

BLACK_BELOW, MID_GREY, WHITE_FROM = 32, 128, 224
# A mask has greys only along its outlines.
MAX_GREY_SHARE = 0.25
# So wide a square of one shade was painted, unless it is JPEG's noise on black.
PAINTED_PIXELS = 5


def as_mask(image: Image.Image, path: Path) -> np.ndarray:
    """Black and one other value are taken as they are. More shades are split halfway between black and the lesion's."""
    if _colours_its_values(image):
        return np.array(image)
    colours = np.asarray(image.convert("RGBA"))
    values = _brightness(colours, path)
    shades = np.flatnonzero(np.bincount(values.ravel()))
    if np.count_nonzero(shades) <= 1:
        mask = values > 0
    else:  # Lossless greys may be probabilities, whose middle is fixed.
        is_coloured = bool((colours[..., :2] != colours[..., 1:3]).any())
        mask = _split(values, shades, is_coloured or path.suffix.lower() in (".jpg", ".jpeg"), path)
    if mask.all() and np.ptp(colours[..., :3]):
        raise InputError(path, "must be a mask, with lesions on black, but has no black")
    return mask.astype(np.uint8)


def _colours_its_values(image: Image.Image) -> bool:
    """Whether it holds 0 and 1, which a palette only makes visible. One made from a picture may put black last."""
    if image.mode != "P" or image.has_transparency_data or np.asarray(image).max() > 1:
        return False
    first, second = np.reshape([*(image.getpalette() or ()), *[0] * 6][:6], (2, 3)).max(1)
    return bool(second >= min(first, BLACK_BELOW))


def _brightness(colours: np.ndarray, path: Path) -> np.ndarray:
    values, opacity = np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2]), colours[..., 3]
    if not opacity.any():
        if np.ptp(values):
            raise InputError(
                path, "is wholly transparent, yet has something painted on it; save it without transparency"
            )
        return opacity
    if opacity.min() < opacity.max():  # It is painted on a transparent ground.
        return painted if (painted := np.where(opacity > 0, values, 0).astype(np.uint8)).any() else opacity
    return values


def _split(values: np.ndarray, shades: np.ndarray, may_be_dark: bool, path: Path) -> np.ndarray:
    peak = shades[-1]
    level = float(np.median(values[values >= peak / 2]))
    is_dark = may_be_dark and 2 * BLACK_BELOW <= peak < WHITE_FROM
    scaled = (values * (255 / level)).clip(max=255).astype(np.uint8) if is_dark else values
    mask = scaled >= MID_GREY
    if not mask.any() or ((scaled >= BLACK_BELOW) & (scaled < WHITE_FROM)).mean() > MAX_GREY_SHARE:
        shown = f"{len(shades)} shades from {shades[0]} to {peak}"
        raise InputError(path, f"must be a mask, black with white lesions, but has {shown}")
    is_other = (values >= (BLACK_BELOW if len(shades) > 3 else 1)) & (np.abs(values - level) > BLACK_BELOW)
    if np.bincount(values[is_other]).max(initial=0) >= PAINTED_PIXELS**2:
        is_flat = ndimage.minimum_filter(values, PAINTED_PIXELS) == ndimage.maximum_filter(values, PAINTED_PIXELS)
        if painted := values[is_other & is_flat].max(initial=0):
            raise InputError(path, f"must be a mask of one shade on black, but has areas of {painted} and of {level:g}")
    return mask
