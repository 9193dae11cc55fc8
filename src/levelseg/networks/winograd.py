"""3×3×3 convolutions in float32 with half of the products, for a CPU that has no faster number type.

This is Winograd's F(4, 3) (Lavin and Gray, arXiv:1509.09308) along the first axis: four slabs of output come from six
2D convolutions in place of twelve. On further axes, the transforms cost about as much as they save.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

OF_SLABS = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
OF_KERNEL = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
# The gain falls with the width, to 1.25× at 30 channels.
LEAST_CHANNELS = 24
# So many transformed values at a time stay in the cache.
PIECE_VALUES = 2**22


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
    gains = input.ndim == 5 and input.shape[2] % 4 == 0 and min(weight.shape[:2]) >= LEAST_CHANNELS
    if not (is_plain and gains and input.is_cpu and input.dtype == torch.float32) or torch.is_grad_enabled():
        return functional.conv3d(input, weight, bias, stride, padding, dilation, groups)
    kernels = torch.einsum("ax,oixyz->aoyzi", OF_KERNEL, weight).contiguous().movedim(-1, 2)
    output = input.new_empty(len(input), *input.shape[2:], len(weight))
    for image, target in zip(input.movedim(1, -1).contiguous(), output, strict=True):
        _convolve(image, kernels, target)
    return (output if bias is None else output.add_(bias)).movedim(-1, 1)


def _convolve(image: Tensor, kernels: Tensor, output: Tensor) -> None:
    """`image` and `output` are (X, Y, Z, channels)."""
    slabs = image.flatten(1)
    step = 4 * max(1, PIECE_VALUES // (6 * slabs.shape[1]))
    for start in range(0, len(image), step):
        targets = output[start : start + step].unflatten(0, (-1, 4))
        mixed = image.new_empty(6, len(targets), *image.shape[1:])
        for tile in range(len(targets)):
            first = start + 4 * tile - 1
            low, high = max(0, first), min(len(image), first + 6)  # The slabs outside are zero.
            torch.mm(OF_SLABS[:, low - first : high - first], slabs[low:high], out=mixed[:, tile].flatten(1))
        pairs = zip(mixed.movedim(-1, 2), kernels, strict=True)
        _combine([functional.conv2d(*pair, padding=1).movedim(1, -1) for pair in pairs], targets.unbind(1))


def _combine(products: list[Tensor], targets: tuple[Tensor, ...]) -> None:
    """The products are the values of a polynomial at these points."""
    at_0, at_1, at_minus_1, at_2, at_minus_2, at_infinity = products
    even_1, odd_1 = at_1 + at_minus_1, at_1.sub_(at_minus_1)
    even_2, odd_2 = at_2 + at_minus_2, at_2.sub_(at_minus_2)
    torch.add(at_0.add_(even_1), even_2, out=targets[0])
    torch.add(odd_1, odd_2, alpha=2, out=targets[1])
    torch.add(even_1, even_2, alpha=4, out=targets[2])
    torch.add(at_infinity.add_(odd_1), odd_2, alpha=8, out=targets[3])
