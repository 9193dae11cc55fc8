"""Small pictures with a mask's outlines. Matplotlib would take longer over one than a segmentation does."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor
from scipy import ndimage

from levelseg.reports.colours import class_colour


def in_grey(hu: np.ndarray, window_hu: Sequence[float]) -> Image.Image:
    return Image.fromarray(np.interp(hu, window_hu, (0, 255)).astype(np.uint8))


def outlined(picture: Image.Image, labels: np.ndarray) -> Image.Image:
    pixels = np.array(picture.convert("RGB"))
    for value in np.unique(labels[labels > 0]).tolist():
        inside = labels == value
        pixels[inside & ~ndimage.binary_erosion(inside, border_value=1)] = ImageColor.getrgb(class_colour(value))
    return Image.fromarray(pixels)
