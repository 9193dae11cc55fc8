"""What the benchmarks share."""

import statistics
import time
from collections.abc import Callable


def median_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """After one call to warm up."""
    function()
    durations = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        durations.append(time.perf_counter() - started)
    return statistics.median(durations)
