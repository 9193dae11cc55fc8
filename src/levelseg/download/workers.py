"""Threads that wait on the network."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from queue import SimpleQueue
from threading import Event, Thread
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def as_finished(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int, stop: Event
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, as it is ready. No item is started once `stop` is set.

    `map_in_threads` would idle behind one large file, and its pool would hold up Ctrl-C until every socket timed out.
    These threads are daemons, which nobody waits for.
    """
    futures: dict[Future[Result], Item] = {Future(): item for item in items}
    waiting: SimpleQueue[Future[Result] | None] = SimpleQueue()
    workers = min(workers, len(items))
    for job in (*futures, *[None] * workers):
        waiting.put(job)

    def work() -> None:
        while (future := waiting.get()) and not stop.is_set():
            try:
                future.set_result(function(futures[future]))
            except Exception as error:
                future.set_exception(error)

    for _ in range(workers):
        Thread(target=work, daemon=True).start()
    for future in as_completed(futures):
        yield futures[future], future.result()
