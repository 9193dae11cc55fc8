"""Compiling a step for a GPU, where that pays."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from levelseg.errors import UsageError, one_line, require_choice
from levelseg.terminal import say

# Shorter runs would not win back compiling, which is done again when batch norm is frozen.
LEAST_STEPS, LEAST_SECONDS = 10_000, 1800
PATIENCE_STEPS = 20


class Compiler:
    """Batches of `patch_size` get `torch.compile` and cuDNN's search for kernels. Other shapes come too seldom.

    Args:
        when: True, False, or "auto" for runs that are long enough. It has no effect but on CUDA.
        graphs: whether to replay CUDA graphs, which spares launching each kernel. They keep their memory to
            themselves, so batches of other shapes would need as much again.
    """

    def __init__(self, when: bool | str = False, patch_size: Sequence[int] = (), graphs: bool = False) -> None:
        require_choice("compile", str(when).lower(), ["auto", "true", "false"])
        self.when, self.patch_size, self.is_on = str(when).lower(), tuple(patch_size), False
        self._is_in_use, self._steps = False, 0
        # Online softmax gains nothing over a few classes, and warns.
        self._options: dict[str, Any] = {"triton.cudagraphs": graphs, "online_softmax": False}
        self._compiled: dict[Callable, Callable] = {}

    @property
    def is_warm(self) -> bool:
        """Whether any compiling is over. With a transform of the user's own, `patch_size` may never come."""
        return not self.is_on or bool(self._compiled) or self._steps > PATIENCE_STEPS

    def plan(self, device: torch.device, steps: int = 0, seconds: float = 0) -> None:
        pays = self.when == "true" or (self.when == "auto" and (steps >= LEAST_STEPS or seconds >= LEAST_SECONDS))
        self.is_on |= pays and device.type == "cuda"

    @contextmanager
    def step_on(self, images: Tensor) -> Iterator[None]:
        self._steps += 1
        self._is_in_use = self.is_on and images.shape[2:] == self.patch_size
        searched, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, self._is_in_use
        try:
            yield
        finally:
            torch.backends.cudnn.benchmark = searched

    def call(self, function: Callable, *arguments: Any) -> Any:
        if not self._is_in_use:
            return function(*arguments)
        if function not in self._compiled:
            self._compiled[function] = torch.compile(function, dynamic=False, options=self._options)
        try:
            return self._compiled[function](*arguments)
        except torch._dynamo.exc.TorchDynamoException as error:  # Such as where there is no Triton or no C compiler.
            if torch.distributed.is_available() and torch.distributed.is_initialized():
                raise UsageError(f"torch.compile failed; give --compile false: {one_line(error)}") from error
            say(f"Note: training without torch.compile, which failed: {one_line(error)}")
            self.when, self.is_on, self._is_in_use = "false", False, False
            return function(*arguments)
