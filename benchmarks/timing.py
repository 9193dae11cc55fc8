"""What the benchmarks share."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def seconds_of(function: Callable[[], object]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def median_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """After one call to warm up."""
    function()
    return statistics.median(seconds_of(function) for _ in range(repeats))


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    output: str

    def value(self, name: str) -> str:
        """What the command printed last on a line that starts with `name`."""
        return str(re.findall(rf"^{name} (.+)", self.output, re.MULTILINE)[-1])

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s and {self.peak_gb:.2f} GB"


def measure_command(*words: object, statuses: Sequence[int] = (0,)) -> Measured:
    """The whole process, on Linux. It does not inherit the huge pages that importing levelseg has asked for."""
    started = time.perf_counter()
    own = {name: value for name, value in os.environ.items() if name != "THP_MEM_ALLOC_ENABLE"}
    result = subprocess.run([sys.executable, "-c", LAUNCHER, *map(str, words)], capture_output=True, text=True, env=own)
    if result.returncode not in statuses:
        raise RuntimeError(f"{words} failed:\n{result.stdout}{result.stderr}\nexit status {result.returncode}")
    return Measured(time.perf_counter() - started, int(result.stdout.split()[-1]) * 1024 / 1e9, result.stdout)


def measure_levelseg(*words: object, statuses: Sequence[int] = (0,)) -> Measured:
    return measure_command(sys.executable, "-m", "levelseg", *words, statuses=statuses)
