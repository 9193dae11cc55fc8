"""Decoding frames."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import get_decoder, pixel_array

from levelseg.errors import InputError

UNDECODABLE = "is damaged: its pixels cannot be decoded"


def decode_frame(path: Path, dataset: Dataset, frame: int) -> np.ndarray:
    """The stored values, by row and column."""
    syntax = dataset.file_meta.TransferSyntaxUID
    plugin = _plugin(path, syntax)
    if dataset.BitsAllocated == 1 and not syntax.is_compressed:
        return _unpack_bits(dataset, frame)
    return pixel_array(dataset, index=frame, raw=True, decoding_plugin=plugin)


def _plugin(path: Path, syntax: uid.UID) -> str:
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        name = syntax.name if syntax.type else "a private one"
        rule = "must have a transfer syntax that can be decoded"
        raise InputError(path, f"{rule}, but has {name}; export it uncompressed") from None
    if not decoder.is_available:
        package = "pylibjpeg pylibjpeg-openjpeg" if syntax in uid.JPEG2000TransferSyntaxes else "python-gdcm"
        raise InputError(path, f"is compressed as {syntax.name}, which needs a decoder: pip install {package}")
    # pydicom would try GDCM first, which prints to the terminal and bears damaged data worst.
    return min(decoder.available_plugins, key=lambda name: (name == "gdcm", name == "pillow"), default="")


def _unpack_bits(dataset: Dataset, frame: int) -> np.ndarray:
    """Frames of single bits may start in the middle of a byte, which pydicom 3.0 does not allow for."""
    size = dataset.Rows * dataset.Columns
    start, skipped = divmod(frame * size, 8)
    packed = np.frombuffer(dataset.PixelData, np.uint8, count=(skipped + size + 7) // 8, offset=start)
    return np.unpackbits(packed, bitorder="little")[skipped : skipped + size].reshape(dataset.Rows, dataset.Columns)
