"""The ``birdbin serve`` and ``birdbin worker`` commands."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated
lazy import signal
lazy import socket

import typer

from birdbin.errors import ConfigurationError
from birdbin.worker.launch import start_forkserver
lazy from birdbin.app.server import serve
lazy from birdbin.jobs.keys import KeyStore
lazy from birdbin.jobs.logs import configure_logging
lazy from birdbin.jobs.settings import Settings
lazy from birdbin.jobs.store import JobStore
lazy from birdbin.worker.supervisor import run_workers

commands = typer.Typer()

HostFlag = Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")]
PortFlag = Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8080")]
DataDirFlag = Annotated[
    Path | None, typer.Option(help="The directory of uploads and results.", show_default="birdbin-data")
]
WorkersFlag = Annotated[
    int | None, typer.Option(help="Cores for jobs.", show_default="all; in serve, up to 8")
]


@commands.command("serve")
def run_server(
    host: HostFlag = None, port: PortFlag = None, data_dir: DataDirFlag = None, workers: WorkersFlag = None
) -> None:
    """Run the web service, with its own workers unless BIRDBIN_BROKER_URL is set."""
    settings = Settings.load(host=host, port=port, data_dir=data_dir, workers=workers)
    # The socket is bound first, so that a port in use fails before any process starts.
    with _open_listener(settings) as listener, _run_service(settings, settings.server_core_count) as store:
        if settings.needs_key and (key := KeyStore(store.engine).add_first_key()):
            typer.echo(f"Your first key, shown only this once: {key}")
        hostname = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
        url = f"http://{f'[{hostname}]' if ':' in hostname else hostname}:{listener.getsockname()[1]}"
        typer.echo(f"birdbin is at {url} and keeps its data in {store.directory.root}. Ctrl-C stops it.")
        serve(store, listener)


@commands.command("worker")
def run_worker(data_dir: DataDirFlag = None, workers: WorkersFlag = None) -> None:
    """Run jobs for a service that has the same data directory, database and broker."""
    settings = Settings.load(data_dir=data_dir, workers=workers)
    if not (core_count := settings.worker_core_count):
        raise ConfigurationError("--workers or BIRDBIN_WORKERS is 0; a worker needs at least one core.")
    with _run_service(settings, core_count) as store:
        typer.echo(f"Running jobs on {core_count} core(s), from {store.directory.root}. Ctrl-C stops it.")
        while True:
            signal.pause()


def _open_listener(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _run_service(settings: Settings, core_count: int) -> Iterator[JobStore]:
    """Yield the open store while jobs run on `core_count` cores. SIGTERM and Ctrl-C exit gracefully."""
    start_forkserver()  # its imports overlap the lazy imports below
    configure_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    store = JobStore.open(settings)
    with run_workers(store, core_count) if core_count else nullcontext():
        try:
            yield store
        except KeyboardInterrupt:
            typer.echo("Stopping.")
