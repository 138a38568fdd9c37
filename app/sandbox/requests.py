"""The routes' access to the sandbox: limits from the settings, cached downloads, and disconnection."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated
from weakref import WeakValueDictionary

import anyio
from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from birdbin.app.dependencies import Store
from birdbin.app.sandbox import calls
from birdbin.app.sandbox.child import Call
from birdbin.app.sandbox.pool import SandboxPool
from birdbin.jobs.records import Job
from birdbin.jobs.settings import MEGABYTE
from birdbin.version import __version__

MEMORY_PER_INPUT_BYTE = 30  # compressed counts expand about tenfold, and a reader holds a few copies

# Previews have their own pool, so that the upload page never waits for a download or a pilot.
PREVIEW_POOL = SandboxPool(3, calls.warm_up_readers)
GENERAL_POOL = SandboxPool(3, calls.warm_up_writers)

_export_locks: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


@dataclass(frozen=True)
class RequestSandbox:
    """Runs the work of `request` in a child process, and stops it if the client disconnects."""

    request: Request
    store: Store

    async def run[Output](
        self, function: Callable[[], Output], inputs: Iterable[Path], pool: SandboxPool = GENERAL_POOL
    ) -> Output:
        """Return the output of the picklable `function`. Its memory limit grows with the files `inputs`."""
        return await self._run_while_connected(partial(pool.run, self._build_call(function, inputs)))

    async def export(self, job: Job, write: partial[None]) -> Path:
        """Return the file that `write` makes from the result of `job`, from the cache if it is there."""
        key = repr((__version__, write.func.__name__, write.args))
        path = self.store.directory.exports / job.id / hashlib.sha256(key.encode()).hexdigest()
        inputs = self.store.directory.get_result_path(job.id).iterdir()
        call = self._build_call(partial(calls.write_file, path, write), inputs)

        async def build_unless_cached() -> Path:
            async with _export_locks.setdefault(path, anyio.Lock()):
                if not await run_in_threadpool(_renew_cache_entry, path):
                    await GENERAL_POOL.run(call)
            return path

        return await self._run_while_connected(build_unless_cached)

    def _build_call[Output](self, function: Callable[[], Output], inputs: Iterable[Path]) -> Call[Output]:
        settings, input_bytes = self.store.settings, sum(path.stat().st_size for path in inputs)
        max_bytes = settings.max_request_memory_mb * MEGABYTE + MEMORY_PER_INPUT_BYTE * input_bytes
        return Call(function, int(max_bytes), settings.max_request_seconds)

    async def _run_while_connected[Output](self, operation: Callable[[], Awaitable[Output]]) -> Output:
        async def cancel_on_disconnect(scope: anyio.CancelScope) -> None:
            while (await self.request.receive())["type"] != "http.disconnect":
                pass
            scope.cancel()

        error: Exception = ClientDisconnect()
        async with anyio.create_task_group() as group:
            group.start_soon(cancel_on_disconnect, group.cancel_scope)
            try:
                return await operation()
            except Exception as operation_error:  # raised below, or the group would wrap it
                error = operation_error
            finally:
                group.cancel_scope.cancel()
        raise error


def _renew_cache_entry(path: Path) -> bool:
    """Postpone the eviction of the directory of `path`, and return whether `path` is cached."""
    path.parent.mkdir(exist_ok=True)
    os.utime(path.parent)
    return path.exists()


async def _create_sandbox(request: Request, store: Store) -> RequestSandbox:
    return RequestSandbox(request, store)


Sandbox = Annotated[RequestSandbox, Depends(_create_sandbox)]
