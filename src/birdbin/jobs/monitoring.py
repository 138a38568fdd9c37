"""Worker heartbeats and job statistics, for the health and metrics endpoints."""

import sqlalchemy as sql

from birdbin.jobs.database import Now
from birdbin.jobs.schema import jobs, workers

HEARTBEAT_TIMEOUT_SECONDS = 15


def record_heartbeat(engine: sql.Engine, worker_id: str, core_count: int) -> None:
    """Record that a worker is alive or, with a `core_count` of 0, stopped. Delete expired heartbeats."""
    is_expired = workers.c.seen_at < Now() - HEARTBEAT_TIMEOUT_SECONDS
    with engine.begin() as connection:
        connection.execute(sql.delete(workers).where((workers.c.id == worker_id) | is_expired))
        connection.execute(sql.insert(workers).values(id=worker_id, cores=core_count, seen_at=Now()))


def count_worker_cores(engine: sql.Engine) -> int:
    """Return the total number of cores of the workers whose heartbeat has not expired."""
    is_alive = workers.c.seen_at > Now() - HEARTBEAT_TIMEOUT_SECONDS
    with engine.connect() as connection:
        return connection.scalar(sql.select(sql.func.sum(workers.c.cores)).where(is_alive)) or 0


def count_jobs_by_state(engine: sql.Engine) -> dict[tuple[str, str], int]:
    """Return the number of jobs for each pair of kind and state."""
    query = sql.select(jobs.c.kind, jobs.c.state, sql.func.count()).group_by("kind", "state")
    with engine.connect() as connection:
        return {(kind, state): count for kind, state, count in connection.execute(query)}


def get_max_wait_seconds(engine: sql.Engine) -> float:
    """Return the age of the oldest queued job, or 0 if none is queued."""
    query = sql.select(Now() - sql.func.min(jobs.c.created_at)).where(jobs.c.state == "queued")
    with engine.connect() as connection:
        return connection.scalar(query) or 0
