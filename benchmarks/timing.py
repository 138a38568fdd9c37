"""Measurement and formatting of wall-clock time and peak memory."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from threadpoolctl import threadpool_limits

# A child's ru_maxrss includes its parent's peak memory, so a small launcher process is the parent.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class ResourceUsage(NamedTuple):
    """The wall-clock time and peak resident memory of a command."""

    seconds: float
    gigabytes: float


def time_call(function: Callable[[], object]) -> float:
    """Return the seconds that one call of `function` takes."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def measure_median(measure: Callable[[], float], time_budget: float = 1.0) -> float:
    """Return the median of one to nine measurements, stopping when they total `time_budget` seconds."""
    samples = [measure()]
    while len(samples) < 9 and sum(samples) < time_budget:
        samples.append(measure())
    return statistics.median_low(samples)


def time_median(function: Callable[[], object], time_budget: float = 1.0) -> float:
    """Return the median seconds of a call of `function`."""
    return measure_median(lambda: time_call(function), time_budget)


def measure_command(*command: object) -> ResourceUsage:
    """Run `command`, and return its time and peak memory."""
    elapsed, peak = run_command(sys.executable, "-S", "-c", _LAUNCHER, *command).split()
    return ResourceUsage(float(elapsed), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9)


def run_command(*command: object, env: dict[str, str] | None = None) -> str:
    """Return the standard output of `command`, run with the additional variables `env`."""
    run = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | (env or {})
    )
    if run.returncode:
        raise RuntimeError(run.stderr[-2000:])
    return run.stdout


@contextmanager
def limit_to_one_core() -> Iterator[None]:
    """Pin this thread, and the threads and processes that it starts, to one core. Linux only."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)


def format_duration(seconds: float) -> str:
    """Format `seconds` to three significant digits, in s, ms or µs."""
    symbol, size = ("s", 1) if seconds >= 0.9995 else ("ms", 1e-3) if seconds >= 0.9995e-3 else ("µs", 1e-6)
    return f"{_format_number(seconds / size)} {symbol}"


def format_ratio(ratio: float) -> str:
    """Format `ratio` to three significant digits."""
    return f"{_format_number(ratio)}×"


def format_with_target(
    value: float, target: float | None, format_value: Callable[[float], str] = format_duration
) -> list[str]:
    """Return table cells for `value` and for `target`, its upper limit."""
    if target is None:
        return [format_value(value), ""]
    return [format_value(value), format_value(target) + ("" if value <= target else " (missed)")]


def _format_number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"
