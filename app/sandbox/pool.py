"""A pool of warm sandbox processes. Cancelling a call kills its process."""

import multiprocessing
import signal
import tempfile
import threading
from collections.abc import Callable
from typing import Any

import anyio
from fastapi.concurrency import run_in_threadpool

from birdbin.app.sandbox.child import Call, Reply, serve_calls
from birdbin.errors import InvalidInputError
from birdbin.jobs.settings import MEGABYTE


class _SandboxProcess:
    def __init__(self, warm_up: Callable[[], object]) -> None:
        context = multiprocessing.get_context("forkserver")
        self.temp_directory = tempfile.TemporaryDirectory(prefix="birdbin-", ignore_cleanup_errors=True)
        self.connection, child_connection = context.Pipe()
        arguments = (child_connection, self.temp_directory.name, warm_up)
        self.process = context.Process(target=serve_calls, args=arguments, daemon=True)
        with child_connection:
            self.process.start()

    async def run(self, call: Call[Any]) -> Reply:
        try:
            await run_in_threadpool(self.connection.send, call)
            await anyio.wait_readable(self.connection)
            reply: Reply = await run_in_threadpool(self.connection.recv)
        except EOFError, ConnectionError:
            await run_in_threadpool(self.process.join)
            is_timeout = self.process.exitcode == -signal.SIGALRM
            # Rust aborts when an allocation fails, and the kernel kills a process when memory runs out.
            return Reply(None, TimeoutError() if is_timeout else MemoryError(), is_reusable=False)
        return reply

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()
        self.temp_directory.cleanup()


class SandboxPool:
    """Processes that each run `warm_up` once, and then calls. At most `size` calls run at a time."""

    def __init__(self, size: int, warm_up: Callable[[], object]) -> None:
        self._semaphore, self._warm_up = anyio.Semaphore(size), warm_up
        self._idle_processes: list[_SandboxProcess] = []
        self._lock = threading.RLock()

    def start_spare(self) -> None:
        """Start a process unless one is idle, so that the next call does not wait for its imports."""
        with self._lock:
            if not self._idle_processes:
                self._idle_processes.append(_SandboxProcess(self._warm_up))

    async def run[Output](self, call: Call[Output]) -> Output:
        """Return the output of `call` or raise its error, which is `InvalidInputError` past a limit."""
        async with self._semaphore:
            process, reply = await run_in_threadpool(self._take_process), None
            try:
                reply = await process.run(call)
            finally:
                if reply and reply.is_reusable:
                    self._idle_processes.append(process)
                else:
                    with anyio.CancelScope(shield=True):
                        await run_in_threadpool(self._replace_process, process)
        if reply.error:
            raise _describe_limit(reply.error, call)
        output: Output = reply.value
        return output

    def _take_process(self) -> _SandboxProcess:
        with self._lock:
            while True:
                self.start_spare()
                if (process := self._idle_processes.pop()).process.is_alive():
                    return process
                process.kill()

    def _replace_process(self, process: _SandboxProcess) -> None:
        process.kill()
        self.start_spare()


def _describe_limit(error: Exception, call: Call[Any]) -> Exception:
    match error:
        case MemoryError():
            limit = f"{call.max_bytes / MEGABYTE:,.0f} MB of memory (BIRDBIN_MAX_REQUEST_MEMORY_MB)"
        case TimeoutError():
            limit = f"{call.max_seconds:g} s (BIRDBIN_MAX_REQUEST_SECONDS)"
        case _:
            return error
    return InvalidInputError(
        f"This file needs more than the server's limit of {limit}. Use TSV, or the command line."
    )
