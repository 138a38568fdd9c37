"""The database schema. A change needs a migration, and a test compares the two. Times are Unix times.

In the stored names, a ``lab`` is a tenant, a ``lane`` is a queue, and a ``piece`` is a batch of tasks.
"""

import sqlalchemy as sql
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, String, Table, Text

REVISION = "3"  # of the latest migration

metadata = sql.MetaData()

jobs = Table(
    "jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("lab", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("options", JSON, nullable=False),
    Column("inputs", JSON, nullable=False),
    Column("lane", Text, nullable=False),
    Column("idempotency_key", Text),
    Column("fingerprint", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("progress", Double, nullable=False, default=0),
    Column("error", Text),
    Column("headline", Text),
    Column("plan", Text),  # the scratch subdirectory of the tasks, once the job is split
    Column("pieces", Integer, nullable=False, default=0),
    Column("pieces_done", Integer, nullable=False, default=0),
    Column("worked_seconds", Double, nullable=False, default=0),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    sql.UniqueConstraint("lab", "idempotency_key", name="one_job_a_key"),
    sql.Index("jobs_of_lab", "lab", "created_at"),
    sql.Index("jobs_in_state", "state"),
)

# What remains of a deleted job, so that its URL can say so.
deleted_jobs = Table(
    "deleted_jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("lab", Text, nullable=False),
    Column("has_expired", sql.Boolean, nullable=False),
    Column("deleted_at", Double, nullable=False),
)

# The remaining work: a step's row is deleted when the step completes.
steps = Table(
    "steps",
    metadata,
    Column("id", sql.BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("job_id", String(32), ForeignKey("jobs.id"), nullable=False, index=True),
    Column("action", Text, nullable=False),  # a value of `steps.Action`
    Column("position", Integer, nullable=False, default=0),  # the batch index
    Column("lane", Text, nullable=False),
    Column("attempt", Integer, nullable=False, default=0),
    Column("crashes", Integer, nullable=False, default=0),
    Column("leased_until", Double, index=True),  # NULL while the step is pending
    Column("not_before", Double, nullable=False, server_default="0"),
    sql.Index("steps_in_turn", "lane", "position", "id"),
    sqlite_autoincrement=True,  # a reused ID would make a stale claim valid
)

workers = Table(
    "workers",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("cores", Integer, nullable=False),
    Column("seen_at", Double, nullable=False),
)

keys = Table(
    "keys",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("lab", Text, nullable=False),
    Column("digest", String(64), nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", String(64), primary_key=True),
    Column("key_id", String(32), ForeignKey("keys.id"), nullable=False),
    Column("expires_at", Double, nullable=False),
)
