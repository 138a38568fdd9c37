"""The owner's interface to jobs: submit, look up, rename, cancel and delete."""

import errno
import hashlib
import json
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy.exc import IntegrityError

from birdbin.analyses.registry import ANALYSES
from birdbin.errors import ConfigurationError, InvalidInputError
from birdbin.jobs.broker import Broker
from birdbin.jobs.database import (
    DATABASE_UNAVAILABLE_ERRORS,
    Now,
    create_engine,
    prepare_database,
)
from birdbin.jobs.files import DataDirectory, create_directory, is_disk_full, remove_path
from birdbin.jobs.records import UNFINISHED_STATES, Input, Job, sanitize_line
from birdbin.jobs.results import StoredResult
from birdbin.jobs.schema import deleted_jobs, jobs
from birdbin.jobs.settings import MEGABYTE, Settings
from birdbin.jobs.steps import Action, finalize_job, insert_step
from birdbin.jobs.submission import Submission, check_toolchain, choose_queue, parse_options, validate_name

_SELECT_JOBS = sql.select(*(jobs.c[name] for name in Job.model_fields if name in jobs.c))


class QueueFullError(InvalidInputError):
    """A lab has ``max_queued_jobs`` unfinished jobs."""


class JobStore:
    """The data directory, job database and broker of one service. Only `open` creates them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings.model_copy(update={"data_dir": settings.data_dir.expanduser().resolve()})
        self.directory = DataDirectory(self.settings.data_dir)
        self.engine = create_engine(self.settings)
        self.broker = Broker(self.settings)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Create or migrate the data directory, database and queues, or raise `ConfigurationError`."""
        store = cls(settings)
        try:
            store.directory.create()
            with FileLock(store.directory.root / "upgrade.lock"):
                if not settings.database_url:
                    store.directory.database.touch(mode=0o600)
                prepare_database(store.engine)
                store.broker.create_queues()
        except OSError as error:
            raise ConfigurationError(
                f"Cannot use the data directory {store.directory.root}: {error.strerror}."
            ) from None
        store.broker.check_certificate()
        return store

    def submit(self, lab: str, submission: Submission) -> Job:
        """Store and enqueue a job. On return it is durable, and reaches a final state despite any crash.

        A retry with the same idempotency key and content returns the original job.
        """
        submission.check_file_count()
        self.check_capacity(lab, submission.idempotency_key)
        job_id = secrets.token_hex(8)
        with self._mark_staging(job_id):
            row = self._save_submission(job_id, submission) | {"id": job_id, "lab": lab}
            try:
                with self.engine.begin() as connection:
                    insert = sql.insert(jobs).values(row).returning(*_SELECT_JOBS.selected_columns)
                    job = Job.model_validate(connection.execute(insert).mappings().one())
                    insert_step(connection, job_id, Action.PLAN, row["lane"])
            except IntegrityError:
                return self._get_original_job(lab, submission.idempotency_key, row["fingerprint"])
        self.broker.send_notifications(row["lane"])
        return job

    def check_capacity(self, lab: str, idempotency_key: str | None, upload_bytes: int = 0) -> None:
        """Raise `QueueFullError`, or `OSError` for a full disk, unless this retries an accepted job."""
        if idempotency_key and self._count_rows(jobs.c.lab == lab, jobs.c.idempotency_key == idempotency_key):
            return
        limit = self.settings.max_queued_jobs
        if self._count_rows(jobs.c.lab == lab, jobs.c.state.in_(UNFINISHED_STATES)) >= limit:
            raise QueueFullError(
                f"Your lab has {limit} unfinished jobs, which is the limit. Wait, or cancel some."
            )
        if not self.has_free_space(upload_bytes):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def has_free_space(self, upload_bytes: int = 0) -> bool:
        """Return whether ``min_free_mb`` would remain free after storing `upload_bytes`."""
        return self.directory.get_free_bytes() - upload_bytes >= self.settings.min_free_mb * MEGABYTE

    def get(self, lab: str, job_id: str) -> Job | None:
        """Return the job `job_id`, or None unless `lab` owns it."""
        if not (job_id.isascii() and job_id.isalnum()):
            return None
        return next(iter(self._fetch_jobs(_SELECT_JOBS.filter_by(id=job_id, lab=lab))), None)

    def get_jobs(self, job_ids: Sequence[str]) -> list[Job]:
        """Return those of `job_ids` that still exist, newest first."""
        query = _SELECT_JOBS.where(jobs.c.id.in_(job_ids))
        return self._fetch_jobs(query.order_by(jobs.c.created_at.desc(), jobs.c.id))

    def list_jobs(self, lab: str) -> list[Job]:
        """Return all jobs of `lab`, newest first."""
        return self._fetch_jobs(_SELECT_JOBS.filter_by(lab=lab).order_by(jobs.c.created_at.desc(), jobs.c.id))

    def count_jobs(self, lab: str) -> int:
        """Return the number of jobs of `lab`."""
        return self._count_rows(jobs.c.lab == lab)

    def describe_deletion(self, lab: str, job_id: str) -> str | None:
        """Return when and why a job of `lab` was deleted, or None if `lab` had no such job."""
        query = sql.select(deleted_jobs).filter_by(id=sanitize_line(job_id), lab=lab)
        with self.engine.connect() as connection:
            if not (row := connection.execute(query).first()):
                return None
        date = datetime.fromtimestamp(row.deleted_at, UTC).date()
        return f"This job {'expired, and ' if row.has_expired else ''}was deleted on {date} (UTC)."

    def get_result(self, job: Job) -> StoredResult:
        """Return the result of `job`, whose files exist only once it has succeeded."""
        return StoredResult(self.directory.get_result_path(job.id))

    def list_input_paths(self, job: Job) -> list[tuple[str, Path]]:
        """Return the form field and the stored path of each upload of `job`."""
        return [
            (file.field, self.directory.get_input_path(job.id, index, file.name))
            for index, file in enumerate(job.inputs)
        ]

    def rename(self, job_id: str, name: str) -> None:
        """Set the display name of a job."""
        with self.engine.begin() as connection:
            connection.execute(sql.update(jobs).filter_by(id=job_id).values(name=validate_name(name)))

    def cancel(self, job_id: str) -> None:
        """Cancel a job, unless it is already in a final state."""
        with self.engine.begin() as connection:
            finalize_job(connection, job_id, "cancelled")

    def delete(self, job_id: str, *, has_expired: bool = False) -> None:
        """Cancel a job, and delete its row and files."""
        with self._mark_staging(job_id):
            try:
                self._delete_row(job_id, has_expired)
            except DATABASE_UNAVAILABLE_ERRORS as error:
                if not is_disk_full(error):
                    raise
                self.directory.remove_job(job_id)  # frees the disk space that the transaction needs
                self._delete_row(job_id, has_expired)

    def _delete_row(self, job_id: str, has_expired: bool) -> None:
        with self.engine.begin() as connection:
            finalize_job(connection, job_id, "cancelled")
            if lab := connection.scalar(sql.delete(jobs).filter_by(id=job_id).returning(jobs.c.lab)):
                row = {"id": job_id, "lab": lab, "has_expired": has_expired, "deleted_at": Now()}
                connection.execute(sql.insert(deleted_jobs).values(row))

    def reconcile_files(self, job_id: str) -> None:
        """Remove a job's files unless it has a row, and then its staging marker."""
        if not self._count_rows(jobs.c.id == job_id):
            self.directory.remove_job(job_id)
        remove_path(self.directory.staging / job_id)

    @contextmanager
    def _mark_staging(self, job_id: str) -> Iterator[None]:
        """Hold a marker while files and row may be inconsistent. After a crash, the reconciler finds it."""
        (self.directory.staging / job_id).touch()  # an empty file can be created on a full disk
        try:
            yield
        finally:
            self.reconcile_files(job_id)

    def _save_submission(self, job_id: str, submission: Submission) -> dict[str, Any]:
        """Store the uploads, validate the options, and return the column values of the job's row."""
        create_directory(self.directory.jobs / job_id)
        inputs, files, checksums = [], [], []
        for index, upload in enumerate(submission.uploads):
            path = self.directory.get_input_path(job_id, index, upload.name)
            checksums.append(upload.save(path))
            files.append((upload.field, path))
            inputs.append(Input(field=upload.field, name=upload.name, bytes=path.stat().st_size))
        analysis = ANALYSES[submission.kind]
        options = parse_options(analysis.options, submission.options, files)
        check_toolchain(options)
        request = {  # stored fingerprints depend on these keys and their order
            "kind": submission.kind,
            "name": submission.title,
            "options": options.model_dump(
                mode="json", exclude_unset=True, exclude=set(options.list_file_options())
            ),
            "inputs": [file.model_dump() for file in inputs],
        }
        return request | {
            "fingerprint": hashlib.sha256(json.dumps([request, checksums]).encode()).hexdigest(),
            "idempotency_key": submission.idempotency_key,
            "lane": choose_queue(analysis, options, sum(file.bytes for file in inputs)),
            "state": "queued",
            "stage": "Waiting for a worker",
            "created_at": Now(),
        }

    def _get_original_job(self, lab: str, idempotency_key: str | None, fingerprint: str) -> Job:
        query = _SELECT_JOBS.filter_by(lab=lab, idempotency_key=idempotency_key, fingerprint=fingerprint)
        if matches := self._fetch_jobs(query):
            return matches[0]
        raise InvalidInputError(
            f"The Idempotency-Key {idempotency_key!r} was already used for a different job. Use a new one."
        )

    def _fetch_jobs(self, query: sql.Select[Any]) -> list[Job]:
        with self.engine.connect() as connection:
            matches = [Job.model_validate(row) for row in connection.execute(query).mappings()]
        for job in matches:
            if job.finished_at and self.settings.expire_days:
                with suppress(OverflowError):  # after the year 9999
                    job.expires_at = job.finished_at + timedelta(self.settings.expire_days)
        return matches

    def _count_rows(self, *filters: sql.ColumnElement[bool]) -> int:
        with self.engine.connect() as connection:
            return connection.execute(sql.select(sql.func.count()).where(*filters)).scalar_one()
