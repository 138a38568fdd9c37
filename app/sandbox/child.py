"""The main loop of a sandbox process, which runs one call at a time under memory and time limits."""

import logging
import os
import resource
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

from birdbin.analyses.definition import Analysis
from birdbin.analyses.registry import ANALYSES
from birdbin.errors import BirdbinError
from birdbin.jobs.files import is_disk_full
from birdbin.jobs.limits import limit_memory
from birdbin.jobs.logs import configure_logging, format_redacted_traceback

MAX_REUSED_BYTES = 500 * 10**6  # allocators retain freed memory, so a process that peaks higher is replaced

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Call[Output]:
    """A picklable function and its limits. `analyses` carries those registered at run time to the child."""

    function: Callable[[], Output]
    max_bytes: int
    max_seconds: float
    analyses: dict[str, Analysis[Any, Any]] = field(default_factory=ANALYSES.copy)


@dataclass(frozen=True)
class Reply:
    """The return value or the exception of a call, and whether its process can take another."""

    value: Any
    error: Exception | None
    is_reusable: bool


def serve_calls(connection: Connection, temp_directory: str, warm_up: Callable[[], object]) -> None:
    """Run `warm_up`, and then each `Call` from `connection` until the parent closes it or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # terminates the process, even inside compiled code
    os.nice(5)  # as in a worker, so that the web process stays responsive
    tempfile.tempdir = temp_directory
    configure_logging()
    with suppress(Exception):  # a real call reports the same error to its client
        warm_up()
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(_run_call(connection.recv()))
    shutil.rmtree(temp_directory, ignore_errors=True)


def _run_call(call: Call[Any]) -> Reply:
    ANALYSES.update(call.analyses)
    limit_memory(call.max_bytes)
    signal.setitimer(signal.ITIMER_REAL, call.max_seconds)
    try:
        return Reply(call.function(), None, _is_reusable())
    except BirdbinError as error:
        return Reply(None, error, _is_reusable())
    except BaseException as error:  # a Rust panic is not an `Exception`
        return Reply(None, _make_picklable(error), is_reusable=False)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _is_reusable() -> bool:
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes < MAX_REUSED_BYTES


def _make_picklable(error: BaseException) -> Exception:
    """Return a built-in exception for `error`. An unexpected one is logged here, where its frames are."""
    if isinstance(error, MemoryError):
        return MemoryError()
    if is_disk_full(error):
        return OSError(str(error))
    logger.error("A sandboxed call failed: %s", format_redacted_traceback(error))
    return RuntimeError(type(error).__name__)
