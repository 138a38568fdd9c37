"""Fixtures of the service: a `birdbin serve` subprocess, and the app in the test's own process."""

from threading import Thread
from types import SimpleNamespace

import pytest
import uvicorn
from fastapi.testclient import TestClient

import birdbin
from birdbin.jobs.settings import Settings
from birdbin.jobs.store import JobStore
from birdbin.jobs.submission import QUEUES
from birdbin.worker.runner import run_next_step
from birdbin.worker.state import ProcessState
from validation.servers import Postgres, Service, find_free_port, wait_until
lazy from birdbin.app.factory import create_app


def create_client(data_dir, **settings):
    """Return a client of an in-process app that has no worker."""
    store = JobStore.open(Settings(data_dir=data_dir, **settings))
    return TestClient(create_app(store), base_url="http://localhost")


def run_queued_jobs(store):
    """Run every queued job to a final state, in this process."""
    while any(run_next_step(store, queue, ProcessState()) for queue in QUEUES):
        pass


@pytest.fixture
def client(tmp_path):
    with create_client(tmp_path / "data") as client:
        yield client


@pytest.fixture
def in_process_service(client):
    """Serve the app of `client`, which has no worker, on a loopback port."""
    port = find_free_port()
    server = uvicorn.Server(uvicorn.Config(client.app, port=port, lifespan="off", log_config=None))
    thread = Thread(target=server.run)
    thread.start()
    wait_until(lambda: server.started)
    yield SimpleNamespace(url=f"http://127.0.0.1:{port}", client=client)
    server.should_exit = True
    thread.join()


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service")) as service:
        yield service


@pytest.fixture(scope="session")
def postgres(require):
    require(Postgres.executable, "PostgreSQL")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    url = request.getfixturevalue("postgres").create_database() if request.param == "postgresql" else None
    store = JobStore.open(Settings(data_dir=tmp_path / "data", database_url=url))
    yield store
    store.engine.dispose()


@pytest.fixture(scope="session")
def counts(tmp_path_factory):
    """Return the paths of small simulated count files by name: `reporter`, `treated` and `sites`."""
    directory, paths = tmp_path_factory.mktemp("counts"), {}
    for name, options in {"reporter": {}, "treated": {"seed": 1}, "sites": {"study": "imbalance"}}.items():
        paths[name] = directory / f"{name}.tsv"
        birdbin.simulate(variants=300, **options).table.write_csv(paths[name], separator="\t")
    return paths


def build_upload(path, field="counts", name=None):
    """Return one entry of httpx's `files` argument."""
    return field, (name or path.name, path.read_bytes())
