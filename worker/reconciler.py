"""Recovery from crashes, and expiry of jobs. It is idempotent, and every worker runs it."""

import time
from pathlib import Path

import sqlalchemy as sql

from birdbin.jobs.database import Now
from birdbin.jobs.files import remove_path
from birdbin.jobs.records import UNFINISHED_STATES
from birdbin.jobs.schema import jobs
from birdbin.jobs.steps import StepStore
from birdbin.jobs.store import JobStore

STAGING_TIMEOUT_SECONDS = 3600  # far longer than it takes to store or delete a job
EXPORT_CACHE_SECONDS = 3600  # since a job's last download


def reconcile_store(store: JobStore, *, expire_leases: bool = True) -> None:
    """Release expired leases, resend lost messages, and delete orphaned files and whatever has expired.

    Pass ``expire_leases=False`` while leases may have expired only because of a database outage.
    """
    steps = StepStore(store.engine)
    if expire_leases:
        steps.release_expired()
    store.broker.send_missing_messages(steps.count_pending())
    store.broker.delete_delivered_messages()
    _remove_orphaned_files(store)
    _remove_old_exports(store)
    if expire_days := store.settings.expire_days:
        for job_id in _select_job_ids(store, jobs.c.finished_at < Now() - expire_days * 86_400):
            store.delete(job_id, has_expired=True)


def _remove_orphaned_files(store: JobStore) -> None:
    # Listed before the query, because a job's row is created before its scratch directory.
    scratch_paths = list(store.directory.scratch.iterdir())
    active_ids = _select_job_ids(store, jobs.c.state.in_(UNFINISHED_STATES)) if scratch_paths else set()
    for path in scratch_paths:
        if path.name not in active_ids:
            remove_path(path)
    for marker in store.directory.staging.iterdir():
        if _get_age_seconds(marker) > STAGING_TIMEOUT_SECONDS:
            store.reconcile_files(marker.name)


def _remove_old_exports(store: JobStore) -> None:
    max_age_seconds = EXPORT_CACHE_SECONDS + store.settings.max_request_seconds  # outlasts any build
    for directory in store.directory.exports.iterdir():
        if _get_age_seconds(directory) > max_age_seconds:
            remove_path(directory)


def _get_age_seconds(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return 0


def _select_job_ids(store: JobStore, condition: sql.ColumnElement[bool]) -> set[str]:
    with store.engine.connect() as connection:
        return set(connection.scalars(sql.select(jobs.c.id).where(condition)))
