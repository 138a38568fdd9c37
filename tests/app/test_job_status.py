"""Search of jobs, and what the service says of workers, deletion, expiry and sessions."""

from datetime import datetime, timedelta

import pytest

from birdbin.jobs.keys import KeyStore
from birdbin.jobs.monitoring import record_heartbeat
from birdbin.worker.reconciler import reconcile_store
from tests.services import create_client

JOBS = "/api/v1/jobs"


def test_search_matches_names_files_options_and_ids(client):
    upload = client.post(
        f"{JOBS}/effects", files={"counts": ("Größe.tsv", b"x")}, data={"name": "HepG2 100%"}
    )
    first = upload.json()["id"]
    second = client.post(f"{JOBS}/simulate", json={"seed": 77, "name": "K562"}).json()["id"]
    client.post(f"{JOBS}/{second}/cancel")
    for parameters, expected in [
        ({"search": "hepg2 GRÖSSE"}, [first]),
        ({"search": "%"}, [first]),
        ({"search": "seed=77"}, [second]),
        ({"search": second}, [second]),
        ({"search": "hepg2 k562"}, []),
        ({"kind": ["simulate", "effects"]}, [second, first]),
        ({"kind": "effects", "state": "cancelled"}, []),
    ]:
        page = client.get(JOBS, params=parameters).json()
        assert ([job["id"] for job in page["jobs"]], page["total"]) == (expected, len(expected))
    page = client.get(JOBS, params={"limit": 1, "offset": 1}).json()
    assert ([job["id"] for job in page["jobs"]], page["total"]) == ([first], 2)


def test_an_unfinished_job_reports_whether_a_worker_is_alive(client):
    job = client.post(f"{JOBS}/simulate").json()
    assert job["is_worker_alive"] is False
    assert "No worker is running" in client.get("/jobs").text
    record_heartbeat(client.app.state.store.engine, "worker", 1)
    assert client.get(f"{JOBS}/{job['id']}").json()["is_worker_alive"]
    assert "No worker is running" not in client.get("/jobs").text


def test_expiry_is_announced_and_then_explained(tmp_path):
    client = create_client(tmp_path, expire_days=7)
    job_id = client.post(f"{JOBS}/simulate").json()["id"]
    job = client.post(f"{JOBS}/{job_id}/cancel").json()
    expires_at = datetime.fromisoformat(job["expires_at"])
    assert expires_at - datetime.fromisoformat(job["finished_at"]) == timedelta(7)
    for url in ("/jobs", f"/jobs/{job_id}"):
        assert f'xpires <time datetime="{expires_at.isoformat()}"' in client.get(url).text

    store = create_client(tmp_path, expire_days=1e-12).app.state.store
    reconcile_store(store)
    response = client.get(f"{JOBS}/{job_id}")
    assert response.status_code == 404
    assert "expired, and was deleted on" in response.json()["detail"]
    assert store.describe_deletion("another lab", job_id) is None


def test_repeating_an_example_request_makes_one_job(client):
    for _ in range(2):
        client.post("/api/v1/examples/effects", headers={"Idempotency-Key": "once"}).raise_for_status()
    assert client.get(JOBS).json()["total"] == 1


@pytest.mark.parametrize("reason", ["revoked", "expired", "signed out"])
def test_pages_name_the_lab_and_why_its_session_ended(tmp_path, monkeypatch, reason):
    client = create_client(tmp_path, require_key=True)
    client.headers["Accept"] = "text/html"
    keys = KeyStore(client.app.state.store.engine)
    key = keys.add("genomics", "id")
    assert "Lab: genomics" in client.post("/sign-in", data={"key": key}).text
    if reason == "revoked":
        keys.revoke("id")
    elif reason == "expired":
        monkeypatch.setattr("birdbin.jobs.keys.SESSION_SECONDS", -1)
        client.post("/sign-in", data={"key": key})
    page = client.post("/sign-out") if reason == "signed out" else client.get("/jobs")
    assert page.url.path == "/sign-in"
    assert reason in page.text
    assert "Sign out" not in page.text
