"""The stream of training batches."""

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from monai.transforms import Compose
from torch.utils.data import DataLoader, Dataset

from levelseg.errors import require_count

Batch = dict[str, np.ndarray]
MAX_WORKERS = 12


class Loadable(Protocol):
    def load(self) -> dict[str, Any]: ...


class VariedShapes:
    """Gives some batches a smaller patch of another shape, so that the network learns to take any window."""

    def __init__(self, patch_size: Sequence[int], size_multiple: Sequence[int], prob: float) -> None:
        self.size, self.multiple, self.prob = np.array(patch_size), np.array(size_multiple), prob

    def __call__(self, random: np.random.Generator) -> np.ndarray | None:
        if random.random() >= self.prob:
            return None
        most = np.maximum(1, self.size // self.multiple)
        return random.integers(np.minimum(2, most), most + 1) * self.multiple


class Patches(Dataset[Batch]):
    """Item n is the batch of step n. It follows from the seed and n alone, whichever process makes it, and when."""

    def __init__(
        self,
        transform: Compose,
        batch_size: int,
        seed: int,
        num_workers: int | None = None,
        shapes: VariedShapes | None = None,
    ) -> None:
        require_count("batch_size", batch_size)
        require_count("seed", seed, least=0)
        require_count("num_workers", num_workers, least=0, optional=True)
        self.transform, self.batch_size, self.seed, self.num_workers = transform, batch_size, seed, num_workers
        self.shapes = shapes
        self.cases: Sequence[Loadable] = ()

    def __getitem__(self, step: int) -> Batch:
        size = self.shapes(np.random.default_rng([self.seed, 2, step])) if self.shapes else None
        samples = [self._sample(step * self.batch_size + index, size) for index in range(self.batch_size)]
        return {key: np.stack([np.asarray(sample[key]) for sample in samples]) for key in ("image", "label")}

    def batches(self, first_step: int, device: torch.device) -> Iterator[Batch]:
        workers = self.num_workers
        if workers is None:  # On a CPU, workers would only take cores from the network.
            workers = 0 if device.type == "cpu" else min(MAX_WORKERS, (os.cpu_count() or 1) - 1)
        steps = itertools.count(first_step)
        # Arrays come from workers through a pipe. Tensors would need /dev/shm, which is small in containers.
        return iter(
            DataLoader(self, None, sampler=steps, num_workers=workers, collate_fn=dict, generator=torch.Generator())
        )

    def _sample(self, number: int, size: np.ndarray | None) -> dict:
        """Each pass takes every case once, in an order of its own."""
        passes, position = divmod(number, len(self.cases))
        case = self.cases[np.random.default_rng([self.seed, 0, passes]).permutation(len(self.cases))[position]]
        self.transform.set_random_state(int(np.random.default_rng([self.seed, 1, number]).integers(2**32)))
        return dict(self.transform(case.load() | {"patch_size": size}))
