"""Muon for convolutional networks."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from levelseg.devices import choose_precision

# The polynomial and its repeats, which together take every singular value near to 1 (Jordan et al., 2024).
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
REPEATS = 5


class Muon(torch.optim.AdamW):
    """Kernels take an orthogonalised momentum step, of the size of Adam's. Biases and norms take AdamW's own.

    A short run learns much more per step this way. `torch.optim.Muon` takes only matrices, and nothing else.
    """

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float = 0, momentum: float = 0.9) -> None:
        weights = list(params)
        kernels = [weight for weight in weights if weight.ndim > 1]
        others = [weight for weight in weights if weight.ndim <= 1]
        super().__init__(
            [{"params": others, "weight_decay": 0}, {"params": kernels, "momentum": momentum}],
            lr,
            weight_decay=weight_decay,
        )

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[1]
        for kernel in (kernel for kernel in group["params"] if kernel.grad is not None):
            state = self.state[kernel]
            if not state:
                state.update(step=torch.zeros(()), velocity=torch.zeros_like(kernel))
            state["velocity"].lerp_(kernel.grad, 1 - group["momentum"])
            matrix = kernel.grad.lerp(state["velocity"], group["momentum"]).flatten(1)
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.sub_(orthogonalised(matrix).view(kernel.shape), alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)
            kernel.grad = None  # AdamW passes over it.
        return super().step(closure)


def orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    first, third, fifth = NEWTON_SCHULZ
    result = (matrix / (matrix.norm() + 1e-12)).to(choose_precision("auto", matrix.device))
    for _ in range(REPEATS):
        gram = result @ result.T
        result = torch.addmm(result, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), result, beta=first)
    return result.to(matrix.dtype)
