"""The plain and the residual U-Net that nnU-Net plans (Isensee et al., 2021 and 2024)."""

from collections.abc import Sequence
from math import prod

import torch
from torch import Tensor, nn

from levelseg.networks.up_block import upsampled_and_joined

Sizes = Sequence[int]


class PlannedUNet(nn.Module):
    """Gives the mean logits of `folds` networks.

    Args:
        depths: each encoder stage's convolutions or, if `residual`, its blocks.
        decoder_depths: each decoder stage's convolutions, from the coarsest.
    """

    def __init__(
        self,
        classes: int,
        filters: Sizes,
        kernels: Sequence[Sizes],
        strides: Sequence[Sizes],
        depths: Sizes,
        decoder_depths: Sizes,
        residual: bool = False,
        folds: int = 1,
    ) -> None:
        super().__init__()
        self.folds = nn.ModuleList(
            _UNet(classes, filters, kernels, strides, depths, decoder_depths, residual) for _ in range(folds)
        )

    def forward(self, images: Tensor) -> Tensor:
        first, *others = (fold(images) for fold in self.folds)
        return sum(others, first) / len(self.folds) if others else first


class _UNet(nn.Module):
    def __init__(
        self,
        outputs: int,
        filters: Sizes,
        kernels: Sequence[Sizes],
        strides: Sequence[Sizes],
        depths: Sizes,
        decoder_depths: Sizes,
        residual: bool,
    ) -> None:
        super().__init__()
        self.stem = _Unit(1, filters[0], kernels[0]) if residual else nn.Identity()
        ins = [filters[0] if residual else 1, *filters[:-1]]
        self.stages = nn.ModuleList(
            _stage(_Residual if residual else _Unit, *each)
            for each in zip(ins, filters, kernels, strides, depths, strict=True)
        )
        levels = range(len(filters) - 2, -1, -1)
        self.ups = nn.ModuleList(
            nn.ConvTranspose3d(filters[level + 1], filters[level], *[tuple(strides[level + 1])] * 2)  # type: ignore[arg-type]
            for level in levels
        )
        self.decoder = nn.ModuleList(
            _stage(_Unit, 2 * filters[level], filters[level], kernels[level], (1, 1, 1), depth)
            for level, depth in zip(levels, decoder_depths, strict=True)
        )
        self.head = nn.Conv3d(filters[0], outputs, 1)

    def forward(self, images: Tensor) -> Tensor:
        features, skips = self.stem(images), []
        for stage in self.stages:
            skips.append(features := stage(features))
        skips.pop()
        for up, stage in zip(self.ups, self.decoder, strict=True):
            features = stage(_joined(up, features, skips.pop()))
        return self.head(features)


class _Unit(nn.Module):
    """The norm would take a convolution's bias off again, so there is none."""

    def __init__(self, ins: int, outs: int, kernel: Sizes, stride: Sizes = (1, 1, 1), acts: bool = True) -> None:
        super().__init__()
        self.conv = nn.Conv3d(ins, outs, kernel, stride, [side // 2 for side in kernel], bias=False)  # type: ignore[arg-type]
        self.norm, self.act = (
            nn.InstanceNorm3d(outs, affine=True),
            nn.LeakyReLU(inplace=True) if acts else nn.Identity(),
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.act(self.norm(self.conv(features)))


class _Residual(nn.Module):
    def __init__(self, ins: int, outs: int, kernel: Sizes, stride: Sizes) -> None:
        super().__init__()
        self.conv1, self.conv2 = _Unit(ins, outs, kernel, stride), _Unit(outs, outs, kernel, acts=False)
        pool = [nn.AvgPool3d(tuple(stride))] if prod(stride) > 1 else []  # type: ignore[arg-type]
        self.skip = nn.Sequential(*pool, *([_Unit(ins, outs, (1, 1, 1), acts=False)] if ins != outs else []))

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.leaky_relu_(self.conv2(self.conv1(features)).add_(self.skip(features)))


def _stage(block: type[nn.Module], ins: int, outs: int, kernel: Sizes, stride: Sizes, depth: int) -> nn.Module:
    others = (block(outs, outs, kernel, (1, 1, 1)) for _ in range(depth - 1))
    return nn.Sequential(block(ins, outs, kernel, stride), *others)


def _joined(up: nn.Module, features: Tensor, skip: Tensor) -> Tensor:
    if not features.is_cpu or torch.compiler.is_compiling():
        return torch.cat([up(features), skip], 1)
    return upsampled_and_joined(features, up.get_parameter("weight"), skip, up.get_parameter("bias"))
