"""The fork server of the worker processes. It preloads their imports, and limits their threads."""

import os
lazy from multiprocessing import forkserver

lazy from birdbin.execution import get_thread_count

GC_THRESHOLD = 20_000  # allocations between collections; the default threshold slows every import
POLARS_THREAD_COUNT = 2  # while one process reads or writes a large table, the others' cores are idle

_VARIABLES_SET_TO_ONE = (
    "PYTHONSAFEPATH",  # prevents imports from the service's working directory
    "BIRDBIN_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Not polars: its import starts threads, which do not survive a fork.
PRELOADED_MODULES = [
    "birdbin.jobs.broker",
    "birdbin.jobs.steps",
    "celery.worker.consumer",
    "numba.np.arraymath",
    "scipy.special",
]


def start_forkserver() -> None:
    """Start the fork server unless it is running. It imports concurrently with the caller."""
    overrides = dict.fromkeys(_VARIABLES_SET_TO_ONE, "1")
    overrides["POLARS_MAX_THREADS"] = str(min(get_thread_count(), POLARS_THREAD_COUNT))
    original_values = {name: os.environ[name] for name in overrides if name in os.environ}
    os.environ.update(overrides)
    try:
        forkserver.set_forkserver_preload(PRELOADED_MODULES)
        forkserver.ensure_running()
    finally:
        for name in overrides.keys() - original_values.keys():
            del os.environ[name]
        os.environ.update(original_values)
