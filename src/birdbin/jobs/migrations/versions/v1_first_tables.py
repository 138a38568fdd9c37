"""Jobs, their steps, workers, keys and sessions."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Integer, String, Text, UniqueConstraint

revision = "1"
down_revision = None


def upgrade() -> None:
    """Create the tables and their indexes."""
    op.create_table(
        "jobs",
        Column("id", String(32), primary_key=True),
        *(
            Column(name, Text, nullable=False)
            for name in ("lab", "kind", "name", "lane", "fingerprint", "state", "stage")
        ),
        *(Column(name, Text) for name in ("idempotency_key", "error", "headline", "plan")),
        *(Column(name, JSON, nullable=False) for name in ("options", "inputs")),
        *(Column(name, Integer, nullable=False) for name in ("pieces", "pieces_done")),
        *(Column(name, Double, nullable=False) for name in ("progress", "worked_seconds", "created_at")),
        *(Column(name, Double) for name in ("started_at", "finished_at")),
        UniqueConstraint("lab", "idempotency_key", name="one_job_a_key"),
    )
    op.create_index("jobs_of_lab", "jobs", ["lab", "created_at"])
    op.create_index("jobs_in_state", "jobs", ["state"])
    op.create_table(
        "steps",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("job_id", String(32), ForeignKey("jobs.id"), nullable=False, index=True),
        *(Column(name, Text, nullable=False) for name in ("action", "lane")),
        *(Column(name, Integer, nullable=False) for name in ("position", "attempt", "crashes")),
        Column("leased_until", Double, index=True),
        sqlite_autoincrement=True,
    )
    op.create_index("steps_in_turn", "steps", ["lane", "position", "id"])
    op.create_table(
        "workers",
        Column("id", String(32), primary_key=True),
        Column("cores", Integer, nullable=False),
        Column("seen_at", Double, nullable=False),
    )
    op.create_table(
        "keys",
        Column("id", String(32), primary_key=True),
        Column("lab", Text, nullable=False),
        Column("digest", String(64), nullable=False, unique=True),
        Column("created_at", Double, nullable=False),
        Column("revoked_at", Double),
    )
    op.create_table(
        "sessions",
        Column("digest", String(64), primary_key=True),
        Column("key_id", String(32), ForeignKey("keys.id"), nullable=False),
        Column("expires_at", Double, nullable=False),
    )
