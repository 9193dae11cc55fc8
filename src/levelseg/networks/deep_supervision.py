"""Extra outputs at coarser decoder stages, for training."""

from typing import Any

from monai.networks.nets import DynUNet
from torch import Tensor, nn

from levelseg.errors import UsageError


class DeepSupervision(nn.Module):
    """Gives a list of scores, from the finest to the coarsest.

    The extra heads belong to this wrapper. `DynUNet`'s own would end up in the saved weights, and break `ckpt_export`.
    """

    def __init__(self, network: nn.Module, levels: int) -> None:
        super().__init__()
        self.network = network
        self.heads = nn.ModuleList()
        if levels == 0:
            return
        if not isinstance(network, DynUNet):
            raise UsageError(f"deep_supervision needs a DynUNet; set it to 0 for a {type(network).__name__}")
        if levels not in range(len(network.upsamples)):
            raise UsageError(f"deep_supervision must be 0 to {len(network.upsamples) - 1}, but is {levels}")
        self.heads = nn.ModuleList(network.get_output_block(level) for level in range(1, levels + 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        if not self.heads:
            return [self.network(images)]
        network: Any = self.network
        skips, stages = [network.input_block(images)], []
        for block in network.downsamples:
            skips.append(block(skips[-1]))
        features = network.bottleneck(skips[-1])
        for block in network.upsamples:
            stages.append(features := block(features, skips.pop()))
        return [head(stages.pop()) for head in (network.output_block, *self.heads)]
