"""The memory layout and the form in which convolutions are fastest."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from levelseg.networks.norms import ChannelsLastBatchNorm3d, ChannelsLastInstanceNorm3d
from levelseg.networks.packed import PackedConv2d
from levelseg.networks.up_block import MergedUpBlock


class GuardedConv3d(nn.Conv3d):
    """Trains in float32 on the smallest inputs.

    In bfloat16, oneDNN's weight gradient (torch 2.13) is wrong without a word, or writes out of bounds, where a side
    of the input is shorter than the kernel.
    """

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() and min(input.shape[2:]) <= max(self.kernel_size):
            with torch.autocast("cpu", enabled=False):
                return super().forward(input.to(self.weight.dtype))
        return super().forward(input)


class NarrowShortcut(nn.Conv2d):
    """Picks the pixels first. oneDNN (torch 2.13) writes out of bounds as it trains a narrow, strided 1×1 kernel."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.conv2d(input[..., :: self.stride[0], :: self.stride[1]], self.weight, self.bias)


def use_fast_layout(network: nn.Module, device: torch.device) -> None:
    """Change `network` in place. Its parameters keep their names and values."""
    if device.type == "mps":  # It has no channels-last 3D convolution.
        return
    for module in network.modules():
        if isinstance(module, nn.Conv3d | nn.ConvTranspose3d):
            module.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        if isinstance(module, nn.Conv2d):
            module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        if device.type == "cpu":
            module.__class__ = _faster_on_a_cpu(module)


def fix_weights(network: nn.Module) -> None:
    """For a 2D network that will learn no more. A batch norm that is declared next after a convolution joins it."""
    for module in list(network.eval().modules()):
        for (name, convolution), (norm_name, norm) in pairwise(list(module.named_children())):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                module.add_module(name, fuse_conv_bn_eval(convolution, norm))
                module.add_module(norm_name, nn.Identity())
    for module in network.requires_grad_(False).modules():
        if type(module) is nn.Conv2d and module.padding_mode == "zeros" and not isinstance(module.padding, str):
            module.__class__ = PackedConv2d


def _faster_on_a_cpu(module: nn.Module) -> type:
    if type(module) is nn.Conv3d:
        return GuardedConv3d
    if type(module) is nn.Conv2d and (module.kernel_size, module.padding, module.groups) == ((1, 1), (0, 0), 1):
        return NarrowShortcut if module.in_channels < 16 and module.stride != (1, 1) else nn.Conv2d
    if type(module) is nn.InstanceNorm3d and not module.track_running_stats:
        return ChannelsLastInstanceNorm3d
    if type(module) is nn.BatchNorm3d and module.track_running_stats:
        return ChannelsLastBatchNorm3d
    return MergedUpBlock if MergedUpBlock.can_replace(module) else type(module)
