"""3×3 and 3×3×3 convolutions in float32 with a quarter or an eighth of the products, for a CPU with no faster type.

This is Winograd's F(4, 3) (Lavin and Gray, arXiv:1509.09308) along each axis. A tile of outputs, the block of inputs
round it and the kernel are each a polynomial, and are multiplied at 6 points a side.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

from levelseg.devices import autocast, choose_precision
from levelseg.networks.cores import share_among_cores
from levelseg.networks.tiles import OF_KERNEL, OF_TILE, TILE, Room, Slab, pieces, slabs_of

# Below these, the transforms cost more than they save. In 2D a batch's tiles count together.
LEAST_CHANNELS, LEAST_TILES = 24, 100
LEAST_CHANNELS_2D, LEAST_FIXED_TILES = 64, 16
SAVES_PRODUCTS = ContextVar("saves_products", default=False)
_FIXED_KERNELS = WeakTensorKeyDictionary()


@contextmanager
def computing_in(precision: str, device: torch.device) -> Iterator[None]:
    """Autocast to the named precision. Where "auto" finds only a CPU's float32, it saves products instead."""
    dtype = choose_precision(precision, device)
    saves_products = precision == "auto" and device.type == "cpu" and dtype == torch.float32
    before = SAVES_PRODUCTS.set(saves_products)
    try:
        with autocast(device, dtype), WinogradConvolutions() if saves_products else nullcontext():
            yield
    finally:
        SAVES_PRODUCTS.reset(before)


class WinogradConvolutions(TorchFunctionMode):
    """Within it, each convolution that can gain is done this way. Outputs of unit size move by up to about 5e-5."""

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func in (functional.conv2d, functional.conv3d) and _gains(*args, **kwargs or {}):
            return _convolve(*args, **kwargs or {})
        return func(*args, **kwargs or {})


def _gains(
    input: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = None,
    groups: int = 1,
) -> bool:
    ones = (1,) * (axes := weight.ndim - 2)
    is_plain = (
        set(weight.shape[2:]) == {3} and (stride or ones) == padding == (dilation or ones) == ones and groups == 1
    )
    is_tiled = input.ndim == weight.ndim and not any(side % TILE for side in input.shape[2:])
    if not (is_plain and is_tiled and input.is_cpu and input.dtype == torch.float32):
        return False
    channels, tiles = min(weight.shape[:2]), input.shape[2:].numel() // TILE**axes
    if axes == 3:
        return channels >= LEAST_CHANNELS and tiles >= LEAST_TILES
    least_tiles = LEAST_TILES if weight.requires_grad else LEAST_FIXED_TILES
    return channels >= LEAST_CHANNELS_2D and len(input) * tiles >= least_tiles


def _convolve(input: Tensor, weight: Tensor, bias: Tensor | None = None, *_: Any, **__: Any) -> Tensor:
    return _Convolution.apply(_channels_last(input), weight, bias)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(features, weight)
        size = len(features), len(weight), *features.shape[2:]
        output, kernels = torch.empty(size, memory_format=_layout(features)), _kernels(weight, turned=False)

        def convolve(slabs: Sequence[Slab]) -> None:
            room = Room(weight.ndim - 2)
            for blocks, target in pieces(slabs, room, features, output):
                room.store(room.multiply(blocks, kernels), target, bias)

        share_among_cores(convolve, slabs_of(features))
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """The input's gradient is a convolution with the kernel turned round, whose blocks serve the weight's too."""
        (features, weight), (_, learns, bias_learns) = context.saved_tensors, context.needs_input_grad
        of_features, kernels, axes = torch.empty_like(features), _kernels(weight, turned=True), weight.ndim - 2
        gradient = _channels_last(gradient)

        def convolve(slabs: Sequence[Slab]) -> Any:
            of_kernels, room = torch.zeros_like(kernels) if learns else None, Room(axes)
            for blocks, target, tiles in pieces(slabs, Room(axes), gradient, of_features, features):
                room.store(room.multiply(blocks, kernels), target)
                if of_kernels is not None:
                    of_kernels.baddbmm_(blocks.mT, room.transform(OF_TILE, room.load(tiles)))
            return None if of_kernels is None else room.transform(OF_KERNEL.T, of_kernels)[..., : weight.shape[1]]

        shares, of_weight = share_among_cores(convolve, slabs_of(features)), None
        if learns:
            of_weight = torch.stack(shares).sum(0).flip(0).unflatten(0, weight.shape[2:]).movedim((-2, -1), (0, 1))
        return of_features, of_weight, gradient.movedim(1, -1).flatten(0, -2).sum(0) if bias_learns else None


def _kernels(weight: Tensor, turned: bool) -> Tensor:
    """As (points, inputs, outputs). A 2D weight that does not learn keeps them, as it meets few tiles at a time."""
    is_kept = weight.ndim == 4 and not weight.requires_grad and not weight.is_inference()
    kept, version = (_FIXED_KERNELS.setdefault(weight, {}), weight._version) if is_kept else ({}, None)
    if turned not in kept or kept[turned][0] != version:
        room, spatial = Room(weight.ndim - 2), list(range(2, weight.ndim))
        cubes = weight.flip(spatial).permute(*spatial, 0, 1) if turned else weight.permute(*spatial, 1, 0)
        kept[turned] = version, room.transform(OF_KERNEL, room.load(cubes))
    return kept[turned][1]


def _layout(features: Tensor) -> torch.memory_format:
    return torch.channels_last_3d if features.ndim == 5 else torch.channels_last


def _channels_last(features: Tensor) -> Tensor:
    return features.contiguous(memory_format=_layout(features))
