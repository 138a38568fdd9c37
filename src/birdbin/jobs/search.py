"""Search of a lab's jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sql

from birdbin.jobs.records import State, format_options, sanitize_line
from birdbin.jobs.schema import jobs


@dataclass(frozen=True)
class JobQuery:
    """Filters of jobs. Each word of `search` must occur in a job's ID, name, file names or options."""

    search: str = ""
    kinds: Sequence[str] = ()
    state: State | None = None


def search_jobs(engine: sql.Engine, lab: str, query: JobQuery) -> list[str]:
    """Return the IDs of the jobs of `lab` that match `query`, newest first.

    Words are matched in Python: the JSON columns escape non-ASCII text, and SQLite folds only ASCII case.
    """
    words = query.search.casefold().split()
    columns = jobs.c["id", "name", "inputs", "options"] if words else [jobs.c.id]
    statement = sql.select(*columns).filter_by(lab=lab).order_by(jobs.c.created_at.desc(), jobs.c.id)
    if query.kinds:
        statement = statement.where(jobs.c.kind.in_(list(map(sanitize_line, query.kinds))))
    if query.state:
        statement = statement.filter_by(state=query.state)
    with engine.connect() as connection:
        return [row.id for row in connection.execute(statement) if not words or _has_words(row, words)]


def _has_words(row: sql.Row[Any], words: list[str]) -> bool:
    parts = [row.name, *(file["name"] for file in row.inputs), *format_options(row.options)]
    text = " ".join(parts).casefold()
    return all(word in text or word == row.id for word in words)
