"""Real servers and signals. `validation.faults` injects faults at random; these tests time them."""

import re
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
import sqlalchemy as sql

from birdbin.jobs.database import create_engine
from birdbin.jobs.schema import steps
from birdbin.jobs.settings import Settings
from birdbin.worker import launch
from validation.servers import BIRDBIN_COMMAND, Redis, Service, Worker, is_running, wait_until

VERY_LONG_ROC_OPTIONS = {
    "variants": 100_000,
    "theta": "1.1,1.2,1.3,1.4,1.5,1.6,1.7,1.8",
    "maf": "0.05,0.1,0.2,0.3,0.4,0.5",
}
ROC_OPTIONS = {"variants": 5000, "theta": "1.2,1.4,1.6,1.8,2,3", "methods": "bird-published"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("embedded")) as service:
        yield service


def wait_for_busy_process(service):
    """Return the process that runs a long job's batch, once the others have started and are idle."""

    def find_only_busy_process():
        cpu_seconds = {process: process.cpu_times().user for process in service.list_worker_processes()}
        wait_until(
            lambda: any(process.cpu_times().user > start + 0.3 for process, start in cpu_seconds.items())
        )
        busy = [process for process, start in cpu_seconds.items() if process.cpu_times().user > start + 0.06]
        return len(busy) == 1 and len(cpu_seconds) > 1 and busy[0]

    return wait_until(find_only_busy_process)


def start_long_job(service, **options):
    job_id = service.submit("roc", **options)
    wait_until(lambda: service.get_job(job_id)["progress"] >= 0.2)
    return job_id


def test_a_small_job_overtakes_a_long_one_and_a_cancelled_one_stops_even_if_hung(service, counts):
    long_job = start_long_job(service, **VERY_LONG_ROC_OPTIONS)
    assert service.run("effects", counts["reporter"])["state"] == "succeeded"
    hung_process = wait_for_busy_process(service)
    hung_process.suspend()
    assert service.run("imbalance", counts["sites"])["state"] == "succeeded"
    assert service.get_job(long_job)["state"] == "running"
    service.client.post(f"/api/v1/jobs/{long_job}/cancel")
    wait_until(lambda: not is_running(hung_process))
    assert service.run("roc", variants=100, methods="fisher")["state"] == "succeeded"


def test_a_job_that_kills_its_worker_three_times_fails(service):
    job_id = start_long_job(service, **VERY_LONG_ROC_OPTIONS)
    engine = create_engine(Settings(data_dir=service.settings["data_dir"]))

    def is_leased(attempt):
        query = sql.select(steps).where(steps.c.attempt == attempt, steps.c.leased_until.is_not(None))
        with engine.connect() as connection:
            return connection.execute(query).first()

    for attempt in (1, 2, 3):
        wait_until(partial(is_leased, attempt))
        time.sleep(0.2)  # for its process to record the claim in shared memory
        assert service.get_job(job_id)["state"] == "running"
        for process in service.list_worker_processes():
            process.kill()
    assert "died three times" in service.wait_for_job(job_id)["error"]


def test_a_second_server_shares_the_data_directory(service):
    with Service(service.directory, workers=0) as second:
        job = second.run("simulate", variants=10)
    assert service.get_job(job["id"])["state"] == "succeeded"


def test_a_port_in_use_is_reported_without_a_traceback(service, tmp_path):
    command = [*BIRDBIN_COMMAND, "serve", "--port", str(service.settings["port"])]
    completed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert completed.returncode == 1
    assert "Choose another --port" in completed.stderr


def test_no_process_outlives_a_killed_server(tmp_path):
    with Service(tmp_path) as service:
        wait_until(service.is_ready)
        descendants = service.process.children(recursive=True)
        service.process.send_signal(signal.SIGKILL)
        assert len(descendants) >= 2
        wait_until(lambda: not any(map(is_running, descendants)))


def test_another_worker_resumes_the_job_of_a_stopped_one(postgres, require, tmp_path):
    require(Redis.executable, "Redis")
    with Redis(tmp_path) as redis:
        settings = {"broker_url": redis.url, "database_url": postgres.create_database(), "stop_seconds": 0}
        with Service(tmp_path, workers=0, require_key=True, **settings) as service:
            assert not service.is_ready()
            with Worker(tmp_path, **settings) as first:
                job_id = start_long_job(service, **ROC_OPTIONS)
                wait_until(lambda: " piece " in first.log)
                assert first.stop() == 0
            assert service.get_job(job_id)["state"] == "running"
            with Worker(tmp_path, **settings) as second:
                assert service.wait_for_job(job_id)["state"] == "succeeded"
            assert service.stop() == 0
    batch_indexes = re.findall(r"piece (\d+) attempt \d+: done", first.log + second.log)
    assert len(batch_indexes) == len(set(batch_indexes)) > 1


def test_the_preloaded_modules_do_not_import_polars():
    program = f"import sys, {', '.join(launch.PRELOADED_MODULES)}; sys.exit('polars' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
