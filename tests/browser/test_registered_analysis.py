"""An analysis defined in this one file runs from Python, the command line, REST and the page."""

from functools import partial
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect
from pydantic import Field
from typer.testing import CliRunner

import birdbin
from birdbin.analyses.definition import Analysis, Example, SimulatedRun
from birdbin.analyses.provenance import build_provenance
from birdbin.analyses.registry import ANALYSES, register_analysis
from birdbin.cli.program import create_program
from birdbin.execution import Plan
from birdbin.options.base import Options
from birdbin.results.result import Result
from tests.services import build_upload, run_queued_jobs


class ByteCountOptions(Options):
    scale: int = Field(1, description="Multiplies each size.")


def build_result(sizes, options, _):
    summary = build_provenance("byte-count", options) | {"headline": "Bytes were counted.", "findings": []}
    table = pl.DataFrame({"size": sizes})
    return Result(table, summary, {"largest_files": table.head(1), "raw_sizes": table})


class ByteCountAnalysis(Analysis):
    name = "byte-count"
    title = upload_label = "Byte count"
    description = "The size of each file."
    table_title = "Sizes"
    file_counts = range(1, 4)
    file_roles = ("before", "after")
    download_only_tables = ("raw_sizes",)
    makes_calls = False
    options = ByteCountOptions

    def build_plan(self, sources, options):
        sizes = [options.scale * Path(source).stat().st_size for source in sources]
        return Plan([], partial(build_result, sizes, options))

    def describe_methods(self, summary, software):
        return f"Bytes were counted with {software}."

    def get_example(self):
        return Example(
            "File sizes", "The size of a simulated file.", SimulatedRun(simulation={"variants": 5})
        )


@pytest.fixture(autouse=True)
def registration():
    register_analysis(ByteCountAnalysis())
    yield
    del ANALYSES[ByteCountAnalysis.name]


@pytest.fixture
def service(in_process_service):
    """Serve the app from this process, in which the analysis is registered."""
    return in_process_service


def test_runs_from_python(counts):
    result = birdbin.run_analysis("byte-count", before=counts["sites"], scale=2)
    assert result.table["size"].to_list() == [2 * counts["sites"].stat().st_size]


def test_runs_from_the_command_line(counts, tmp_path):
    arguments = ["byte-count", str(counts["sites"]), "--scale", "3", "-o", str(tmp_path / "sizes.csv")]
    assert CliRunner().invoke(create_program(), arguments).exit_code == 0
    assert pl.read_csv(tmp_path / "sizes.csv")["size"].to_list() == [3 * counts["sites"].stat().st_size]


def test_runs_from_the_page(page, client, counts):
    page.goto("/analyze")
    page.locator("#files").set_input_files(counts["sites"])
    page.get_by_label("Byte count").check()
    page.get_by_role("button", name="Run").click()
    page.wait_for_url("**/jobs/*")
    run_queued_jobs(client.app.state.store)
    expect(page.locator(".headline")).to_have_text("Bytes were counted.")
    expect(page.locator("td").first).to_have_text(f"{counts['sites'].stat().st_size:,}")


def test_file_roles_order_uploads_and_result_page_renders(client, counts):
    files = [build_upload(counts["sites"], "after"), build_upload(counts["reporter"], "before")]
    job_id = client.post("/api/v1/jobs/byte-count", files=files, data={"scale": 2}).json()["id"]
    run_queued_jobs(client.app.state.store)
    expected = [{"size": 2 * counts[name].stat().st_size} for name in ("reporter", "sites")]
    assert client.get(f"/api/v1/jobs/{job_id}/rows").json()["rows"] == expected
    for url in (f"/jobs/{job_id}", f"/api/v1/jobs/{job_id}/report.html"):
        html = client.get(url).text
        assert "birdbin.run_analysis(&#39;byte-count&#39;, scale=2)" in html
        assert "<h2>Largest files</h2>" in html
        assert "<h2>Raw sizes</h2>" not in html


def test_upload_form_and_example_are_offered(client):
    form = client.get("/analyze").text
    assert 'id="byte-count-scale"' in form
    assert 'data-max-files="3" data-file-roles="before after"' in form
    assert "Run example: File sizes" in client.get("/").text
    assert client.post("/api/v1/examples/byte-count").status_code == 202
