"""The processes that train one run together."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from levelseg.devices import choose_device
from levelseg.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

# The others wait while the leader fits the localiser or scores a fold.
PATIENCE = timedelta(hours=12)


class Processes:
    """One process, or with `is_distributed` all that `torchrun` started. The leader alone writes to the run folder."""

    def __init__(self, is_distributed: bool = False, device: str | torch.device = "auto") -> None:
        if is_distributed and "LOCAL_RANK" not in os.environ:
            raise UsageError("multi_gpu_train needs its processes started by torchrun")
        self.count, self.rank = (int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])) if is_distributed else (1, 0)
        self.device = choose_device(device)
        if self.device.type == "cuda" and "LOCAL_RANK" in os.environ and (is_distributed or self.device.index is None):
            self.device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
            torch.cuda.set_device(self.device)

    def require_all(self) -> None:
        if distributed.is_torchelastic_launched() and (started := int(os.environ["WORLD_SIZE"])) > self.count:
            raise UsageError(f"torchrun started {started} processes; add the overlay multi_gpu_train")

    @contextmanager
    def together(self) -> Iterator[None]:
        """After an error, leaving the group in good order could wait for the others, who wait for this one."""
        atexit.unregister(_leave_group)
        yield
        if self.count > 1:
            atexit.register(_leave_group)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gather(self, value: Item) -> list[Item]:
        """Every process's value. Each waits here for all the others."""
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value, _host_group(self.device))
        return values

    def from_leader(self, work: Callable[[], Result]) -> Result:
        return self.gather(work() if self.leads else None)[0]  # type: ignore[return-value]

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Each item is done by one process, and every process gets all results in order."""
        shares = self.gather([function(item) for item in items[self.rank :: self.count]])
        return [shares[index % self.count][index // self.count] for index in range(len(items))]

    def greatest(self, number: int) -> int:
        """Cheap enough for every step, as it does not wait for a GPU."""
        if self.count == 1:
            return number
        distributed.all_reduce(shared := torch.tensor(number), distributed.ReduceOp.MAX, _host_group(self.device))
        return int(shared)

    def mean(self, terms: dict[str, Tensor]) -> dict[str, Tensor]:
        if self.count == 1:
            return terms
        distributed.all_reduce(stacked := torch.stack(list(terms.values())))
        return dict(zip(terms, stacked / self.count, strict=True))

    def wrap(self, network: nn.Module) -> nn.Module:
        """The same network, whose gradients are averaged over the processes."""
        if self.count == 1:
            return network
        _host_group(self.device)
        return nn.parallel.DistributedDataParallel(network)

    def share_buffers(self, network: nn.Module) -> None:
        """Each process's batch norm has seen its own last batch. The leader's is the one that is saved."""
        for buffer in network.buffers() if self.count > 1 else ():
            distributed.broadcast(buffer, 0)


@cache
def _host_group(device: torch.device) -> Any:
    """Joins the others, once for the life of the process. The group that it gives works without the GPU."""
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    return distributed.new_group(backend="gloo", timeout=PATIENCE)


def _leave_group() -> None:
    """A group's threads end with its last reference. One that frees a tensor as Python exits aborts the process."""
    distributed.destroy_process_group()
    _host_group.cache_clear()
