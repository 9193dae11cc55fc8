"""A trained run, ready to segment frames."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from levelseg.errors import UsageError
from levelseg.frames.skipping import SKIPPED
from levelseg.imaging.reading import Readable, Volume
from levelseg.inference.segmentation import Segmentation
from levelseg.inference.segmenter import Segmenter, unwrapping
from levelseg.networks.albunet import AlbuNet, Cascade
from levelseg.networks.layout import fix_weights, use_fast_layout
from levelseg.runs import SKIP_KEY

Prepared = dict[str, Any]


class FrameSegmenter(Segmenter):
    """It also takes a Pillow image. Threads may `prepare` frames while another calls `segment` on a batch."""

    def describe_weights(self) -> list[Any]:
        return [*super().describe_weights(), self._record.get(SKIP_KEY)]

    def read_and_segment(self, scan: Readable, probabilities: bool = False) -> tuple[Volume, Segmentation]:
        if probabilities:
            raise UsageError("frames have no probability maps; each mask has its frame_probability")
        prepared = self.prepare(scan)
        return prepared["image_volume"], self.segment([prepared])[0]

    def prepare(self, frame: Readable) -> Prepared:
        with unwrapping():
            return dict(self.preprocessing({"image": frame}))

    def segment(self, frames: Sequence[Prepared]) -> list[Segmentation]:
        _ = self.run
        with self._replicas.take() as replica:
            scores = replica.batch(torch.from_numpy(np.stack([frame["image"] for frame in frames]))).cpu()
        return [self._segmentation(frame, own) for frame, own in zip(frames, scores, strict=True)]

    def _network_to_run(self) -> torch.nn.Module:
        """In a user's own network, a norm may not follow the convolution that it is declared after."""
        network = copy.deepcopy(self.network)
        if type(network) in (AlbuNet, Cascade):
            fix_weights(network)
        use_fast_layout(network, self.devices[0])
        return network

    @cached_property
    def _trained_on(self) -> set[str]:
        return set(self._record["trained_on"])

    def _segmentation(self, frame: Prepared, scores: torch.Tensor) -> Segmentation:
        volume, mask = frame["image_volume"], self.postprocessing({**frame, "pred": scores})["pred"]
        probability, mode = float(scores[1, 0, 0].sigmoid()), "skipped" if scores[0, 0, 0] == SKIPPED else "decoded"
        doubt, seen = 1 - abs(2 * probability - 1), volume.fingerprint in self._trained_on
        return Segmentation(mask, volume.source, self.label_scheme, {}, [], doubt, {}, seen, mode, {}, probability)
