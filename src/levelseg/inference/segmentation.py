"""What segmenting one scan gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from levelseg.errors import InputError, UsageError, require_choice
from levelseg.files import write_bytes
from levelseg.imaging import Source, nifti
from levelseg.imaging.writing import PROBABILITY_STEPS, encode_mask
from levelseg.labels import LabelScheme


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A uint8 mask with the shape and axis order of its scan. `numpy.asarray` gives `array`.

    `flags` holds each reason to review it, under a short name. `mode` says whether the whole scan was swept.
    `probability_steps` holds a uint8 map for each foreground label, if they were asked for.
    """

    array: np.ndarray
    source: Source
    label_scheme: LabelScheme
    volumes_ml: dict[str, float]
    flags: dict[str, str]
    is_training_case: bool
    mode: str
    probability_steps: dict[str, np.ndarray]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    @property
    def affine(self) -> np.ndarray:
        """From voxel indices to RAS+ millimetres."""
        return self.source.grid.affine

    def probability(self, label: str) -> np.ndarray:
        """From 0 to 1 in steps of 1/255, as float32."""
        if not self.probability_steps:
            raise UsageError("the scan was segmented without probabilities=True")
        require_choice("label", label, self.probability_steps)
        return self.probability_steps[label] / np.float32(PROBABILITY_STEPS)

    def encode(self, name: str) -> bytes:
        return encode_mask(self.array, self.source, self.label_scheme, name)

    def encode_probability(self, label: str) -> bytes:
        """As a .nii.gz whose slope brings it to the range from 0 to 1."""
        return nifti.encode(self.probability_steps[label], self.source, compress=True, slope=1 / PROBABILITY_STEPS)

    def save(self, path: Path | str) -> None:
        """Write the mask with the scan's geometry, whole or not at all, in the format that the name ends in."""
        if Path(path).exists() and any(Path(path).samefile(file) for file in self.source.files if file.exists()):
            raise InputError(path, "is the scan itself; save the mask under another name")
        write_bytes(Path(path), self.encode(Path(path).name))
