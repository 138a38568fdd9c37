import io
import json

import polars as pl
import pytest

import birdbin
from birdbin.io.writers import formats
from tests.services import build_upload, run_queued_jobs


def submit_job(client, path, **request):
    response = client.post(f"/api/v1/jobs/{path}", **request)
    assert response.status_code == 202, response.text
    assert response.headers["Location"] == f"/api/v1/jobs/{response.json()['id']}"
    return response.headers["Location"]


def run_job(client, path, **request):
    url = submit_job(client, path, **request)
    run_queued_jobs(client.app.state.store)
    job = client.get(url).json()
    assert job["state"] == "succeeded", job["error"]
    return job


def download_table(client, job):
    return pl.read_parquet(io.BytesIO(client.get(f"/api/v1/jobs/{job['id']}/result.parquet").content))


def test_effects_result_matches_python_api(client, counts):
    job = run_job(
        client, "effects", files=[build_upload(counts["reporter"])], data={"fdr": "0.1", "method": ""}
    )
    expected = birdbin.effects(counts["reporter"], fdr=0.1)
    assert download_table(client, job).equals(expected.table)
    assert job["summary"] == json.loads(json.dumps(expected.summary))
    assert job["summary"] == client.get(f"/api/v1/jobs/{job['id']}/summary.json").json()
    assert (job["progress"], job["headline"]) == (1, expected.summary["headline"])


def test_several_files_and_a_file_option_keep_their_names(client, counts, tmp_path):
    other, regions = tmp_path / "liver.tsv", tmp_path / "peaks.bed"
    other.write_bytes(counts["sites"].read_bytes())
    regions.write_text("chr1\t0\t1000000000\tall\n")
    job = run_job(
        client,
        "imbalance",
        files=[build_upload(counts["sites"]), build_upload(other), build_upload(regions, "regions")],
    )
    expected = birdbin.imbalance([counts["sites"], other], regions=regions)
    assert download_table(client, job).equals(expected.table)
    assert job["summary"]["options"]["regions"] == "peaks.bed"


def test_compare_accepts_file_roles_in_any_order(client, counts):
    files = [build_upload(counts["treated"], "treated"), build_upload(counts["reporter"], "control")]
    expected = birdbin.compare(counts["reporter"], counts["treated"])
    assert download_table(client, run_job(client, "compare", files=files)).equals(expected.table)


@pytest.mark.parametrize(
    "request_",
    [
        {"json": {"variants": 200, "theta": [1.5, 2], "methods": ["fisher"], "seed": None}},
        {"data": {"variants": "200", "theta": ["1.5", "2"], "methods": "fisher"}},
        {"data": {"variants": "200", "theta": "1.5, 2", "methods": "fisher"}, "files": {"pilot": ("", b"")}},
    ],
)
def test_roc_takes_json_or_a_form(client, request_):
    expected = birdbin.roc(variants=200, theta=[1.5, 2], methods=["fisher"])
    assert download_table(client, run_job(client, "roc", **request_)).equals(expected.table)


def test_downloads_match_writer_output(client, counts):
    job = run_job(client, "effects", files=[build_upload(counts["reporter"], name="Zoë's $(run); 2.tsv")])
    result = birdbin.effects(counts["reporter"])
    assert {download["table"] for download in job["downloads"]} == {None, *result.tables}
    for download in job["downloads"]:
        response, table, format = client.get(download["url"]), download["table"], download["format"]
        assert response.status_code == 200, download
        name = f"Zo-s-run-2-{table or 'effects'}.{format}"
        assert response.headers["Content-Disposition"] == f'attachment; filename="{name}"'
        if format in ("tsv", "csv", "json"):
            formats.write_result(result, expected_file := io.BytesIO(), format, table)
            assert response.content == expected_file.getvalue()
    for missing in ("result.doc", "tables/unknown.tsv"):
        assert client.get(f"/api/v1/jobs/{job['id']}/{missing}").status_code == 404


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"fdr": "2"}, "fdr"),
        ({"fdr": ["0.1", "0.2"]}, "fdr"),
        ({"frd": "0.1"}, "frd"),
        ({"name": "x" * 201}, "name"),
        ({"variant_map": "map.tsv"}, "variant_map"),
        ({"counts": "counts.tsv"}, "counts"),
    ],
)
def test_problem_document_names_invalid_field(client, counts, fields, field):
    response = client.post("/api/v1/jobs/effects", files=[build_upload(counts["reporter"])], data=fields)
    assert (response.status_code, response.headers["Content-Type"]) == (422, "application/problem+json")
    assert [error["field"] for error in response.json()["errors"]] == [field]
    assert client.get("/api/v1/jobs").json() == {"jobs": [], "total": 0}


