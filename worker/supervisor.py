"""The supervisor, which restarts worker processes, renews their leases, and kills those whose job has ended.

Leases are renewed here, so that a long call into compiled code cannot let one expire.
"""

import logging
import multiprocessing
import os
import secrets
import signal
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from birdbin.jobs.database import DATABASE_UNAVAILABLE_ERRORS
from birdbin.jobs.logs import format_redacted_traceback
from birdbin.jobs.monitoring import record_heartbeat
from birdbin.jobs.settings import Settings
from birdbin.jobs.steps import ClaimLostError, StepStore
from birdbin.jobs.store import JobStore
from birdbin.jobs.submission import QUEUES, QUICK_QUEUE
from birdbin.worker.launch import start_forkserver
from birdbin.worker.process import run_consumer
from birdbin.worker.reconciler import reconcile_store
from birdbin.worker.state import ProcessState

POLL_INTERVAL_SECONDS = 0.5
RENEWAL_INTERVAL_SECONDS = 1.5  # while a step reports no progress; each renewal takes CPU time from jobs
RECONCILE_INTERVAL_SECONDS = 2
REVOCATION_GRACE_SECONDS = 1.5  # for a process to stop a revoked step before it is killed
RECONNECT_GRACE_SECONDS = 3  # after a database outage, for every live worker to renew its leases
EXTERNAL_STOP_EXIT_CODES = (-signal.SIGTERM, 255)  # 255 if the fork server was terminated too

logger = logging.getLogger(__name__)


@contextmanager
def run_workers(store: JobStore, core_count: int) -> Iterator[None]:
    """Run jobs in the background on `core_count` cores, and shut down gracefully on exit."""
    supervisor = _Supervisor(store, core_count)
    loops = (supervisor.run_monitoring_loop, supervisor.run_maintenance_loop)
    threads = [threading.Thread(target=loop) for loop in loops]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        supervisor.stop_event.set()
        for thread in threads:
            thread.join()


class _ChildProcess:
    def __init__(self, settings: Settings, queues: Sequence[str]) -> None:
        self.queues = queues
        self.state: ProcessState = multiprocessing.RawValue(ProcessState)
        self.temp_directory = tempfile.TemporaryDirectory(prefix="birdbin-", ignore_cleanup_errors=True)
        arguments = (settings, queues, self.state, self.temp_directory.name)
        self.process = multiprocessing.get_context("forkserver").Process(target=run_consumer, args=arguments)
        start_forkserver()
        self.process.start()
        self.group_id = self.process.pid
        self.renewed_at = time.monotonic()

    def kill(self) -> None:
        """Kill the process group, and delete its temporary files, which can hold users' counts."""
        if self.group_id:
            with suppress(ProcessLookupError, PermissionError):  # the group may not exist yet
                os.killpg(self.group_id, signal.SIGKILL)
            self.group_id = None  # the system may now reuse the ID
        self.process.kill()
        self.process.join()
        self.temp_directory.cleanup()


class _Supervisor:
    def __init__(self, store: JobStore, core_count: int) -> None:
        self.store = store
        self.steps = StepStore(store.engine)
        self.worker_id = secrets.token_hex(8)
        self.queues_by_child = [QUEUES] * core_count + [(QUICK_QUEUE,)]
        self.children: list[_ChildProcess] = []
        self.stop_event = threading.Event()
        self.connected_since = time.monotonic()

    def run_monitoring_loop(self) -> None:
        """Start, monitor and replace the children until `stop_event` is set, and then stop them."""
        while not self.stop_event.is_set():
            with self._log_errors():
                # One child starts first, so that it is ready early and no two compile the same kernel.
                is_any_ready = any(child.state.is_ready for child in self.children)
                for queues in self.queues_by_child[len(self.children) : None if is_any_ready else 1]:
                    self.children.append(_ChildProcess(self.store.settings, queues))
                for index, child in enumerate(self.children):
                    if not self._monitor_child(child):
                        self.children[index] = _ChildProcess(self.store.settings, child.queues)
            self.stop_event.wait(POLL_INTERVAL_SECONDS)
        self._stop_children()

    def run_maintenance_loop(self) -> None:
        """Send heartbeats and reconcile, on its own thread so that slow I/O delays no lease renewal."""
        while not self.stop_event.wait(RECONCILE_INTERVAL_SECONDS):
            with self._log_errors():
                ready_count = sum(child.state.is_ready for child in self.children if child.queues == QUEUES)
                record_heartbeat(self.store.engine, self.worker_id, ready_count)
                reconcile_store(self.store, expire_leases=self._is_connection_stable())
                if ready_count and (heartbeat_file := self.store.settings.heartbeat_file):
                    heartbeat_file.touch()
        with self._log_errors():
            record_heartbeat(self.store.engine, self.worker_id, 0)

    def _monitor_child(self, child: _ChildProcess) -> bool:
        """Renew the lease of `child`, or terminate it. Return whether it is still running."""
        now, state = time.monotonic(), child.state
        if not child.process.is_alive():
            logger.warning("Process %s exited with status %s.", child.process.pid, child.process.exitcode)
            self._terminate_child(child, crashed=child.process.exitcode not in EXTERNAL_STOP_EXIT_CODES)
            return False
        elapsed_seconds = now - child.renewed_at
        if state.is_revoked:
            if elapsed_seconds < REVOCATION_GRACE_SECONDS:
                return True
            self._terminate_child(child, crashed=False)
            return False
        claim = state.claim
        if claim and not state.stage and elapsed_seconds < RENEWAL_INTERVAL_SECONDS:
            return True
        child.renewed_at = now
        if claim:
            run_seconds = min(elapsed_seconds, 2 * RENEWAL_INTERVAL_SECONDS)  # excludes a system suspend
            max_job_seconds = self.store.settings.max_job_seconds
            try:
                self.steps.renew_lease(claim, run_seconds, max_job_seconds, state.stage, state.progress)
            except ClaimLostError:
                state.revoke_claim(claim)
        return True

    def _terminate_child(self, child: _ChildProcess, *, crashed: bool) -> None:
        child.kill()
        if claim := child.state.claim:
            with suppress(ClaimLostError):
                self.steps.release(claim, crashed=crashed)

    def _stop_children(self) -> None:
        """Wait up to ``stop_seconds`` for running steps. Requeue the rest, without counting a crash."""
        deadline = time.monotonic() + self.store.settings.stop_seconds
        for child in self.children:
            child.state.is_stopping = True
        time.sleep(0.1)  # for a claim in flight
        while time.monotonic() < deadline and (
            busy := [child for child in self.children if child.state.claim]
        ):
            with self._log_errors():
                self.children = [
                    child for child in self.children if child not in busy or self._monitor_child(child)
                ]
            time.sleep(0.2)
        for child in self.children:
            with self._log_errors():
                self._terminate_child(child, crashed=False)

    def _is_connection_stable(self) -> bool:
        return time.monotonic() - self.connected_since > RECONNECT_GRACE_SECONDS

    @contextmanager
    def _log_errors(self) -> Iterator[None]:
        """Log and suppress any error, so that the loop reaches its next iteration."""
        try:
            yield
        except DATABASE_UNAVAILABLE_ERRORS:
            if self._is_connection_stable():
                logger.warning("The database is unavailable. Retrying.")
            self.connected_since = time.monotonic()
        except Exception as error:
            logger.error("Supervision failed: %s", format_redacted_traceback(error))
