import io

import polars as pl
import pytest

from birdbin.app.routes.examples import collect_examples
from tests.services import build_upload, create_client, run_queued_jobs


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with create_client(tmp_path_factory.mktemp("views")) as client:
        yield client


def finish_job(client, response):
    run_queued_jobs(client.app.state.store)
    return f"/api/v1/jobs/{response.json()['id']}"


@pytest.fixture(scope="module")
def job(client):
    return finish_job(client, client.post("/api/v1/examples/effects"))


@pytest.fixture(scope="module")
def table(client, job):
    return pl.read_parquet(io.BytesIO(client.get(f"{job}/result.parquet").content))


def test_rows_match_result_table(client, job, table):
    page = client.get(
        f"{job}/rows", params={"show": "up", "sort": "log2_effect", "offset": 3, "all_columns": True}
    ).json()
    expected = table.filter(call="up").sort("log2_effect")
    assert (page["total"], page["matching"]) == (3000, len(expected))
    assert page["rows"] == expected[3:23].to_dicts() == table[page["places"]].to_dicts()


def test_row_detail_has_replicate_counts(client, job, table):
    detail = client.get(f"{job}/rows/2999").json()
    assert detail["row"] == table.row(2999, named=True)
    assert (
        sum(sample["alt"] for sample in detail["replicates"] if sample["material"] == "RNA")
        == table["rna_alt"][2999]
    )


def test_hit_list_is_sorted_by_significance(client, job, table):
    hits = pl.read_csv(client.get(f"{job}/hits.csv").content)
    assert hits["variant"].equals(table.filter(pl.col("call") != "none").sort("p_value")["variant"])


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("rows/3000", 404),
        ("rows?table=../x", 404),
        ("rows?sort=nope", 422),
        ("rows?limit=0", 422),
        ("hits.exe", 422),
    ],
)
def test_invalid_view_parameters_are_rejected(client, job, path, status):
    assert client.get(f"{job}/{path}").status_code == status


def test_a_simulation_has_a_page_and_a_report_but_no_calls(client):
    job = finish_job(client, client.post("/api/v1/jobs/simulate", json={"variants": 5}))
    assert "birdbin.simulate(variants=5)" in client.get(job.removeprefix("/api/v1")).text
    assert "variant5" in client.get(f"{job}/report.html").text
    assert client.get(f"{job}/hits.tsv").status_code == client.get(f"{job}/rows/0").status_code == 404


def test_a_result_without_calls_still_has_a_hit_list_and_figures(client):
    counts = b"variant,dna_ref,dna_alt,rna_ref,rna_alt\na,50,50,50,50\nb,0,0,0,0\n"
    job = finish_job(client, client.post("/api/v1/jobs/effects", files={"counts": ("a.csv", counts)}))
    assert client.get(f"{job}/hits.xlsx").content.startswith(b"PK")
    assert client.get(f"{job}/figures").json()[0]["data"][0]["text"] == ["a"]
    assert "not tested: no DNA reads" in client.get(f"{job.removeprefix('/api/v1')}/variants/1").text


@pytest.mark.parametrize("path", ["/", "/design", "/analyze", "/jobs", "/sign-in"])
def test_pages_reference_no_external_host(client, path):
    page = client.get(path)
    assert page.headers["content-security-policy"].startswith("default-src 'self'")
    assert "//" not in page.text.replace("http://www.w3.org", "")


def test_row_detail_of_second_treatment(client, counts):
    files = [
        build_upload(counts["reporter"], "control", "vehicle.tsv"),
        build_upload(counts["treated"], "treated", "low.tsv"),
        build_upload(counts["reporter"], "treated", "high.tsv"),
    ]
    job = finish_job(client, client.post("/api/v1/jobs/compare", files=files))
    table = pl.read_parquet(io.BytesIO(client.get(f"{job}/result.parquet").content))
    row_index = len(table) // 2 + 7
    detail = client.get(f"{job}/rows/{row_index}").json()
    assert detail["row"] == table.row(row_index, named=True)
    assert detail["row"]["condition"] != table["condition"][0]
    expected = pl.read_csv(counts["reporter"], separator="\t").filter(variant=detail["row"]["variant"])
    assert expected["rna1_alt"].item() in [sample["alt"] for sample in detail["replicates"]]
    assert detail["row"]["variant"] in client.get(f"{job.removeprefix('/api/v1')}/variants/{row_index}").text


@pytest.mark.parametrize("name", collect_examples())
def test_example_renders_every_view(client, name):
    job = finish_job(client, client.post(f"/api/v1/examples/{name}"))
    page = job.removeprefix("/api/v1")
    for url in (page, f"{page}/table", f"{job}/figures", f"{job}/report.html", "/jobs"):
        assert client.get(url).status_code == 200, url


@pytest.mark.parametrize("study", ["effects", "compare", "imbalance"])
def test_calculator_answer_renders(client, study):
    assert "headline" in client.post("/design/answer", json={"study": study}).json()["html"]["verdict"]
