"""A worker process: a single-threaded Celery worker that runs one step per message."""

import gc
import logging
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Sequence
from typing import Any

from celery import signals
from celery.worker.consumer import Consumer

from birdbin.analyses.warm_up import warm_up
from birdbin.jobs.broker import CELERY_TASK_NAME, get_broker_queue_name
from birdbin.jobs.limits import limit_memory
from birdbin.jobs.logs import configure_logging, format_redacted_traceback
from birdbin.jobs.settings import MEGABYTE, Settings
from birdbin.jobs.store import JobStore
from birdbin.worker.launch import GC_THRESHOLD
from birdbin.worker.runner import run_next_step
from birdbin.worker.state import ProcessState

logger = logging.getLogger(__name__)


def run_consumer(settings: Settings, queues: Sequence[str], state: ProcessState, temp_directory: str) -> None:
    """Consume `queues` until this process is killed, reporting to the supervisor through `state`."""
    os.setpgid(0, 0)  # a new process group, so that one signal also kills Stan's chains
    os.nice(5)  # the web process and the supervisor must stay responsive while every core is busy
    tempfile.tempdir = temp_directory
    threading.Thread(target=_exit_with_supervisor, args=[state, temp_directory], daemon=True).start()
    gc.set_threshold(GC_THRESHOLD)
    configure_logging()
    _load_kernels()
    if settings.max_job_memory_mb:
        limit_memory(int(settings.max_job_memory_mb * MEGABYTE))
    store = JobStore(settings)
    celery = store.broker.celery

    def handle_message(queue: str) -> None:
        if not state.is_stopping:
            run_next_step(store, queue, state)

    celery.task(handle_message, name=CELERY_TASK_NAME)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # stops Celery from reconfiguring logging
    state.is_ready = True
    celery.WorkController(
        pool_cls="solo",
        concurrency=1,
        consumer_cls=FixedRetryConsumer,
        queues=[get_broker_queue_name(queue) for queue in queues],
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


class FixedRetryConsumer(Consumer):  # type: ignore[misc]
    """A consumer without Celery's reconnection backoff, which would delay pending steps by up to 30 s."""

    def ensure_connected(self, connection: Any) -> Any:
        """Connect to the broker, retrying every second."""
        if self.restart_count > 0:
            time.sleep(1)
        return connection.ensure_connection(interval_start=1, interval_step=0, interval_max=1)


def _load_kernels() -> None:
    """Load the kernels before the first job. An error is only logged, so that other analyses still run."""
    try:
        warm_up()
    except Exception as error:
        logger.warning("Warm-up failed: %s", format_redacted_traceback(error))


def _exit_with_supervisor(state: ProcessState, temp_directory: str) -> None:
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        if claim := state.claim:
            state.revoke_claim(claim)  # otherwise the loss of its temporary files could fail the job
        shutil.rmtree(temp_directory, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)
