"""The stream of training batches."""

import copy
import itertools
import threading
from collections.abc import Generator, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from monai.transforms import Compose
from torch import Tensor
from torch.utils.data import Dataset

from levelseg.errors import UsageError, require_count
from levelseg.threads import map_in_threads
from levelseg.training.processes import Processes

Batch = dict[str, Tensor]
WORKERS_FOR_CUDA = 3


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
    """Item n is the batch of step n. It follows from the seed and n alone, whichever thread makes it, and when."""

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

    def require_divisible(self, processes: int) -> None:
        if self.batch_size % processes:
            raise UsageError(f"batch_size must be a multiple of the {processes} processes, but is {self.batch_size}")

    def __getitem__(self, step: int) -> Batch:
        return self._batch(step, range(self.batch_size), self.transform, torch.device("cpu"))

    def batches(self, first_step: int, processes: Processes) -> Generator[Batch, None, None]:
        """This process's share of each batch, made on its device."""
        device, share = processes.device, range(processes.rank, self.batch_size, processes.count)
        own = threading.local()

        def make(step: int) -> Batch:
            if not vars(own):
                own.transform = copy.deepcopy(self.transform)
                own.stream = torch.cuda.Stream(device) if device.type == "cuda" else None
            if own.stream is None:
                return self._batch(step, share, own.transform, device)
            with torch.cuda.stream(own.stream):  # Whatever waits for the GPU here does not wait for the network.
                batch = self._batch(step, share, own.transform, device)
            own.stream.synchronize()
            for tensor in batch.values():
                tensor.record_stream(torch.cuda.default_stream(device))
            return batch

        # On a CPU, workers would only take cores from the network.
        workers = WORKERS_FOR_CUDA * (device.type == "cuda") if self.num_workers is None else self.num_workers
        yield from map_in_threads(make, itertools.count(first_step), workers)

    def _batch(self, step: int, indices: range, transform: Compose, device: torch.device) -> Batch:
        size = self.shapes(np.random.default_rng([self.seed, 2, step])) if self.shapes else None
        extra = {
            "patch_size": size,
            "case_count": len(self.cases),
            "device": device if device.type == "cuda" else "cpu",
        }
        samples = [self._sample(step * self.batch_size + index, transform, extra) for index in indices]
        return {
            key: torch.stack([torch.as_tensor(sample[key]).as_subclass(Tensor) for sample in samples]).to(device)
            for key in ("image", "label")
        }

    def _sample(self, number: int, transform: Compose, extra: dict[str, Any]) -> dict:
        """Each pass takes every case once, in an order of its own."""
        passes, position = divmod(number, len(self.cases))
        case = self.cases[np.random.default_rng([self.seed, 0, passes]).permutation(len(self.cases))[position]]
        transform.set_random_state(int(np.random.default_rng([self.seed, 1, number]).integers(2**32)))
        return dict(transform(case.load() | extra))
