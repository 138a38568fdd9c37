import pytest

import birdbin
from tests.services import run_queued_jobs

API = "/api/v1"


@pytest.fixture(scope="module")
def counts():
    return birdbin.simulate(preset="tewhey2016", variants=300).table.write_csv(separator="\t").encode()


def test_responses_match_python_api(client):
    assert client.post(f"{API}/power", json={"theta": 2}).json() == birdbin.power(theta=2).model_dump()
    assert (
        client.post(f"{API}/solve", json={"for": "cost"}).json()
        == birdbin.solve(solve_for="cost").model_dump()
    )
    assert client.post(f"{API}/overview").json()["answer"] == birdbin.solve().model_dump()


def test_validation_errors_name_their_fields(client):
    response = client.post(f"{API}/solve", json={"maf": 7, "rna_replicates": "some", "depth": 30})
    assert response.status_code == 422
    assert {error["field"] for error in response.json()["errors"]} == {"maf", "rna_replicates", "depth"}


@pytest.mark.parametrize("field", ["pilot", "variant_map"])
def test_text_is_never_read_as_a_path(client, counts, tmp_path, field):
    (path := tmp_path / "counts.tsv").write_bytes(counts)
    response = client.post(f"{API}/power", json={field: str(path)})
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)


def test_upload_job_id_and_fit_give_same_pilot(client, counts):
    job = client.post(f"{API}/jobs/effects", files={"counts": ("pilot.tsv", counts)}).json()["id"]
    assert client.post(f"{API}/power", json={"pilot": job}).status_code == 409
    run_queued_jobs(client.app.state.store)

    upload_answer = client.post(f"{API}/power", files={"pilot": ("pilot.tsv", counts)}).json()
    fit = client.get(f"{API}/jobs/{job}/pilot").json()
    assert upload_answer["pilot_fit"] == fit
    assert client.post(f"{API}/power", json={"pilot": job}).json() == upload_answer
    assert client.post(f"{API}/power", json={"pilot_fit": fit}).json() == upload_answer

    mismatch = client.post(f"{API}/power", json={"pilot": job, "study": "imbalance"})
    assert "but the study imbalance expects sites" in mismatch.json()["detail"]


def test_roc_options_reproduce_predicted_power(client, counts):
    overview = client.post(
        f"{API}/overview", data={"variants": 300}, files={"pilot": ("pilot.tsv", counts)}
    ).json()
    job = client.post(f"{API}/jobs/roc", json=overview["roc_options"]).json()["id"]
    run_queued_jobs(client.app.state.store)
    rows = client.get(f"{API}/jobs/{job}/result.json").json()
    assert rows[0]["predicted_power"] == pytest.approx(overview["answer"]["power"])


def test_unreadable_pilot_gives_field_error(client):
    response = client.post(f"{API}/power", files={"pilot": ("notes.txt", b"a\tb\n1\t2\n")})
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "pilot")


def test_presets_cite_their_source(client):
    assert "Tewhey" in client.get(f"{API}/presets").json()["tewhey2016"]["source"]
