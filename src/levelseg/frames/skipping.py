"""Leaving out the decoder for frames that the class head is sure are normal."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from monai.inferers import Inferer
from torch import Tensor

from levelseg.devices import PRECISIONS
from levelseg.errors import require_choice
from levelseg.networks.albunet import as_scores
from levelseg.networks.cores import MOST_WORKERS, share_among_cores
from levelseg.networks.winograd import computing_in
from levelseg.runs import SKIP_KEY, Run

# Every pixel's logit in a frame that was not decoded.
SKIPPED = -1000.0
PIXELS_AT_A_TIME = 4 * 512 * 512


class SkippingInferer(Inferer):
    """For a `FrameNetwork`, in the device's fastest precision.

    Args:
        gated: whether a frame that the head calls normal gets an empty mask. None of those is then decoded.
        skip: whether an ungated model leaves out frames below the threshold that its run found.
    """

    def __init__(self, run_dir: Path | str | None, gated: bool, skip: bool = True, precision: str = "auto") -> None:
        require_choice("precision", precision, ["auto", *PRECISIONS])
        self._run_dir, self.gated, self.skip, self.precision = run_dir, gated, skip, precision

    @cached_property
    def least_logit(self) -> float | None:
        if self.gated:
            return 0.0
        run = Run(self._run_dir or ".")
        return run.record().get(SKIP_KEY) if self.skip and self._run_dir and run.record_file.exists() else None

    @torch.no_grad()
    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        """On a CPU each core takes frames of its own, a few at a time, which then stay in its cache."""
        images, at_a_time = inputs.as_subclass(Tensor), max(1, PIXELS_AT_A_TIME // inputs.shape[2:].numel())
        if not images.is_cpu or len(images) < min(torch.get_num_threads(), MOST_WORKERS):
            return self._scores(images, network)

        def own_share(numbers: Sequence[int]) -> Tensor:
            return torch.cat([self._scores(part, network) for part in images[list(numbers)].split(at_a_time)])

        return torch.cat(share_among_cores(own_share, range(len(images))))

    def _scores(self, inputs: Tensor, network: Any) -> Tensor:
        with computing_in(self.precision, inputs.device):
            features, frames = network.look(inputs)
            if frames is None or self.least_logit is None:
                return as_scores(network.draw(features).float(), frames)
            pixels = torch.full((len(inputs), 1, *inputs.shape[2:]), SKIPPED, device=inputs.device)
            if (wanted := frames >= self.least_logit).any():
                pixels[wanted] = network.draw(features if wanted.all() else [each[wanted] for each in features]).float()
        return as_scores(pixels, frames)


def class_scores(scores: Tensor) -> Tensor:
    """A `FrameNetwork`'s pixels as logits of background and lesion."""
    return torch.cat([torch.zeros_like(scores[:, :1]), scores[:, :1]], 1)
