"""A trained run, ready to segment."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from torch import nn

from levelseg.config.workflow import build
from levelseg.devices import choose_device
from levelseg.errors import InputError, explain
from levelseg.files import write_bytes
from levelseg.imaging import Source, Volume
from levelseg.imaging.measures import measure_classes
from levelseg.imaging.reading import Readable
from levelseg.imaging.writing import encode_mask
from levelseg.labels import LabelScheme
from levelseg.networks import load_weights
from levelseg.review import UsualRange, review_flags
from levelseg.runs import Run


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A uint8 mask with the shape and axis order of its scan. `numpy.asarray` gives `array`.

    `flags` holds each reason to review it, under a short name. `mode` says whether the whole scan was swept.
    """

    array: np.ndarray
    source: Source
    label_scheme: LabelScheme
    volumes_ml: dict[str, float]
    flags: dict[str, str]
    is_training_case: bool
    mode: str

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    @property
    def affine(self) -> np.ndarray:
        """From voxel indices to RAS+ millimetres."""
        return self.source.grid.affine

    def encode(self, name: str) -> bytes:
        return encode_mask(self.array, self.source, self.label_scheme, name)

    def save(self, path: Path | str) -> None:
        """Write the mask with the scan's geometry, whole or not at all, in the format that the name ends in."""
        if Path(path).exists() and any(Path(path).samefile(file) for file in self.source.files if file.exists()):
            raise InputError(path, "is the scan itself; save the mask under another name")
        write_bytes(Path(path), self.encode(Path(path).name))


class Segmenter:
    """`Segmenter.load(run)(scan)` gives the mask of a path or of a nibabel image. Threads may share one."""

    def __init__(
        self,
        run_dir: Path | str,
        network: nn.Module,
        preprocessing: Callable,
        inferer: Inferer,
        postprocessing: Callable,
        label_scheme: LabelScheme,
        device: str | torch.device = "auto",
    ) -> None:
        self._run_dir, self.network, self.label_scheme = run_dir, network, label_scheme
        self.preprocessing, self.inferer, self.postprocessing = preprocessing, inferer, postprocessing
        self.device = choose_device(device)
        self._network_in_use = threading.Lock()

    @classmethod
    def load(cls, run_dir: Path | str, **overrides: Any) -> "Segmenter":
        """Build from the run's inference.yaml. `overrides` set its keys, such as `device` or `precision`."""
        segmenter: Segmenter = build([Run.open(run_dir).configs / "inference.yaml"], overrides, "segmenter")
        _ = segmenter.run
        return segmenter

    @cached_property
    def run(self) -> Run:
        """Loads the weights. That waits for the first use, since a bundle without any must still build."""
        run = Run.open(self._run_dir)
        load_weights(self.network, run.weights)
        self.network.to(self.device).eval()
        self._record = run.record()
        return run

    def __call__(self, scan: Readable) -> Segmentation:
        _ = self.run
        with _unwrapping(), torch.no_grad():
            data = self.preprocessing({"image": scan})
            with self._network_in_use:
                scores = self.inferer(data["image"].as_tensor()[None].to(self.device), self.network)
                mode = getattr(self.inferer, "last_mode", "sweep")
            mask = self.postprocessing({**data, "pred": scores[0]})["pred"].as_tensor()[0].numpy()
        return self._describe(mask, data["image_volume"], mode)

    def _describe(self, mask: np.ndarray, scan: Volume, mode: str) -> Segmentation:
        measures, usual = measure_classes(scan, mask, self.label_scheme), self._record["usual_range"]
        flags = review_flags(mask, scan.grid, measures, usual and UsualRange(**usual))
        volumes_ml = {name: measure["volume_ml"] for name, measure in measures.items()}
        seen = scan.fingerprint in self._record["trained_on"]
        return Segmentation(mask, scan.source, self.label_scheme, volumes_ml, flags, seen, mode)


@contextmanager
def _unwrapping() -> Iterator[None]:
    """Raise our own errors as they are, without the layers that `Compose` puts round them."""
    try:
        yield
    except RuntimeError as error:
        if fault := explain(error):
            raise fault from None
        raise
