"""A trained run, ready to segment."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from torch import nn

from levelseg.config import Snapshot
from levelseg.config.bundles import read_config
from levelseg.config.workflow import build
from levelseg.devices import choose_devices
from levelseg.errors import UsageError, explain
from levelseg.hashes import file_digest
from levelseg.imaging.measurements import measure
from levelseg.imaging.measures import measure_classes
from levelseg.imaging.reading import Readable, Volume
from levelseg.inference.ensemble import Prediction, average
from levelseg.inference.replicas import Replicas
from levelseg.inference.segmentation import Segmentation
from levelseg.inference.uncertainty import uncertainty_score
from levelseg.labels import LabelScheme
from levelseg.memory import release_freed_memory
from levelseg.networks import load_weights
from levelseg.review import UsualRange, review_flags
from levelseg.runs import Run


class Segmenter:
    """`Segmenter.load(run)(scan)` gives the mask of a path or of a nibabel image. Threads may share one.

    Args:
        device: one, or several with commas between them, over which the threads' scans are spread.
        ensemble: other runs, whose probabilities are averaged with this one's.
    """

    def __init__(
        self,
        run_dir: Path | str,
        network: nn.Module,
        preprocessing: Callable,
        inferer: Inferer,
        postprocessing: Callable,
        label_scheme: LabelScheme,
        device: str | torch.device = "auto",
        ensemble: Sequence["Segmenter"] = (),
    ) -> None:
        self._run_dir, self.network, self.label_scheme = run_dir, network, label_scheme
        self.preprocessing, self.inferer, self.postprocessing = preprocessing, inferer, postprocessing
        self.devices, self.ensemble = choose_devices(device), ensemble
        for member in ensemble:
            if member.label_scheme.names != label_scheme.names:
                theirs, ours = (", ".join(each.label_scheme.names) for each in (member, self))
                raise UsageError(
                    f"{member.run.root}: must have the labels {ours} to join the ensemble, but has {theirs}"
                )

    @classmethod
    def load(cls, run_dir: Path | str, **overrides: Any) -> "Segmenter":
        """Build from the run's inference.yaml. `overrides` set its keys, such as `device` or `precision`."""
        segmenter: Segmenter = build([Run.open(run_dir).inference_config], overrides, "segmenter")
        _ = segmenter.run
        return segmenter

    @cached_property
    def run(self) -> Run:
        """Loads the weights. That waits for the first use, since a bundle without any must still build."""
        run = Run.open(self._run_dir)
        load_weights(self.network, run.weights)
        self._replicas = Replicas(self._network_to_run(), self.inferer, self.devices)
        self._record = run.record()
        return run

    def _network_to_run(self) -> nn.Module:
        return self.network

    def describe_weights(self) -> list[Any]:
        """Changes whenever this run's weights do, or the weights or settings of another in the ensemble."""
        weights, approval = file_digest(self.run.weights), self._record.get("localiser")
        own = [weights, approval and [approval, file_digest(self.run.localiser)]]
        return [*own, *([each.describe_weights(), read_config(each.run.inference_config)] for each in self.ensemble)]

    def __call__(self, scan: Readable, probabilities: bool = False) -> Segmentation:
        return self.read_and_segment(scan, probabilities)[1]

    def read_and_segment(self, scan: Readable, probabilities: bool = False) -> tuple[Volume, Segmentation]:
        _ = self.run
        with unwrapping(), torch.no_grad():
            prediction = self._predict(scan)
            if self.ensemble:
                volume = prediction.data["image_volume"]
                prediction = average(prediction, (member._predict(volume) for member in self.ensemble))
            data = self.postprocessing({**prediction.data, "pred": prediction.scores, "probabilities": probabilities})
        return data["image_volume"], self._describe(data, prediction)

    def _predict(self, scan: Readable | Volume) -> Prediction:
        with self._replicas.take() as replica:
            release_freed_memory()
            data = self.preprocessing({"image": scan, "device": replica.device})
            return Prediction(data, *replica(data["image"].as_tensor()))

    def _describe(self, data: dict[str, Any], prediction: Prediction) -> Segmentation:
        mask: np.ndarray = data["pred"].as_tensor()[0].numpy()
        scan, scheme, usual = data["image_volume"], self.label_scheme, self._record["usual_range"]
        measures = measure_classes(scan, mask, scheme)
        flags = review_flags(mask, scan.grid, measures, usual and UsualRange(**usual))
        found, uncertainty = measure(scan, mask, scheme), uncertainty_score(prediction.scores, prediction.grid.voxel_ml)
        volumes_ml = {name: each["volume_ml"] for name, each in measures.items()} | found.sides_ml
        seen = any(scan.fingerprint in each._record["trained_on"] for each in (self, *self.ensemble))
        maps = dict(zip(scheme.names[1:], data["pred_probabilities"], strict=True)) if data["probabilities"] else {}
        return Segmentation(
            mask, scan.source, scheme, volumes_ml, found.lesions, uncertainty, flags, seen, prediction.mode, maps
        )


def load_ensemble(runs: Sequence[Path], snapshot: Snapshot | None) -> list[Segmenter]:
    """Each run keeps its own settings, but for those that the call has changed."""
    if not runs or snapshot is None:
        return []
    changed = snapshot.changed_from("inference", "segmenter")
    return [Segmenter.load(run, **changed | {"device": snapshot.config["device"], "ensemble": []}) for run in runs]


@contextmanager
def unwrapping() -> Iterator[None]:
    """Raise our own errors as they are, without the layers that `Compose` puts round them."""
    try:
        yield
    except RuntimeError as error:
        if fault := explain(error):
            raise fault from None
        raise
