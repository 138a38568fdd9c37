"""Leased steps: the workers' interface to the job database.

A job is one ``plan`` step, then one ``piece`` step per batch of tasks, then one ``finish`` step.

A worker claims a step by incrementing its ``attempt``, which is a fencing token: each later write names that
attempt, so a worker whose step was cancelled or reassigned can change nothing. A transaction that writes to
a job and its steps locks the job first.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sql

from birdbin.jobs.database import Now
from birdbin.jobs.records import UNFINISHED_STATES, Job, State, sanitize_line
from birdbin.jobs.schema import jobs, steps

LEASE_SECONDS = 10
LEASE_SKEW_SECONDS = 3  # the leases of one worker expire within this interval of each other
MAX_CRASHES = 3
MAX_UNATTRIBUTED_ATTEMPTS = 2  # worker deaths shared with other jobs that do not count as a step's crashes
BACKOFF_SECONDS = 3  # before the last attempt, so that one transient fault cannot exhaust all attempts
CRASH_MESSAGE = (
    "This job failed because its worker died three times. "
    "The usual cause is insufficient memory on the server for a job of this size. "
    "If the server was killed, submit the job again."
)
PLANNED_PROGRESS, COMPUTED_PROGRESS = 0.2, 0.95  # a job's progress after planning, and after its last batch

logger = logging.getLogger(__name__)


class Action(StrEnum):
    """The kind of a step. The values are stored."""

    PLAN = "plan"
    BATCH = "piece"
    FINISH = "finish"


class Claim(NamedTuple):
    """The token that identifies one attempt at one step."""

    step_id: int
    attempt: int


@dataclass(frozen=True)
class Step:
    """A claimed step. `plan_name` is the scratch subdirectory of its job's tasks, once the job is split."""

    claim: Claim
    action: Action
    batch_index: int
    queue: str
    job: Job
    plan_name: str | None
    batch_count: int


class ClaimLostError(Exception):
    """The step was cancelled or reassigned to another worker."""


