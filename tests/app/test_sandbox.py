"""Previews, pilots and downloads run in child processes, under limits, and only while a client waits."""

import os
import signal
import socket
import time
from contextlib import suppress
from functools import partial

import anyio
import psutil
import pytest

from birdbin import InvalidInputError
from birdbin.app.sandbox.child import Call
from birdbin.app.sandbox.pool import SandboxPool
from birdbin.worker.reconciler import reconcile_store
from tests.services import build_upload, create_client, run_queued_jobs
from validation.limits import FILE_NAMES
from validation.servers import wait_until


@pytest.fixture(scope="module")
def run_call():
    pool = SandboxPool(1, os.getpid)
    return lambda function, max_seconds=60: anyio.run(pool.run, Call(function, 10**9, max_seconds))


@pytest.mark.parametrize(
    ("function", "max_seconds", "message"),
    [
        (partial(bytearray, 2 * 10**9), 60, "1,000 MB of memory"),
        (partial(signal.raise_signal, signal.SIGKILL), 60, "1,000 MB of memory"),
        (partial(time.sleep, 60), 0.1, "limit of 0.1 s"),
    ],
)
def test_exceeding_a_limit_is_refused_and_replaces_the_process(run_call, function, max_seconds, message):
    process_id = run_call(os.getpid)
    assert run_call(os.getpid) == process_id != os.getpid()
    with pytest.raises(InvalidInputError, match=message):
        run_call(function, max_seconds)
    assert not psutil.pid_exists(process_id)


def test_a_process_that_died_while_idle_is_replaced(run_call):
    os.kill(process_id := run_call(os.getpid), signal.SIGKILL)
    wait_until(lambda: not psutil.pid_exists(process_id))
    time.sleep(0.1)  # for the fork server to report the exit
    assert run_call(os.getpid) != process_id


@pytest.mark.parametrize("file_name", FILE_NAMES)
@pytest.mark.parametrize(("route", "field"), [("inspect", "counts"), ("power", "pilot")])
def test_small_files_that_decode_to_gigabytes_are_read_or_refused(service, shared, route, field, file_name):
    upload = build_upload(shared / "cases" / file_name, field)
    response = service.client.post(f"/api/v1/{route}", files=[upload])
    assert response.status_code in (200, 422)
    assert service.is_responding()


def test_an_abandoned_download_stops_its_process(service):
    job_id = service.run("simulate", variants=20_000)["id"]
    exports = service.settings["data_dir"] / "exports" / job_id

    def find_writer():
        for process in service.process.children(recursive=True):
            with suppress(psutil.Error):
                if any(file.path.startswith(str(exports)) for file in process.open_files()):
                    return process
        return None

    with socket.create_connection(("127.0.0.1", service.settings["port"])) as connection:
        connection.sendall(
            f"GET /api/v1/jobs/{job_id}/result.xlsx HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
        )
        writer = wait_until(find_writer)
    wait_until(lambda: not writer.is_running())
    assert [path for path in exports.iterdir() if not path.name.startswith(".")] == []


def test_downloads_are_cached_until_evicted_or_deleted(tmp_path):
    client = create_client(tmp_path)
    store = client.app.state.store
    job_id = client.post("/api/v1/jobs/simulate", json={"variants": 10}).json()["id"]
    run_queued_jobs(store)
    url, exports = f"/api/v1/jobs/{job_id}", store.directory.exports / job_id
    table = client.get(f"{url}/result.csv").content
    (cached_path,) = exports.iterdir()
    cached_path.write_bytes(b"from the cache")
    reconcile_store(store)
    assert client.get(f"{url}/result.csv").content == b"from the cache"

    os.utime(exports, (0, 0))
    reconcile_store(store)
    assert client.get(f"{url}/result.csv").content == table

    for name in ("First name", "Second name"):
        client.patch(url, json={"name": name})
        assert name in client.get(f"{url}/report.html").text
    client.delete(url)
    assert not exports.exists()
