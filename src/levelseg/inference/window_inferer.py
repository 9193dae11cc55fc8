"""Sliding-window inference in the device's fastest precision and layout."""

from collections.abc import Sequence
from typing import Any

import torch
from monai.inferers import SlidingWindowInferer
from torch import Tensor, nn

from levelseg.devices import PRECISIONS, autocast, choose_precision
from levelseg.errors import require_choice
from levelseg.networks import use_fast_layout


class WindowInferer(SlidingWindowInferer):
    """MONAI's inferer, with the network run in `precision` and its windows blended in float32."""

    def __init__(
        self,
        roi_size: Sequence[int],
        sw_batch_size: int = 1,
        overlap: float = 0.5,
        mode: str = "gaussian",
        cval: float = 0.0,
        precision: str = "auto",
    ) -> None:
        require_choice("precision", precision, ["auto", *PRECISIONS])
        if not 0 <= overlap < 1:
            raise ValueError(f"overlap must be at least 0 and below 1, but is {overlap}")
        super().__init__(roi_size, sw_batch_size, overlap, mode, cval=cval)
        self.precision = precision

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        dtype = choose_precision(self.precision, inputs.device)
        if isinstance(network, nn.Module):
            use_fast_layout(network, inputs.device)
        # One autocast round all windows, so that it converts the weights once.
        with autocast(inputs.device, dtype), torch.no_grad():
            return super().__call__(inputs.as_subclass(Tensor), lambda window: network(window, *args, **kwargs).float())
