"""What segmenting one scan gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from levelseg.errors import InputError, UsageError, require_choice
from levelseg.files import write_bytes
from levelseg.imaging import Source, nifti
from levelseg.imaging.measurements import Lesion
from levelseg.imaging.writing import PROBABILITY_STEPS, encode_mask
from levelseg.inference.maps import DISTANCE_START_MM, DISTANCE_STEP_MM, distance_steps
from levelseg.inference.uncertainty import entropy_steps
from levelseg.labels import LabelScheme


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A uint8 mask with the shape and axis order of its scan. `numpy.asarray` gives `array`.

    `flags` holds each reason to review it, under a short name. `mode` says whether the whole scan was swept.
    `uncertainty` runs from 0 to 1. `probability_steps` holds a uint8 map for each foreground label, if asked for.
    A frame has no volumes or lesions, and has instead the `frame_probability` that it shows one.
    """

    array: np.ndarray
    source: Source
    label_scheme: LabelScheme
    volumes_ml: dict[str, float]
    lesions: list[Lesion]
    uncertainty: float
    flags: dict[str, str]
    is_training_case: bool
    mode: str
    probability_steps: dict[str, np.ndarray]
    frame_probability: float | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    @property
    def affine(self) -> np.ndarray:
        """From voxel indices to RAS+ millimetres."""
        return self.source.grid.affine

    def probability(self, label: str) -> np.ndarray:
        """From 0 to 1 in steps of 1/255, as float32."""
        return self._values("probability", label)

    def uncertainty_map(self) -> np.ndarray:
        """The entropy of the probabilities, from 0 to 1."""
        return self._values("uncertainty", "")

    def distance_mm(self, label: str) -> np.ndarray:
        """The signed distance to the label's surface in this mask, positive inside, up to 15 mm."""
        return self._values("distance", label)

    def encode(self, name: str) -> bytes:
        return encode_mask(self.array, self.source, self.label_scheme, name)

    def encode_map(self, kind: str, label: str) -> bytes:
        steps, slope, intercept = self._map(kind, label)
        return nifti.encode(steps, self.source, True, slope, intercept)

    def save(self, path: Path | str) -> None:
        """Write the mask with the scan's geometry, whole or not at all, in the format that the name ends in."""
        if Path(path).exists() and any(Path(path).samefile(file) for file in self.source.files if file.exists()):
            raise InputError(path, "is the scan itself; save the mask under another name")
        write_bytes(Path(path), self.encode(Path(path).name))

    def _values(self, kind: str, label: str) -> np.ndarray:
        steps, slope, intercept = self._map(kind, label)
        return steps * np.float32(slope) + np.float32(intercept)

    def _map(self, kind: str, label: str) -> tuple[np.ndarray, float, float]:
        """As uint8, with a slope and an intercept."""
        if kind != "uncertainty":
            require_choice("label", label, self.label_scheme.names[1:])
        if kind == "distance":
            steps = distance_steps(self.array == self.label_scheme.labels[label], self.source.grid)
            return steps, DISTANCE_STEP_MM, DISTANCE_START_MM
        if not (maps := self.probability_steps):
            raise UsageError("the scan was segmented without probabilities=True")
        return maps[label] if kind == "probability" else entropy_steps(list(maps.values())), 1 / PROBABILITY_STEPS, 0
