"""Making sure that a scan holds Hounsfield units."""

from pathlib import Path

import numpy as np

from levelseg.errors import InputError

AIR_HU = -1000
MAX_LABELS = 128
MAX_HU = np.iinfo(np.int16).max


class LabelMapError(InputError):
    """A label map where a scan was expected."""


def to_hounsfield(path: Path, array: np.ndarray) -> np.ndarray:
    """Give int16 or float32 in which padding, NaN and infinity are air. May change `array` in place."""
    if cause := _why_not_hounsfield(array):
        finite = array[np.isfinite(array)] if array.dtype.kind == "f" else array
        seen = f"range from {finite.min():.4g} to {finite.max():.4g}" if finite.size else "are all NaN or infinite"
        if _is_label_map(finite):
            raise LabelMapError(path, f"is not in Hounsfield units, and looks like a label map: its values {seen}")
        raise InputError(path, f"is not in Hounsfield units: its values {seen}, {cause}; use the original CT")
    if array.dtype.kind == "f":
        for plane in array.T if array.flags.f_contiguous else array:
            plane[~np.isfinite(plane)] = AIR_HU
    np.clip(array, AIR_HU, min(MAX_HU, np.iinfo(array.dtype).max) if array.dtype.kind == "i" else MAX_HU, out=array)
    # In half the memory, the scan leaves room for the network.
    planes = array.T if array.flags.f_contiguous else array
    is_whole = array.dtype.kind != "f" or all(np.array_equal(plane, np.rint(plane)) for plane in planes)
    return array.astype(np.int16 if is_whole else np.float32, copy=False)


def _is_label_map(values: np.ndarray) -> bool:
    """A few whole numbers, on a background of 0."""
    if not values.size or values.min() != 0:
        return False
    labelled = values[values > 0]
    return labelled.size < values.size / 2 and _few_whole_numbers(np.unique(labelled))


def _few_whole_numbers(values: np.ndarray) -> bool:
    return values.size <= MAX_LABELS and bool((np.abs(values - np.rint(values)) < 0.01).all())


def _why_not_hounsfield(array: np.ndarray) -> str | None:
    sample = array[tuple(slice(None, None, max(1, size // 48)) for size in array.shape)].astype(np.float32)
    padding = ~np.isfinite(sample) | (sample < -1500)
    values = sample[~padding]

    def share(low: float, high: float) -> float:
        return np.count_nonzero((low <= values) & (values <= high)) / max(1, values.size)

    if share(850, 1200) > 0.1:
        return "with tissue near 1000, as when the intercept was not applied"
    in_one_byte = array.dtype.itemsize == 1 or (values.size and (values.min(), values.max()) == (-128, 127))
    padded_z_scores = share(-990, -50) == 0 < share(-50, 20) and share(20, MAX_HU) == 0
    if share(-1100, -50) < 0.005 or in_one_byte or padded_z_scores:
        return "with no air or fat, as in MR or in a scan that was windowed or normalised"
    if padding.mean() > 0.1 and share(-200, MAX_HU) < 0.1 and share(-1200, -800) > 0.5 and share(-20, 80) < 0.002:
        return "with tissue near −1000, as when the intercept was applied twice"
    return None
