"""What the benchmarks share."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass


def median_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """After one call to warm up."""
    function()
    durations = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        durations.append(time.perf_counter() - started)
    return statistics.median(durations)


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    output: str


def measure_command(*words: object) -> Measured:
    """The whole process, on Linux."""
    started = time.perf_counter()
    with subprocess.Popen(
        [str(word) for word in words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{words} failed:\n{output}")
    return Measured(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9, output)
