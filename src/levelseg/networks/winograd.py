"""3×3×3 convolutions in float32 with an eighth of the products, for a CPU that has no faster number type.

This is Winograd's F(4, 3) (Lavin and Gray, arXiv:1509.09308) along each axis. A tile of 4³ outputs, the 6³ inputs round
it and the kernel are each a polynomial, and are multiplied at 6³ points.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from levelseg.devices import autocast, choose_precision
from levelseg.networks.cores import share_among_cores

# A sample, and where some tiles start on its first axis.
Slab = tuple[int, range]

TILE = 4
# With infinity as the sixth. These lose fewer digits than the usual 0, ±1 and ±2.
POINTS = torch.tensor([0, 0.625, -0.625, 1.5, -1.5], dtype=torch.float64)
# Below these, the transforms cost more than they save.
LEAST_CHANNELS, LEAST_TILES = 24, 100
# So many tiles at a time stay in the cache.
PIECE_TILES = 100
# Matrix products are much faster at multiples of this width.
LANES = 8
SAVES_PRODUCTS = ContextVar("saves_products", default=False)


def _evaluation(terms: int) -> Tensor:
    return torch.cat([POINTS[:, None] ** torch.arange(terms), torch.eye(terms)[-1:]])


OF_KERNEL, OF_TILE, OF_BLOCK = (each.float() for each in (_evaluation(3), _evaluation(4), _evaluation(6).inverse().T))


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
        return (_conv3d if func is functional.conv3d else func)(*args, **kwargs or {})


def _conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = (1, 1, 1),
    padding: Any = 0,
    dilation: Any = (1, 1, 1),
    groups: int = 1,
) -> Tensor:
    is_plain = weight.shape[2:] == (3, 3, 3) and stride == padding == dilation == (1, 1, 1) and groups == 1
    is_tiled = input.ndim == 5 and not any(side % TILE for side in input.shape[2:])
    gains = min(weight.shape[:2]) >= LEAST_CHANNELS and input.shape[2:].numel() >= LEAST_TILES * TILE**3
    if not (is_plain and is_tiled and gains and input.is_cpu and input.dtype == torch.float32):
        return functional.conv3d(input, weight, bias, stride, padding, dilation, groups)
    output = _Convolution.apply(input.contiguous(memory_format=torch.channels_last_3d), weight)
    return output if bias is None else output.add_(bias[:, None, None, None])


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(features, weight)
        size = len(features), len(weight), *features.shape[2:]
        output, kernels = torch.empty(size, memory_format=torch.channels_last_3d), _kernels(weight)

        def convolve(slabs: Sequence[Slab]) -> None:
            room = _Room()
            for blocks, target in _pieces(slabs, room, features, output):
                room.store(room.multiply(blocks, kernels), target)

        share_among_cores(convolve, _slabs(features))
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """The input's gradient is a convolution with the kernel turned round, whose blocks serve the weight's too."""
        features, weight = context.saved_tensors
        of_features, kernels = torch.empty_like(features), _kernels(weight.transpose(0, 1).flip(2, 3, 4))

        def convolve(slabs: Sequence[Slab]) -> Tensor:
            of_kernels, room = torch.zeros_like(kernels), _Room()
            for blocks, target, tiles in _pieces(slabs, _Room(), gradient, of_features, features):
                room.store(room.multiply(blocks, kernels), target)
                of_kernels.baddbmm_(blocks.mT, room.transform(OF_TILE, room.load(tiles)))
            return room.transform(OF_KERNEL.T, of_kernels)[..., : weight.shape[1]]

        of_weight = torch.stack(share_among_cores(convolve, _slabs(features))).sum(0)
        return of_features, of_weight.unflatten(0, (3, 3, 3)).flip(0, 1, 2).permute(3, 4, 0, 1, 2)


class _Room:
    """Two buffers, which take results in turn. Fresh memory for each would cost as much as the arithmetic."""

    def __init__(self) -> None:
        self._buffers = [torch.empty(0), torch.empty(0)]

    def load(self, cubes: Tensor) -> Tensor:
        """From (n, n, n, ..., channels) to (n³, cubes, channels), with zero channels to fill the lanes."""
        channels = cubes.shape[-1]
        values = self._next(*cubes.shape[:-1], channels + -channels % LANES)
        values[..., :channels], values[..., channels:] = cubes, 0
        return values.flatten(0, 2).flatten(1, -2)

    def gather(self, voxels: Tensor, places: Tensor) -> Tensor:
        values = torch.index_select(voxels, 0, places.flatten(), out=self._next(places.numel(), voxels.shape[1]))
        return values.view(places.shape[:3].numel(), -1, voxels.shape[1])

    def transform(self, matrix: Tensor, values: Tensor, axes: int = 3) -> Tensor:
        """Applies the matrix along the first axes of the cubes. Each pass moves its axis behind the other two."""
        shape = values.shape[1:]
        for _ in range(axes):
            lines = values.view(matrix.shape[1], -1, shape.numel()).transpose(0, 1)
            values = self.multiply(matrix.expand(len(lines), -1, -1), lines)
        return values.view(-1, *shape)

    def multiply(self, left: Tensor, right: Tensor) -> Tensor:
        return torch.bmm(left, right, out=self._next(*left.shape[:2], right.shape[2]))

    def store(self, products: Tensor, tiles: Tensor) -> None:
        tiles.copy_(self.transform(OF_TILE.T, products).view(*tiles.shape[:-1], -1)[..., : tiles.shape[-1]])

    def _next(self, *shape: int) -> Tensor:
        self._buffers.reverse()
        return self._buffers[0].resize_(shape)


def _kernels(weight: Tensor) -> Tensor:
    """As (216, inputs, outputs)."""
    room = _Room()
    return room.transform(OF_KERNEL, room.load(weight.permute(2, 3, 4, 1, 0)))


def _slabs(features: Tensor) -> list[Slab]:
    samples, _, length, rows, columns = features.shape
    step = TILE * max(1, min(PIECE_TILES * TILE**2 // (rows * columns), math.ceil(length / TILE / 2)))
    return [
        (sample, range(x, min(length, x + step), TILE)) for sample in range(samples) for x in range(0, length, step)
    ]


def _pieces(slabs: Sequence[Slab], room: _Room, source: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Some transformed blocks of `source`, and views of their tiles in each of the others.

    The first axis is transformed before the blocks are cut, as their overlap would repeat that work.
    """
    channels, length, rows, columns = source.shape[1:]
    step = TILE * max(1, PIECE_TILES * TILE // columns)
    places = _places(max(len(starts) for _, starts in slabs), rows, columns)
    voxels = source.new_zeros(1 + places.shape[3] * rows * 6 * columns, channels)
    for sample, starts in slabs:
        lines = source[sample].movedim(0, -1).flatten(2).transpose(0, 1)
        for x, mixed in zip(starts, voxels[1:].view(-1, rows, 6, columns * channels), strict=False):
            low, high = max(0, x - 1), min(length, x + 5)  # What lies outside is zero.
            torch.bmm(OF_BLOCK[:, low - x + 1 : high - x + 1].expand(rows, -1, -1), lines[:, low:high], out=mixed)
        for y in range(0, rows, step):
            blocks = room.gather(voxels, places[:, :, :, : len(starts), y // TILE : (y + step) // TILE])
            parts = (other[sample, :, starts.start : starts.stop, y : y + step] for other in others)
            yield room.transform(OF_BLOCK, blocks, axes=2), *map(_tiles, parts)


@lru_cache(maxsize=16)
def _places(thickness: int, rows: int, columns: int) -> Tensor:
    """For (y, z, x) in each block of a slab, the number of its voxel. Number 0 is outside."""
    numbers = 1 + torch.arange(thickness * rows * 6 * columns).view(thickness, rows, 6, columns)
    blocks = functional.pad(numbers, (1, 1, 0, 0, 1, 1)).unfold(1, 6, TILE).unfold(3, 6, TILE)
    return blocks.permute(4, 5, 2, 0, 1, 3).contiguous()


def _tiles(image: Tensor) -> Tensor:
    """A view of (channels, X, Y, Z) as (4, 4, 4, X / 4, Y / 4, Z / 4, channels)."""
    return image.unfold(1, TILE, TILE).unfold(2, TILE, TILE).unfold(3, TILE, TILE).permute(4, 5, 6, 1, 2, 3, 0)
