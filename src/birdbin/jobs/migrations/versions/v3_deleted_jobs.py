"""A record of each deleted job."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, String, Text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    """Add the table of deleted jobs."""
    op.create_table(
        "deleted_jobs",
        Column("id", String(32), primary_key=True),
        Column("lab", Text, nullable=False),
        Column("has_expired", Boolean, nullable=False),
        Column("deleted_at", Double, nullable=False),
    )
