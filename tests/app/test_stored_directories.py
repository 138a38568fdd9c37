"""The data directories of released versions must open in every later version. Never edit one.

To add the current version's before a release: python -m tests.app.test_stored_directories
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import birdbin
from birdbin.analyses.registry import ANALYSES
from birdbin.jobs.keys import KeyStore
from tests.services import create_client, run_queued_jobs

STORED_DIRECTORIES = Path(__file__).with_name("stored_directories")


@pytest.fixture(params=sorted(path.name for path in STORED_DIRECTORIES.glob("*")))
def stored(request, tmp_path):
    """Return a client of a copy of the directory, and the first lines of each job's original download."""
    expected = json.loads((STORED_DIRECTORIES / request.param / "expected.json").read_text())
    client = create_client(
        shutil.copytree(STORED_DIRECTORIES / request.param / "data", tmp_path / "data"), require_key=True
    )
    client.headers["Authorization"] = f"Bearer {expected['key']}"
    return client, expected["tables"]


def test_stored_results_download_unchanged_and_their_pages_open(stored):
    client, tables = stored
    jobs = client.get("/api/v1/jobs", params={"state": "succeeded"}).json()["jobs"]
    assert {job["id"] for job in jobs} == tables.keys()
    for job_id, table in tables.items():
        assert client.get(f"/api/v1/jobs/{job_id}/result.tsv").text.splitlines()[:4] == table
        for page in (f"/jobs/{job_id}", f"/api/v1/jobs/{job_id}/figures", f"/api/v1/jobs/{job_id}/rows"):
            assert client.get(page).status_code == 200, page


def test_a_stored_posterior_is_rebuilt_from_the_stored_hyperparameters(stored):
    client, _ = stored
    jobs = client.get("/api/v1/jobs", params={"state": "succeeded"}).json()["jobs"]
    details = [
        client.get(f"/api/v1/jobs/{job['id']}/rows/0").json()
        for job in jobs
        if job["kind"] in ("effects", "compare")
    ]
    assert len(details) == 2
    for detail in details:
        grid, density = (np.array(detail["posterior"][name]) for name in ("log2_effect", "density"))
        median = np.interp(0.5, np.cumsum(density) / density.sum(), grid)
        assert median == pytest.approx(detail["row"]["log2_effect"], abs=0.02)


def test_stored_jobs_rerun_and_a_queued_job_runs(stored):
    client, tables = stored
    for job_id in tables:
        assert client.post(f"/api/v1/jobs/{job_id}/rerun").status_code == 202
    run_queued_jobs(client.app.state.store)
    assert client.get("/api/v1/jobs", params={"state": "succeeded"}).json()["total"] == 2 * len(tables) + 1


def test_a_stored_result_is_the_same_pilot_as_its_rerun(stored):
    client, _ = stored
    jobs = client.get("/api/v1/jobs", params={"state": "succeeded"}).json()["jobs"]
    pilots = [job for job in jobs if ANALYSES[job["kind"]].can_be_pilot]
    assert {job["kind"] for job in pilots} - {"estimate-activity"} == {"effects", "imbalance"}
    rerun_ids = [client.post(f"/api/v1/jobs/{job['id']}/rerun").json()["id"] for job in pilots]
    run_queued_jobs(client.app.state.store)
    for job, rerun_id in zip(pilots, rerun_ids, strict=True):
        stored_power, rerun_power = (
            client.post(
                "/api/v1/power", json={"study": job["kind"].removeprefix("estimate-"), "pilot": job_id}
            )
            .raise_for_status()
            .json()["power"]
            for job_id in (job["id"], rerun_id)
        )
        assert stored_power == pytest.approx(rerun_power, abs=0.02)


def write_data_directory(directory):
    directory.mkdir(parents=True)
    client = create_client(directory / "data", require_key=True)
    store = client.app.state.store
    key = KeyStore(store.engine).add("example lab")
    client.headers["Authorization"] = f"Bearer {key}"
    for study, variants in {"effects": 60, "compare": 60, "imbalance": 300}.items():
        counts = birdbin.simulate(study=study, variants=variants).table.write_csv(separator="\t")
        options = {"control": "control*", "treated": "treated*"} if study == "compare" else {}
        client.post(f"/api/v1/jobs/{study}", files={"counts": (f"{study}.tsv", counts)}, data=options)
    for kind, study in {
        "estimate-activity": "activity",
        "compare-imbalance": None,
        "analyze-cohort": "cohort",
    }.items():
        table = birdbin.simulate(study=study or kind, variants=60).table.write_csv(separator="\t")
        client.post(f"/api/v1/jobs/{kind}", files={"counts": (f"{kind}.tsv", table)})
    client.post("/api/v1/jobs/simulate", json={"variants": 5})
    client.post("/api/v1/jobs/roc", json={"variants": 100, "methods": ["fisher"]})
    run_queued_jobs(store)
    tables = {
        job.id: client.get(f"/api/v1/jobs/{job.id}/result.tsv").raise_for_status().text.splitlines()[:4]
        for job in store.list_jobs("example lab")
    }
    client.post("/api/v1/jobs/imbalance", files={"counts": ("left in the queue.tsv", counts)})
    store.engine.dispose()
    for transient_path in (*store.directory.root.glob("queue.*"), *store.directory.root.glob("*.lock")):
        transient_path.unlink()
    shutil.rmtree(store.directory.root / "exports")  # a cache, which would hide a fault in the writers
    (directory / "expected.json").write_text(json.dumps({"key": key, "tables": tables}, indent=1) + "\n")


if __name__ == "__main__":
    write_data_directory(STORED_DIRECTORIES / birdbin.__version__)
