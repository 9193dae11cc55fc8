"""Starting from the knowledge that most voxels are background."""

import math

import torch
from torch import nn


def start_as_background(network: nn.Module, classes: int, probability: float | None) -> nn.Module:
    """Set the bias of each output layer so that the background starts at about `probability`; None changes nothing.

    A short run would otherwise spend its first hundreds of steps on learning that.
    """
    if probability is None:
        return network
    if not 0 < probability < 1:
        raise ValueError(f"probability must lie between 0 and 1, but is {probability}")
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d) and layer.out_channels == classes and layer.bias is not None:
            with torch.no_grad():
                layer.bias[0] = math.log(probability / (1 - probability) * (classes - 1))
    return network
