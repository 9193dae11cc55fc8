"""The memory layout in which convolutions are fastest."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class ChannelsLastInstanceNorm3d(nn.InstanceNorm3d):
    """`InstanceNorm3d` copies a channels-last input to the other layout. A batch norm of one sample does not."""

    def forward(self, input: Tensor) -> Tensor:
        samples = [
            functional.batch_norm(sample, None, None, self.weight, self.bias, training=True, eps=self.eps)
            for sample in (input.split(1) if len(input) > 1 else [input])
        ]
        return torch.cat(samples) if len(samples) > 1 else samples[0]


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


def use_fast_layout(network: nn.Module, device: torch.device) -> None:
    """Change `network` in place. Its parameters keep their names and values."""
    if device.type == "mps":  # It has no channels-last 3D convolution.
        return
    for module in network.modules():
        if isinstance(module, nn.Conv3d | nn.ConvTranspose3d):
            module.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        if type(module) is nn.Conv3d and device.type == "cpu":
            module.__class__ = GuardedConv3d
        elif type(module) is nn.InstanceNorm3d and not module.track_running_stats and device.type == "cpu":
            module.__class__ = ChannelsLastInstanceNorm3d
