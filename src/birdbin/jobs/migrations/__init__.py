"""Alembic migrations of the tables in `schema`. Missing ones are applied at startup."""
