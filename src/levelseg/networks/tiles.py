"""Cutting images and volumes into Winograd's tiles, a cache's worth at a time, and transforming those.

A tile has 4 outputs a side, and its block is the 6 inputs a side round it.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

# A sample, and where some tiles start on its first axis. The images of a batch count as one, each below the last.
Slab = tuple[int, range]

TILE = 4
# With infinity as the sixth. These lose fewer digits than the usual 0, ±1 and ±2.
POINTS = torch.tensor([0, 0.625, -0.625, 1.5, -1.5], dtype=torch.float64)
# So many tiles at a time stay in the cache, in 2D and in 3D.
PIECE_TILES = {2: 128, 3: 100}
# Matrix products are much faster at multiples of this width.
LANES = 8


def _evaluation(terms: int) -> Tensor:
    return torch.cat([POINTS[:, None] ** torch.arange(terms), torch.eye(terms)[-1:]])


OF_KERNEL, OF_TILE, OF_BLOCK = (each.float() for each in (_evaluation(3), _evaluation(4), _evaluation(6).inverse().T))


class Room:
    """Two buffers, which take results in turn. Fresh memory for each would cost as much as the arithmetic."""

    def __init__(self, axes: int) -> None:
        self.axes, self._buffers = axes, [torch.empty(0), torch.empty(0)]

    def load(self, cubes: Tensor) -> Tensor:
        """From (n, n, n, ..., channels) to (n³, cubes, channels), with zero channels to fill the lanes."""
        channels = cubes.shape[-1]
        values = self._next(*cubes.shape[:-1], channels + -channels % LANES)
        values[..., :channels], values[..., channels:] = cubes, 0
        return values.flatten(0, self.axes - 1).flatten(1, -2)

    def gather(self, voxels: Tensor, places: Tensor) -> Tensor:
        values = torch.index_select(voxels, 0, places.flatten(), out=self._next(places.numel(), voxels.shape[1]))
        return values.view(places.shape[: self.axes].numel(), -1, voxels.shape[1])

    def transform(self, matrix: Tensor, values: Tensor, axes: int | None = None) -> Tensor:
        """Applies the matrix along the first axes of the cubes. Each pass moves its axis behind the others."""
        shape = values.shape[1:]
        for _ in range(axes or self.axes):
            lines = values.view(matrix.shape[1], -1, shape.numel()).transpose(0, 1)
            values = self.multiply(matrix.expand(len(lines), -1, -1), lines)
        return values.view(-1, *shape)

    def multiply(self, left: Tensor, right: Tensor) -> Tensor:
        return torch.bmm(left, right, out=self._next(*left.shape[:2], right.shape[2]))

    def store(self, products: Tensor, tiles: Tensor, bias: Tensor | None = None) -> None:
        values = self.transform(OF_TILE.T, products).view(*tiles.shape[:-1], -1)[..., : tiles.shape[-1]]
        tiles.copy_(values if bias is None else values.add_(bias))

    def _next(self, *shape: int) -> Tensor:
        self._buffers.reverse()
        return self._buffers[0].resize_(shape)


def slabs_of(features: Tensor) -> list[Slab]:
    samples, length = (len(features), features.shape[2]) if features.ndim == 5 else (1, _rows(features))
    across = features.shape[3:].numel() // TILE ** (features.ndim - 3)
    step = TILE * max(1, min(PIECE_TILES[features.ndim - 2] // across, math.ceil(length / TILE / 2)))
    return [
        (sample, range(x, min(length, x + step), TILE)) for sample in range(samples) for x in range(0, length, step)
    ]


def pieces(slabs: Sequence[Slab], room: Room, source: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Some transformed blocks of `source`, and views of their tiles in each of the others, which are channels-last."""
    return (_of_volumes if source.ndim == 5 else _of_images)(slabs, room, source, *others)


def _of_images(slabs: Sequence[Slab], room: Room, source: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    pixels, stacked = source.movedim(1, -1).flatten(0, 2), [other.transpose(0, 1).flatten(1, 2) for other in others]
    for _, starts in slabs:
        first, places, outside = _pixel_places(starts, *source.shape[2:])
        blocks = room.gather(pixels[first:], places)
        blocks.flatten(0, 1).index_fill_(0, outside, 0)
        yield room.transform(OF_BLOCK, blocks), *(_tiles(each[:, starts.start : starts.stop]) for each in stacked)


def _pixel_places(starts: range, rows: int, columns: int) -> tuple[int, Tensor, Tensor]:
    """The first pixel of the slab's first image, the blocks' pixels from there, and which of those are outside."""
    above, row = divmod(starts.start, rows)
    return above * rows * columns, *_places_in_images(row, len(starts), rows, columns)


@lru_cache(maxsize=512)
def _places_in_images(row: int, thickness: int, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    tops, around = (row + TILE * torch.arange(thickness))[:, None], torch.arange(-1, 5)
    down, across = around[:, None, None, None], around[:, None, None] + torch.arange(0, columns, TILE)
    is_inside = (tops % rows + down >= 0) & (tops % rows + down < rows) & (across >= 0) & (across < columns)
    return (((tops + down) * columns + across) * is_inside).int(), (~is_inside).flatten().nonzero()[:, 0]


def _of_volumes(slabs: Sequence[Slab], room: Room, source: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """The first axis is transformed before the blocks are cut, as their overlap would repeat that work."""
    channels, length, rows, columns = source.shape[1:]
    step = TILE * max(1, PIECE_TILES[3] * TILE // columns)
    places = _voxel_places(max(len(starts) for _, starts in slabs), rows, columns)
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
def _voxel_places(thickness: int, rows: int, columns: int) -> Tensor:
    """For (y, z, x) in each block of a slab, the number of its voxel. Number 0 is outside."""
    numbers = 1 + torch.arange(thickness * rows * 6 * columns).view(thickness, rows, 6, columns)
    blocks = functional.pad(numbers, (1, 1, 0, 0, 1, 1)).unfold(1, 6, TILE).unfold(3, 6, TILE)
    return blocks.permute(4, 5, 2, 0, 1, 3).contiguous()


def _rows(images: Tensor) -> int:
    return len(images) * images.shape[2]


def _tiles(image: Tensor) -> Tensor:
    """A view of (channels, X, Y, Z) as (4, 4, 4, X / 4, Y / 4, Z / 4, channels), and likewise in 2D."""
    axes = range(1, image.ndim)
    for axis in axes:
        image = image.unfold(axis, TILE, TILE)
    return image.permute(*(axis + len(axes) for axis in axes), *axes, 0)