@dataclass(frozen=True)
class StepStore:
    """Operations on the ``steps`` table. Those that take a stale `Claim` raise `ClaimLostError`."""

    engine: sql.Engine

    def claim(self, queue: str) -> Step | None:
        """Lease the pending step with the lowest batch index, so that a new job overtakes a long one."""
        is_pending = (steps.c.lane == queue) & steps.c.leased_until.is_(None)
        candidate = (
            sql.select(steps.c.id)
            .where(is_pending, steps.c.not_before <= Now(), _build_isolation_filter(queue))
            .order_by(steps.c.position, steps.c.id)
            .limit(1)
            .with_for_update(skip_locked=True)
        )
        with self.engine.begin() as connection:
            step = connection.execute(
                sql.update(steps)
                .where(steps.c.id == candidate.scalar_subquery(), is_pending)
                .values(attempt=steps.c.attempt + 1, leased_until=Now() + LEASE_SECONDS)
                .returning(steps)
            ).first()
        if step is None:
            return None
        with self.engine.begin() as connection:
            connection.execute(
                sql.update(jobs)
                .filter_by(id=step.job_id, state="queued")
                .values(state="running", stage="Starting", started_at=Now())
            )
            job = connection.execute(sql.select(jobs).filter_by(id=step.job_id, state="running")).first()
        if job is None:
            return None
        claim, action = Claim(step.id, step.attempt), Action(step.action)
        return Step(claim, action, step.position, queue, Job(**job._asdict()), job.plan, job.pieces)

    def renew_lease(
        self, claim: Claim, elapsed_seconds: float, max_job_seconds: float, stage: str, progress: float
    ) -> None:
        """Extend the lease, and record the job's `stage`, `progress` and `elapsed_seconds` of run time.

        The job fails if its total run time then exceeds `max_job_seconds`.
        """
        with self._lock_claim(claim) as (connection, step):
            connection.execute(_update_step(claim).values(leased_until=Now() + LEASE_SECONDS))
            update = _update_job(step.job_id).values(worked_seconds=jobs.c.worked_seconds + elapsed_seconds)
            if stage and step.action != Action.BATCH:
                update = update.values(stage=sanitize_line(stage))
            if step.action == Action.PLAN:
                max_progress = sql.case((jobs.c.progress < progress, progress), else_=jobs.c.progress)
                update = update.values(progress=max_progress)
            if connection.execute(update.returning(jobs.c.worked_seconds)).scalar_one() > max_job_seconds:
                error = f"The job exceeded this server's limit of {max_job_seconds:g} seconds of run time."
                finalize_job(connection, step.job_id, "failed", error=error)

    def split_job(self, claim: Claim, plan_name: str, batch_count: int) -> None:
        """Replace the claimed plan step with `batch_count` batch steps."""
        with self._lock_claim(claim) as (connection, step):
            connection.execute(sql.delete(steps).filter_by(id=claim.step_id))
            row = {"job_id": step.job_id, "action": Action.BATCH.value, "lane": step.lane}
            connection.execute(sql.insert(steps), [row | {"position": index} for index in range(batch_count)])
            connection.execute(
                _update_job(step.job_id).values(
                    plan=plan_name,
                    pieces=batch_count,
                    pieces_done=0,
                    stage="Computing",
                    progress=PLANNED_PROGRESS,
                )
            )

    def complete_batch(self, claim: Claim) -> bool:
        """Delete the claimed batch step. After the job's last, enqueue the finish step and return True."""
        with self._lock_claim(claim) as (connection, step):
            connection.execute(sql.delete(steps).filter_by(id=claim.step_id))
            done_count = jobs.c.pieces_done + 1
            progress = PLANNED_PROGRESS + (COMPUTED_PROGRESS - PLANNED_PROGRESS) * done_count / jobs.c.pieces
            is_last = connection.execute(
                _update_job(step.job_id)
                .values(pieces_done=done_count, progress=progress)
                .returning(jobs.c.pieces_done == jobs.c.pieces)
            ).scalar_one()
            if is_last:
                insert_step(connection, step.job_id, Action.FINISH, step.lane)
        return bool(is_last)

    def complete_job(self, claim: Claim, headline: str, publish_result: Callable[[], None]) -> None:
        """Call `publish_result` while the job is locked, and mark the job as succeeded."""
        with self._lock_claim(claim) as (connection, step):
            publish_result()
            finalize_job(connection, step.job_id, "succeeded", headline=sanitize_line(headline), progress=1)

    def fail_job(self, claim: Claim, message: str) -> None:
        """Mark the job as failed, with `message` for its owner."""
        with self._lock_claim(claim) as (connection, step):
            error = "\n".join(map(sanitize_line, message.splitlines()))
            finalize_job(connection, step.job_id, "failed", error=error)

    def restart_job(self, claim: Claim) -> None:
        """Replace all steps of the job with a new plan step."""
        with self._lock_claim(claim) as (connection, step):
            connection.execute(sql.delete(steps).filter_by(job_id=step.job_id))
            insert_step(connection, step.job_id, Action.PLAN, step.lane)
            connection.execute(_update_job(step.job_id).values(plan=None, progress=0))

    def release(self, claim: Claim, *, crashed: bool) -> None:
        """Requeue the step, or fail its job if the step has now crashed `MAX_CRASHES` times."""
        with self._lock_claim(claim) as (connection, step):
            crash_count = step.crashes + crashed
            if crash_count >= MAX_CRASHES:
                logger.warning("job %s: failed, since its worker died %d times", step.job_id, crash_count)
                finalize_job(connection, step.job_id, "failed", error=CRASH_MESSAGE)
            else:
                not_before = Now() + BACKOFF_SECONDS if crashed and crash_count == MAX_CRASHES - 1 else 0
                connection.execute(
                    _update_step(claim).values(leased_until=None, not_before=not_before, crashes=crash_count)
                )

    def release_expired(self) -> None:
        """Release the steps of a dead worker. If it held several jobs, the crash is attributed to none."""
        query = sql.select(steps, (steps.c.leased_until < Now()).label("is_expired"))
        with self.engine.connect() as connection:
            orphans = connection.execute(query.where(steps.c.leased_until < Now() + LEASE_SKEW_SECONDS)).all()
        if any(step.is_expired for step in orphans):
            is_single_job = len({step.job_id for step in orphans}) == 1
            for step in orphans:
                with suppress(ClaimLostError):
                    crashed = is_single_job or step.attempt - step.crashes > MAX_UNATTRIBUTED_ATTEMPTS
                    self.release(Claim(step.id, step.attempt), crashed=crashed)

    def count_pending(self) -> dict[str, int]:
        """Return the number of unleased steps in each queue that has any."""
        query = sql.select(steps.c.lane, sql.func.count()).filter_by(leased_until=None).group_by("lane")
        with self.engine.connect() as connection:
            return dict(connection.execute(query).all())

    @contextmanager
    def _lock_claim(self, claim: Claim) -> Iterator[tuple[sql.Connection, sql.Row[tuple[object, ...]]]]:
        """Yield a transaction in which the job is locked and `claim` is valid, and the step's row."""
        is_claimed = sql.and_(
            steps.c.id == claim.step_id, steps.c.attempt == claim.attempt, steps.c.leased_until.is_not(None)
        )
        with self.engine.begin() as connection:
            job_id = sql.select(steps.c.job_id).where(is_claimed).scalar_subquery()
            connection.execute(sql.update(jobs).where(jobs.c.id == job_id).values(state=jobs.c.state))
            step = connection.execute(sql.select(steps).where(is_claimed)).first()
            if step is None:
                raise ClaimLostError
            yield connection, step


def insert_step(connection: sql.Connection, job_id: str, action: Action, queue: str) -> None:
    """Add a pending step to `queue`."""
    connection.execute(sql.insert(steps).values(job_id=job_id, action=action.value, lane=queue))


def finalize_job(connection: sql.Connection, job_id: str, state: State, **values: object) -> None:
    """Set the final `state` and column `values` of an unfinished job, and delete its steps."""
    update = _update_job(job_id).where(jobs.c.state.in_(UNFINISHED_STATES))
    connection.execute(update.values(state=state, stage=state.title(), finished_at=Now(), **values))
    connection.execute(sql.delete(steps).filter_by(job_id=job_id))


def _build_isolation_filter(queue: str) -> sql.ColumnElement[bool]:
    """Admit twice-interrupted steps one job at a time, so that a job that kills its worker fails alone."""
    other = steps.alias()
    is_suspect = (other.c.lane == queue) & (other.c.attempt >= MAX_UNATTRIBUTED_ATTEMPTS)
    oldest_suspect = sql.select(other.c.job_id).where(is_suspect).order_by(other.c.id).limit(1)
    return (steps.c.attempt < MAX_UNATTRIBUTED_ATTEMPTS) | (
        steps.c.job_id == oldest_suspect.scalar_subquery()
    )


def _update_job(job_id: str) -> sql.Update:
    return sql.update(jobs).filter_by(id=job_id)


def _update_step(claim: Claim) -> sql.Update:
    return sql.update(steps).filter_by(id=claim.step_id)
