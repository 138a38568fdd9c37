import os
import re
import subprocess
import sys
from pathlib import Path

import schemathesis

from birdbin.analyses.registry import ANALYSES
from birdbin.jobs.submission import Submission, Upload
from tests.services import build_upload, create_client, run_queued_jobs
from validation.servers import Service

IS_THOROUGH = "BIRDBIN_THOROUGH" in os.environ  # over ten thousand cases, in minutes
PHASES, EXAMPLES = ("examples,coverage,fuzzing", "100") if IS_THOROUGH else ("examples,fuzzing", "8")

# Generated clients name their functions after these, so they must not change.
OPERATION_IDS = {
    "POST /api/v1/jobs/effects": "effects",
    "POST /api/v1/jobs/imbalance": "imbalance",
    "POST /api/v1/jobs/compare": "compare",
    "POST /api/v1/jobs/simulate": "simulate",
    "POST /api/v1/jobs/roc": "roc",
    "POST /api/v1/jobs/{job_id}/rerun": "rerun",
    "POST /api/v1/inspect": "inspect",
    "GET /api/v1/jobs": "list_jobs",
    "GET /api/v1/jobs/{job_id}": "get_job",
    "PATCH /api/v1/jobs/{job_id}": "rename_job",
    "DELETE /api/v1/jobs/{job_id}": "delete_job",
    "POST /api/v1/jobs/{job_id}/cancel": "cancel_job",
    "GET /api/v1/jobs/{job_id}/summary.json": "download_summary",
    "GET /api/v1/jobs/{job_id}/result.{format}": "download_result",
    "GET /api/v1/jobs/{job_id}/tables/{table}.{format}": "download_table",
    "GET /api/v1/jobs/{job_id}/rows": "rows",
    "GET /api/v1/jobs/{job_id}/rows/{row}": "variant",
    "GET /api/v1/jobs/{job_id}/figures": "figures",
    "GET /api/v1/jobs/{job_id}/hits.{format}": "hits",
    "GET /api/v1/jobs/{job_id}/report.html": "report",
    "POST /api/v1/examples/{name}": "run_example",
    "GET /api/v1/examples/{name}.tsv": "example_counts",
    "POST /api/v1/power": "power",
    "POST /api/v1/solve": "solve",
    "POST /api/v1/overview": "overview",
    "GET /api/v1/presets": "presets",
    "GET /api/v1/jobs/{job_id}/pilot": "pilot",
    "GET /healthz": "health",
    "GET /readyz": "readiness",
    "GET /metrics": "metrics",
}


def test_operation_ids_are_stable(client):
    paths = client.get("/openapi.json").json()["paths"]
    actual = {
        f"{method.upper()} {path}": operation["operationId"]
        for path, operations in paths.items()
        for method, operation in operations.items()
    }
    assert actual == {f"POST /api/v1/jobs/{name}": name for name in ANALYSES} | OPERATION_IDS


def test_the_document_is_valid_and_describes_every_option(client):
    document = client.get("/openapi.json").json()
    schemathesis.openapi.from_dict(document).validate()
    for name, analysis in ANALYSES.items():
        content = document["paths"][f"/api/v1/jobs/{name}"]["post"]["requestBody"]["content"]
        fields = content["multipart/form-data"]["schema"]["properties"]
        assert fields.keys() >= analysis.options.model_fields.keys()
        assert all(field["description"] for field in fields.values())


def test_every_example_is_accepted(client, counts):
    paths = client.get("/openapi.json").json()["paths"]
    for path, operations in paths.items():
        content = operations.get("post", {}).get("requestBody", {}).get("content")
        if content and "{" not in path:
            form = content["multipart/form-data"]
            files = [build_upload(counts["reporter"])] if form["schema"]["required"] else None
            assert form["example"], path
            assert client.post(path, data=form["example"], files=files).is_success, path


def test_swagger_ui_loads_only_from_this_server(client):
    urls = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(urls) == 3
    assert all(url.startswith("/docs/") and client.get(url).is_success for url in urls)


def test_schemathesis_finds_no_server_error(tmp_path, counts):
    """No worker runs, so that generated jobs cost nothing. /readyz then correctly returns 503."""
    store = create_client(tmp_path / "data").app.state.store
    with counts["reporter"].open("rb") as file:
        job = store.submit("default", Submission("effects", uploads=[Upload("counts", "counts.tsv", file)]))
    run_queued_jobs(store)
    (tmp_path / "schemathesis.toml").write_text(
        f'[[operations]]\nexclude-method = "DELETE"\nparameters = {{ "path.job_id" = "{job.id}" }}\n'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    arguments = [
        "--checks",
        checks,
        "--phases",
        PHASES,
        "--max-examples",
        EXAMPLES,
        "--seed",
        "0",
    ]
    with Service(tmp_path, workers=0, max_queued_jobs=10**6) as service:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
        run = subprocess.run(
            [*command, *arguments, "--exclude-path", "/readyz"], cwd=tmp_path, capture_output=True, text=True
        )
    assert run.returncode == 0, run.stdout + service.log
