"""A decoder stage of the plain U-Net with less arithmetic and less memory."""

import torch
from monai.networks.blocks.dynunet_block import UnetUpBlock
from torch import Tensor, nn
from torch.nn import functional

from levelseg.networks.winograd import SAVES_PRODUCTS

# Below this many voxels for each channel, merging the kernels costs more than it saves.
LEAST_VOXELS_A_CHANNEL = 16


class MergedUpBlock(UnetUpBlock):
    """Gives what `UnetUpBlock` gives, without making the upsampled features or joining them to the skip.

    Nothing lies between the transposed convolution and the half of the next kernel that reads it, so the two are
    one transposed convolution. That needs 16 products where they need 29, at a stride of 2.
    """

    @staticmethod
    def can_replace(block: nn.Module) -> bool:
        if type(block) is not UnetUpBlock or len(block.transp_conv) > 1 or len(block.conv_block.conv1) > 1:
            return False
        up, first = block.transp_conv[0], block.conv_block.conv1[0]
        return isinstance(up, nn.ConvTranspose3d) and up.kernel_size == up.stride and up.bias is first.bias is None

    def forward(self, inp: Tensor, skip: Tensor) -> Tensor:
        block = self.conv_block
        up, first = self.transp_conv.conv, block.conv1.conv
        if torch.is_grad_enabled() and SAVES_PRODUCTS.get():  # Winograd's gradients are faster than the merged ones.
            return block(upsampled_and_joined(inp, up.weight, skip))
        is_thin = min(inp.shape[2:]) <= max(up.stride) + max(first.kernel_size)  # See `GuardedConv3d`.
        if is_thin or inp.shape[2:].numel() < LEAST_VOXELS_A_CHANNEL * inp.shape[1]:
            return super().forward(inp, skip)
        for_upsampled, for_skip = first.weight.chunk(2, dim=1)
        with torch.autocast("cpu", enabled=False):
            merged = functional.conv_transpose3d(up.weight, for_upsampled.transpose(0, 1).flip(2, 3, 4))
        out = functional.conv3d(skip, for_skip, padding=first.padding)
        out += functional.conv_transpose3d(inp, merged, stride=up.stride, padding=first.padding)
        out = block.lrelu(block.norm1(out))
        out = block.conv2(out)
        return block.lrelu(block.norm2(out))


def upsampled_and_joined(features: Tensor, kernel: Tensor, skip: Tensor, bias: Tensor | None = None) -> Tensor:
    """A transposed convolution whose kernel is its stride is one matrix product, with quicker gradients."""
    kernel = kernel.movedim(1, -1)
    biases = None if bias is None else bias.expand(kernel.shape[1:]).flatten()
    cells = functional.linear(features.movedim(1, -1), kernel.flatten(1).T, biases)
    cells, skip = cells.unflatten(-1, kernel.shape[1:]).permute(0, 1, 4, 2, 5, 3, 6, 7), skip.movedim(1, -1)
    return torch.cat([cells, skip.reshape(*cells.shape[:-1], -1)], -1).reshape(*skip.shape[:-1], -1).movedim(-1, 1)
