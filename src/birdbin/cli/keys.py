"""The ``birdbin keys`` commands."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from birdbin.cli.service import DataDirFlag
from birdbin.errors import ConfigurationError
lazy from birdbin.jobs.database import create_engine, prepare_database
lazy from birdbin.jobs.keys import KeyStore
lazy from birdbin.jobs.settings import Settings
lazy from birdbin.jobs.store import JobStore

commands = typer.Typer(help="Add, list and revoke the keys that labs sign in with.", no_args_is_help=True)


@commands.command("add")
def add_key(
    lab: Annotated[str, typer.Argument(help="The lab's name. All of its keys access the same jobs.")],
    data_dir: DataDirFlag = None,
) -> None:
    """Create a key for a lab and print it. It cannot be shown again."""
    keys = _open_key_store(data_dir, can_create=True)
    known_labs = keys.list_labs()
    typer.echo(keys.add(lab))
    if keys.list_labs() != known_labs:
        typer.echo(f"{lab!r} is a new lab. The others are: {', '.join(sorted(known_labs))}.", err=True)


@commands.command("list")
def list_keys(data_dir: DataDirFlag = None) -> None:
    """List each key's ID and lab, as TSV."""
    records = _open_key_store(data_dir).list_keys()
    typer.echo("id\tlab\tcreated\trevoked")
    for key in records:
        typer.echo("\t".join([key.id, key.lab, _format_date(key.created_at), _format_date(key.revoked_at)]))


@commands.command("revoke")
def revoke_key(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="From `birdbin keys list`.")],
    data_dir: DataDirFlag = None,
) -> None:
    """Revoke a key and its browser sessions. The lab's jobs are kept."""
    _open_key_store(data_dir).revoke(key_id)


def _open_key_store(data_dir: Path | None, *, can_create: bool = False) -> KeyStore:
    """Open the service's database. With `can_create`, create one in a data directory that was named."""
    settings = Settings.load(data_dir=data_dir)
    if settings.database_url:
        prepare_database(engine := create_engine(settings))
        return KeyStore(engine)
    if not (path := JobStore(settings).directory.database).exists():
        if not (can_create and "data_dir" in settings.model_fields_set):
            raise ConfigurationError(
                f"There is no job database at {path}. Give the service's --data-dir, BIRDBIN_DATA_DIR or "
                "BIRDBIN_DATABASE_URL."
            )
        typer.echo(f"Creating {path}. The key works only for a service with this data directory.", err=True)
    return KeyStore(JobStore.open(settings).engine)


def _format_date(unix_time: float | None) -> str:
    return datetime.fromtimestamp(unix_time, UTC).date().isoformat() if unix_time else ""
