import errno
import os

import pytest

from birdbin.jobs.database import create_engine
from birdbin.jobs.settings import Settings
from tests.services import build_upload, create_client, run_queued_jobs
from validation.servers import find_free_port


@pytest.mark.parametrize("has_content_length", [True, False])
def test_oversized_upload_returns_413(tmp_path, counts, has_content_length):
    client = create_client(tmp_path, max_upload_mb=0.001)
    request = client.build_request("POST", "/api/v1/jobs/effects", files=[build_upload(counts["reporter"])])
    if not has_content_length:
        del request.headers["Content-Length"]
    response = client.send(request)
    assert response.status_code == response.json()["status"] == 413
    assert "0.001 MB" in response.json()["detail"]


def test_full_queue_returns_429_except_for_idempotent_retry(tmp_path):
    client, retry = create_client(tmp_path, max_queued_jobs=1), {"Idempotency-Key": "once"}
    job = client.post("/api/v1/jobs/simulate", headers=retry).json()
    rejected = client.post("/api/v1/jobs/simulate")
    assert (rejected.status_code, rejected.headers["Retry-After"]) == (429, "10")
    assert client.post("/api/v1/jobs/simulate", headers=retry).json() == job


@pytest.mark.parametrize("kind", ["simulate", "roc"])
def test_oversized_simulation_returns_422(client, kind):
    response = client.post(f"/api/v1/jobs/{kind}", json={"variants": 10**6, "rna_replicates": 100})
    assert response.status_code == 422
    assert "at most" in response.json()["detail"]


def test_low_disk_space_rejects_jobs_and_fails_readiness(tmp_path):
    client = create_client(tmp_path, min_free_mb=1e12)
    assert client.post("/api/v1/jobs/simulate").status_code == 507
    assert client.get("/readyz").json() == {"database": True, "queue": True, "disk": False, "workers": False}


def test_disk_full_during_upload_preserves_stored_jobs(client, counts, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    store = client.app.state.store
    stored = client.post("/api/v1/jobs/simulate", json={"variants": 10}).json()
    run_queued_jobs(store)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    response = client.post("/api/v1/jobs/effects", files=[build_upload(counts["reporter"])])
    assert response.status_code == 507
    assert "disk is full" in response.json()["detail"]
    assert [path.name for path in store.directory.jobs.iterdir()] == [stored["id"]]
    assert client.get(f"/api/v1/jobs/{stored['id']}/result.tsv").text.count("\n") == 11


def test_jobs_are_accepted_while_broker_is_unavailable(tmp_path):
    client = create_client(tmp_path, broker_url=f"redis://127.0.0.1:{find_free_port()}/0")
    assert client.post("/api/v1/jobs/simulate").status_code == 202
    assert not client.get("/readyz").json()["queue"]


def test_unavailable_database_returns_503(client):
    client.app.state.store.engine = create_engine(
        Settings(database_url=f"postgresql://127.0.0.1:{find_free_port()}/none")
    )
    assert client.get("/api/v1/jobs").status_code == client.get("/readyz").status_code == 503
    assert client.get("/healthz").status_code == client.post("/api/v1/power").status_code == 200
