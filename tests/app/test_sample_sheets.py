"""A sample sheet in the service: its ``file`` column can name only the job's own uploads."""

import pytest

from tests.services import build_upload, run_queued_jobs


def post_with_sheet(client, route, files, file_name):
    sheet = ("sample_sheet", ("sheet.tsv", f"sample\tfile\nliver\t{file_name}\n".encode()))
    return client.post(f"/api/v1/{route}", files=[*files, sheet])


def run_with_sheet(client, files, file_name):
    url = post_with_sheet(client, "jobs/imbalance", files, file_name).headers["Location"]
    run_queued_jobs(client.app.state.store)
    return client.get(url).json()


def test_the_sheet_names_an_upload(client, counts):
    job = run_with_sheet(client, [build_upload(counts["sites"], name="mine.tsv")], "results/mine.tsv")
    assert [sample["name"] for sample in job["summary"]["samples"]] == ["liver"]


@pytest.mark.parametrize("prefix", ["", "../" * 20])
def test_the_sheet_cannot_name_a_file_of_the_server(client, counts, prefix):
    uploads, path = [build_upload(counts["sites"], name="mine.tsv")], f"{prefix}{counts['sites']}"
    job = run_with_sheet(client, uploads, path)
    assert job["state"] == "failed"
    assert "not one of the count files: mine.tsv" in str(job["error"])
    assert "not one of the count files" in post_with_sheet(client, "inspect", uploads, path).json()["problem"]


@pytest.mark.parametrize("route", ["jobs/imbalance", "inspect"])
def test_the_sheet_cannot_replace_the_uploads(client, counts, route):
    response = post_with_sheet(client, route, [], counts["sites"])
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "counts")
