"""Extra outputs at coarser decoder stages, for training."""

from contextlib import ExitStack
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
        self._stages: list[nn.Module] = []
        if levels == 0:
            return
        if not isinstance(network, DynUNet):
            raise UsageError(f"deep_supervision needs a DynUNet; set it to 0 for a {type(network).__name__}")
        if levels not in range(len(network.upsamples)):
            raise UsageError(f"deep_supervision must be 0 to {len(network.upsamples) - 1}, but is {levels}")
        self._stages = [network.upsamples[-1 - level] for level in range(1, levels + 1)]
        self.heads = nn.ModuleList(network.get_output_block(level) for level in range(1, levels + 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        features: dict[nn.Module, Tensor] = {}

        def keep(stage: nn.Module, _: Any, output: Tensor) -> None:
            features[stage] = output

        with ExitStack() as hooks:
            for stage in self._stages:
                hooks.enter_context(stage.register_forward_hook(keep))
            scores = self.network(images)
        return [scores, *(head(features[stage]) for head, stage in zip(self.heads, self._stages, strict=True))]
