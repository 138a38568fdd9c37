"""Execution plans: independent tasks and a final step, run on threads or by the service's workers."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from birdbin.results.result import Result

type Task = Callable[[], Any]
type ProgressCallback = Callable[[str, float | None], None]
"""Receives a job's stage and, if known, its completed fraction. It cancels the job by raising."""

_progress_callback: ContextVar[ProgressCallback] = ContextVar("progress", default=lambda *_: None)


@dataclass(frozen=True)
class Plan:
    """The picklable work of a job. Its partition into tasks depends on the input alone.

    Attributes
    ----------
    tasks
        Independent units of work.
    finish
        Builds the result from the tasks' outputs, which it receives in order and one at a time.
    """

    tasks: Sequence[Task]
    finish: Callable[[Iterator[Any]], Result[Any]]

    def run(self) -> Result[Any]:
        """Run the tasks on threads of this process, and return the result."""
        return self.finish(iter(map_on_threads(lambda task: task(), self.tasks, stage="Computing")))


def report_progress(stage: str, fraction: float | None = None) -> None:
    """Pass `stage` and its completed `fraction` to the current callback, which may raise to cancel."""
    _progress_callback.get()(stage, fraction)


@contextmanager
def track_progress(callback: ProgressCallback) -> Iterator[None]:
    """Send the progress reports of this context to `callback`."""
    token = _progress_callback.set(callback)
    try:
        yield
    finally:
        _progress_callback.reset(token)


def get_thread_count() -> int:
    """Return ``BIRDBIN_THREADS``, which workers set to 1, or else the number of usable CPUs."""
    if thread_count := os.environ.get("BIRDBIN_THREADS"):
        return max(1, int(thread_count))
    return math.ceil(min(os.process_cpu_count() or 1, read_cpu_quota()))


@cache
def read_cpu_quota(root: Path = Path("/")) -> float:
    """Return the smallest CPU quota of this process's cgroups and their ancestors, in CPUs, or infinity."""
    quotas = [math.inf]
    with suppress(OSError):  # not Linux
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group_name = line.split(":", 2)  # version 2 names no controller
            file_names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            group = Path(group_name.lstrip("/"))
            for ancestor in (group, *group.parents):  # a container mounts its own group as the root
                directory = root / "sys/fs/cgroup" / controllers / ancestor
                with suppress(OSError, ValueError):  # no such controller, or a quota of "max"
                    text = " ".join((directory / name).read_text() for name in file_names)
                    quota, period = map(int, text.split())
                    quotas += [quota / period] if quota > 0 else []
    return min(quotas)


def map_on_threads[Item, Output](
    function: Callable[[Item], Output], items: Sequence[Item], stage: str
) -> list[Output]:
    """Apply `function` to `items` on a thread pool, reporting progress as `stage`."""
    pool = ThreadPoolExecutor(get_thread_count())
    try:
        futures = [pool.submit(copy_context().run, function, item) for item in items]
        outputs: list[Output] = []
        for future in futures:
            outputs.append(future.result())
            report_progress(stage, len(outputs) / len(futures))
        return outputs
    finally:
        pool.shutdown(cancel_futures=True)
