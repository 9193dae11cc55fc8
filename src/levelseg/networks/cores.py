"""Giving each core its own part of a chain of small operations.

torch would split every operation anew, and the data would pass from one core's cache to another's between them.
"""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

# More would wait for Python's lock, so on a larger machine each has several cores.
MOST_WORKERS = 8


def share_among_cores(work: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
    """Calls `work` on runs of the items at once, without gradients. The runs are the same in every call."""
    if torch.get_num_threads() == 1:  # As in a worker, which may so share out its own part.
        with torch.no_grad():
            return [work(items)]
    workers, pool = _pool(torch.get_num_threads(), os.getpid())
    ends = sorted({len(items) * number // workers for number in range(workers + 1)})
    return list(pool.map(torch.no_grad()(work), [items[start:stop] for start, stop in itertools.pairwise(ends)]))


@cache
def _pool(cores: int, process: int) -> tuple[int, ThreadPoolExecutor]:
    """A forked process has none of its parent's threads, so it gets a pool of its own."""
    workers = min(cores, MOST_WORKERS)
    pool, all_have_started = ThreadPoolExecutor(workers), threading.Barrier(workers)

    def start(_: int) -> None:
        torch.get_num_threads()  # A thread's first call would otherwise undo its own setting.
        torch.set_num_threads(cores // workers)
        all_have_started.wait()

    list(pool.map(start, range(workers)))
    torch.set_num_threads(cores)  # Threads that begin later take the last value set.
    return workers, pool
