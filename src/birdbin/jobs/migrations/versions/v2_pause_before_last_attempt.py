"""A backoff before the last attempt of a step."""

from alembic import op
from sqlalchemy import Column, Double

revision = "2"
down_revision = "1"


def upgrade() -> None:
    """Add the earliest time at which a step can be claimed."""
    op.add_column("steps", Column("not_before", Double, nullable=False, server_default="0"))
