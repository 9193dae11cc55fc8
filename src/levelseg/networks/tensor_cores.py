"""The plain U-Net's blocks in the shapes that a GPU's tensor cores take best. They give the same scores.

Features carry zero channels up to a multiple of 16, which cuDNN would otherwise add and remove round each convolution.
This holds only under `torch.compile`, which fuses the padding into the norms.
"""

import torch
from monai.networks.blocks.dynunet_block import UnetBasicBlock, UnetOutBlock, UnetUpBlock
from monai.networks.nets import DynUNet
from torch import Tensor, nn
from torch.nn import functional

LANES = 16
# Up to so many output channels, two voxels are done as one of twice the width.
MOST_PAIRED_CHANNELS = 32
# Up to so many values under the kernel, as in the first layer, a convolution is one matrix product.
MOST_TAPS = 32


class PaddedBasicBlock(UnetBasicBlock):
    def forward(self, inp: Tensor) -> Tensor:
        return _two_layers(self, inp, parts=1) if torch.compiler.is_compiling() else super().forward(inp)


class PaddedUpBlock(UnetUpBlock):
    def forward(self, inp: Tensor, skip: Tensor) -> Tensor:
        if not torch.compiler.is_compiling():
            return super().forward(inp, skip)
        up = self.transp_conv.conv
        upsampled = functional.conv_transpose3d(inp, _kernel(up.weight), stride=up.stride)
        return _two_layers(self.conv_block, torch.cat([upsampled, skip], 1), parts=2)


class PaddedOutBlock(UnetOutBlock):
    def forward(self, inp: Tensor) -> Tensor:
        if not torch.compiler.is_compiling():
            return super().forward(inp)
        layer = self.conv.conv
        scores = functional.linear(inp.movedim(1, -1), _kernel(layer.weight).flatten(1), _padded(layer.bias, 0))
        return scores.movedim(-1, 1)[:, : layer.out_channels]


PADDED = {UnetBasicBlock: PaddedBasicBlock, UnetUpBlock: PaddedUpBlock, UnetOutBlock: PaddedOutBlock}


def use_tensor_cores(network: nn.Module) -> None:
    """Changes `network` in place if it holds a plain 3D `DynUNet`, with no dropout and no part of another kind."""
    unets = [module for module in network.modules() if type(module) is DynUNet]
    if len(unets) == 1 and _is_plain(unets[0]):
        for module in network.modules():
            module.__class__ = PADDED.get(type(module), type(module))


def _is_plain(unet: DynUNet) -> bool:
    leaves = [module for module in unet.modules() if not list(module.children())]
    known = (nn.Conv3d, nn.ConvTranspose3d, nn.InstanceNorm3d, nn.BatchNorm3d, nn.LeakyReLU, nn.ReLU)
    ups = [block.transp_conv.conv for block in unet.upsamples]
    has_plain_ups = all(up.kernel_size == up.stride and up.bias is None for up in ups)
    return unet.conv_block is UnetBasicBlock and has_plain_ups and all(isinstance(leaf, known) for leaf in leaves)


def _two_layers(block: UnetBasicBlock, features: Tensor, parts: int) -> Tensor:
    features = block.lrelu(_normalised(block.norm1, _convolved(block.conv1.conv, features, parts)))
    return block.lrelu(_normalised(block.norm2, _convolved(block.conv2.conv, features, 1)))


def _convolved(layer: nn.Conv3d, features: Tensor, parts: int) -> Tensor:
    is_cube = layer.kernel_size == (3, 3, 3) and layer.stride == (1, 1, 1)
    if is_cube and 27 * features.shape[1] <= MOST_TAPS:
        taps = functional.pad(features, [1] * 6).unfold(2, 3, 1).unfold(3, 3, 1).unfold(4, 3, 1).movedim(1, 4)
        return functional.linear(_padded(taps.flatten(4), 4), _padded(layer.weight.flatten(1), 0, 1)).movedim(-1, 1)
    kernel, voxels = _kernel(layer.weight, parts), _padded(features.movedim(1, -1), 4)
    if is_cube and len(kernel) <= MOST_PAIRED_CHANNELS and features.shape[4] % 2 == 0:
        return _convolved_in_pairs(voxels, kernel)
    return functional.conv3d(voxels.movedim(-1, 1), kernel, None, layer.stride, layer.padding)


def _convolved_in_pairs(voxels: Tensor, kernel: Tensor) -> Tensor:
    """Two neighbours on the last axis read four voxels, which are two pairs. `voxels` are (B, X, Y, Z, channels)."""
    pairs = functional.pad(voxels, (0, 0, 1, 1)).unflatten(3, (-1, 2)).flatten(4)
    kernel = kernel.movedim(1, -1)
    shifted = torch.cat([functional.pad(kernel, (0, 0, first, 1 - first)) for first in (0, 1)])
    wide = shifted.unflatten(3, (2, 2)).flatten(4).contiguous().movedim(-1, 1)
    output = functional.conv3d(pairs.contiguous().movedim(-1, 1), wide, padding=(1, 1, 0))
    return output.movedim(1, -1).reshape(*voxels.shape[:4], -1).movedim(-1, 1)


def _normalised(norm: nn.Module, features: Tensor) -> Tensor:
    if isinstance(norm, nn.BatchNorm3d) or norm.track_running_stats:
        return _padded(norm(features[:, : norm.num_features]).movedim(1, -1), 4).movedim(-1, 1)
    variance, mean = torch.var_mean(
        features.to(torch.promote_types(features.dtype, torch.float32)), (2, 3, 4), correction=0, keepdim=True
    )
    output = (features - mean) * (variance + norm.eps).rsqrt()  # type: ignore[operator]
    if norm.affine:
        weight, bias = (_padded(each, 0)[:, None, None, None] for each in (norm.weight, norm.bias))  # type: ignore[arg-type]
        output = output * weight + bias
    return output.to(features.dtype)


def _kernel(weight: Tensor, parts: int = 1) -> Tensor:
    """The input may be several parts side by side, each with zero channels of its own."""
    return _padded(weight.movedim(1, -1).unflatten(-1, (parts, -1)), 0, 5).flatten(-2).contiguous().movedim(-1, 1)


def _padded(tensor: Tensor, *axes: int) -> Tensor:
    extra = [-size % LANES * (axis in axes) for axis, size in enumerate(tensor.shape)]
    return functional.pad(tensor, [width for each in reversed(extra) for width in (0, each)]) if any(extra) else tensor
