"""Connections to SQLite or PostgreSQL, schema migration, and retries during an outage."""

import math
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement
lazy from alembic.command import upgrade
lazy from alembic.config import Config
lazy from alembic.util import CommandError
lazy from psycopg import ProgrammingError
lazy from psycopg.conninfo import conninfo_to_dict

from birdbin.errors import ConfigurationError
from birdbin.jobs.files import DataDirectory
from birdbin.jobs.schema import REVISION
from birdbin.jobs.settings import Settings

DATABASE_UNAVAILABLE_ERRORS = (OperationalError, InterfaceError, PoolTimeoutError)
"""The errors raised while the database is down, locked or out of disk space."""

_SCHEMA_PRIVILEGE_CODES = ("42501", "3F000")  # insufficient_privilege, invalid_schema_name


class Now(FunctionElement[float]):
    """Unix time by the database's clock, so that the clocks of the machines need not agree."""

    type = sql.Double()
    inherit_cache = True


compiles(Now, "sqlite")(lambda *_, **__: "((julianday('now') - 2440587.5) * 86400)")
compiles(Now, "postgresql")(lambda *_, **__: "date_part('epoch', clock_timestamp())")


def create_engine(settings: Settings) -> sql.Engine:
    """Return an engine for ``database_url`` or, without it, for the SQLite file in the data directory."""
    if settings.database_url and settings.database_url.startswith("postgres"):
        return sql.create_engine(
            "postgresql+psycopg://",
            connect_args=_parse_postgresql_url(settings.database_url),
            pool_pre_ping=True,
            pool_size=12,
            max_overflow=0,  # an overflow connection would be reopened for each query
            hide_parameters=True,
        )
    url = settings.database_url or sql.URL.create(
        "sqlite", database=str(DataDirectory(settings.data_dir).database)
    )
    engine = sql.create_engine(url, connect_args={"timeout": 30}, pool_size=20, hide_parameters=True)
    sql.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _parse_postgresql_url(url: str) -> dict[str, object]:
    """Return the connection parameters of `url`. Unlike SQLAlchemy, libpq parses a list of hosts."""
    try:
        parameters = conninfo_to_dict(f"postgresql://{url.partition('://')[2]}")
    except ProgrammingError:  # its message can quote the password
        raise ConfigurationError(
            "BIRDBIN_DATABASE_URL is not a valid PostgreSQL URL. Check the names of its parameters, "
            "and percent-encode any of % / @ in its password."
        ) from None
    defaults = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "target_session_attrs": "read-write"}
    return defaults | parameters | {"client_encoding": "utf8"}  # or SQL_ASCII would return bytes


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def prepare_database(engine: sql.Engine) -> None:
    """Wait up to 15 s for the database, and migrate it. Raise `ConfigurationError` if that fails."""
    try:
        retry_until_available(lambda: migrate_schema(engine), timeout=15)
    except DBAPIError as error:
        message = f"Cannot open the job database: {str(error.orig).partition('\nLINE')[0].rstrip('.')}."
        if getattr(error.orig, "sqlstate", None) in _SCHEMA_PRIVILEGE_CODES:
            message += " Its owner can run: GRANT USAGE, CREATE ON SCHEMA public TO the role in the URL."
        raise ConfigurationError(" ".join(message.split())) from None


def migrate_schema(engine: sql.Engine) -> None:
    """Apply the missing migrations in one transaction. Alembic, a slow import, loads only if one is."""
    if (stored_revision := _read_revision(engine)) == REVISION:
        return
    with engine.begin() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver would run DDL outside a transaction
        elif stored_revision is None:
            _check_encoding(connection)
        config = Config(attributes={"connection": connection})
        migrations_directory = Path(__file__).with_name("migrations")
        config.set_main_option("script_location", str(migrations_directory).replace("%", "%%"))
        try:
            upgrade(config, REVISION)
        except CommandError:
            raise ConfigurationError(
                f"The job database was written by a newer birdbin: its revision is {stored_revision!r}, "
                f"and this version expects {REVISION!r}. Upgrade, or restore this version's backup."
            ) from None


def _check_encoding(connection: sql.Connection) -> None:
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise ConfigurationError(
            f"The job database's encoding, {encoding}, cannot hold every file name. "
            "Create the database with ENCODING 'UTF8' TEMPLATE template0."
        )


def _read_revision(engine: sql.Engine) -> str | None:
    with engine.connect() as connection:
        if sql.inspect(connection).has_table("alembic_version"):
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        return None


def retry_until_available[Output](operation: Callable[[], Output], timeout: float = math.inf) -> Output:
    """Call `operation`, retrying every 0.25 s while it raises one of `DATABASE_UNAVAILABLE_ERRORS`.

    Re-raise the last error after `timeout` seconds.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            return operation()
        except DATABASE_UNAVAILABLE_ERRORS:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.25)
