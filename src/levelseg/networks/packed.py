"""2D convolutions that keep their kernels as oneDNN reads them.

torch casts and repacks each kernel in every call, which for one small frame takes as long as the arithmetic.
"""

from functools import cached_property

import torch
from torch import Tensor, nn

from levelseg.devices import choose_precision


class PackedConv2d(nn.Conv2d):
    """For weights that will not change. It differs from its parent only under a CPU's own bfloat16."""

    def forward(self, input: Tensor) -> Tensor:
        is_cast = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16
        if not (input.is_cpu and is_cast and self._is_native) or input.requires_grad:
            return super().forward(input)
        features, settings = input.to(torch.bfloat16, memory_format=torch.channels_last), self._settings
        return torch.ops.mkldnn._convolution_pointwise(features, *self._packed, *settings, "none", [], None)

    @cached_property
    def _is_native(self) -> bool:
        is_default = choose_precision("auto", torch.device("cpu")) == torch.bfloat16
        return is_default and torch.ops.mkldnn._is_mkldnn_bf16_supported()

    @property
    def _settings(self) -> tuple:
        return self.padding, self.stride, self.dilation, self.groups

    @cached_property
    def _packed(self) -> tuple[Tensor, Tensor | None]:
        kernel = torch.ops.mkldnn._reorder_convolution_weight(self.weight.bfloat16(), *self._settings, None)
        return kernel, None if self.bias is None else self.bias.bfloat16()