@pytest.mark.parametrize("fields", [[], ["counts"] * 201, ["counts", "fdr"], ["control"]])
def test_uploads_in_wrong_fields_are_rejected(client, counts, fields):
    files = [build_upload(counts["reporter"], field) for field in fields]
    assert client.post("/api/v1/jobs/effects", files=files).status_code == 422


@pytest.mark.parametrize(
    ("media_type", "body", "status"),
    [
        ("application/json", b"{", 400),
        ("application/json", b"[1]", 422),
        ("application/json", b'{"pilot": "counts.tsv"}', 422),
        ("text/plain", b'{"seed": 1}', 415),
        ("multipart/form-data; boundary=x", b"nonsense", 400),
    ],
)
def test_a_malformed_body_starts_no_job(client, media_type, body, status):
    response = client.post("/api/v1/jobs/simulate", content=body, headers={"Content-Type": media_type})
    assert response.json()["status"] == response.status_code == status


def test_mcmc_without_cmdstan_is_rejected_at_submission(client, counts, monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    response = client.post(
        "/api/v1/jobs/effects", files=[build_upload(counts["reporter"])], data={"method": "bird-mcmc"}
    )
    assert response.status_code == 422
    assert "birdbin setup-stan" in response.json()["detail"]


def test_invalid_file_fails_job_with_python_api_message(client, counts, tmp_path):
    bad = tmp_path / "bad.tsv"
    bad.write_text(counts["reporter"].read_text().replace("\t", "\t-", 40))
    with pytest.raises(birdbin.InvalidInputError) as error_info:
        birdbin.effects(bad)
    url = submit_job(client, "effects", files=[build_upload(bad)])
    run_queued_jobs(client.app.state.store)
    assert client.get(url).json()["error"] == str(error_info.value)
    assert client.get(f"{url}/result.tsv").status_code == 409


def test_rerun_merges_options_and_survives_deletion_of_original(client, counts):
    options = {"fdr": "0.2", "method": "fisher", "seed": "3", "name": "First"}
    first_url = submit_job(client, "effects", files=[build_upload(counts["reporter"])], data=options)
    rerun_url = submit_job(client, f"{first_url.rpartition('/')[2]}/rerun", data={"fdr": "0.1", "seed": ""})
    assert client.delete(first_url).status_code == 204
    assert client.get(first_url).status_code == 404
    run_queued_jobs(client.app.state.store)
    job = client.get(rerun_url).json()
    assert (job["name"], job["options"]) == ("First", {"fdr": 0.1, "method": "fisher"})
    assert download_table(client, job).equals(
        birdbin.effects(counts["reporter"], fdr=0.1, method="fisher").table
    )


def test_jobs_can_be_named_cancelled_and_listed_by_state(client):
    finished = run_job(client, "simulate", json={"variants": 10})
    url = submit_job(client, "simulate")
    assert client.get(url, params={"wait": 0.1}).json()["state"] == "queued"
    assert client.patch(url, json={"name": " Second\0try "}).json()["name"] == "Second try"
    assert client.post(f"{url}/cancel").json()["state"] == "cancelled"
    assert client.post(f"/api/v1/jobs/{finished['id']}/cancel").status_code == 409
    job_list = client.get("/api/v1/jobs", params={"state": "cancelled"}).json()
    assert (job_list["total"], [job["name"] for job in job_list["jobs"]]) == (1, ["Second try"])


def test_inspect_matches_python_api_and_stores_nothing(client, counts):
    response = client.post("/api/v1/inspect", files=[build_upload(counts["reporter"])])
    assert response.json() == birdbin.inspect(counts["reporter"])
    assert list(client.app.state.store.directory.root.glob("*/*")) == []


@pytest.mark.parametrize(
    "fields", [["control"], ["treated"], ["control", "control", "treated"], ["control", "treated", "counts"]]
)
def test_incomplete_or_mixed_file_roles_are_rejected(client, counts, fields):
    response = client.post(
        "/api/v1/jobs/compare", files=[build_upload(counts["reporter"], field) for field in fields]
    )
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "control")
