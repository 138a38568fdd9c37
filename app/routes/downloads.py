"""Downloads of a finished job's summary, and of its tables in every format."""

import re
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Path, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel, Field

from birdbin.app.dependencies import API_PREFIX, JobResult, OwnedJob
from birdbin.app.openapi import OpenApiObject
from birdbin.app.sandbox import calls
from birdbin.app.sandbox.requests import Sandbox
from birdbin.io.writers import formats
from birdbin.jobs.records import Job
from birdbin.jobs.results import StoredResult

router = APIRouter(tags=["Results"])

FormatName = Annotated[str, Path(description=f"One of: {', '.join(formats.FORMATS)}.", examples=["tsv"])]
TableName = Annotated[str, Path(description="A name from the job's `downloads`.", examples=["replicates"])]
_CONTENT: OpenApiObject = {format.media_type.partition(";")[0]: {} for format in formats.FORMATS.values()}
_FILE_ROUTE: OpenApiObject = {
    "response_class": Response,
    "responses": {200: {"description": "The table, as a file.", "content": _CONTENT}},
}


class Download(BaseModel):
    """One table in one format."""

    table: str | None = Field(description="The table's name, or null for the main table.")
    format: str = Field(description="The file's suffix.", examples=["tsv"])
    title: str = Field(description="The format's name.", examples=["Tab-separated text"])
    url: str = Field(description="The file's URL.", examples=["/api/v1/jobs/5f0c2d1e9a7b4c38/result.tsv"])


def list_downloads(job: Job, stored: StoredResult) -> list[Download]:
    """Return every table of `stored` in every format that can represent it."""
    return [
        Download(
            table=table,
            format=format,
            title=formats.FORMATS[format].title,
            url=f"{API_PREFIX}/jobs/{job.id}/{f'tables/{quote(table)}' if table else 'result'}.{format}",
        )
        for table in (None, *stored.table_names)
        for format in stored.list_formats(table)
    ]


def build_attachment_headers(job: Job, ending: str) -> dict[str, str]:
    """Name a download by `job` and `ending`, in characters safe in a header, a shell and any file system."""
    stem = re.sub(r"(\.(tsv|csv|txt|xlsx|vcf|bed|gz))+$", "", job.name)
    stem = re.sub(r"[^A-Za-z0-9]+", "-", stem)[:80].strip("-") or job.id
    return {"Content-Disposition": f'attachment; filename="{stem}-{ending}"'}


@router.get(
    "/jobs/{job_id}/summary.json",
    operation_id="download_summary",
    summary="Download the summary",
    response_model=dict[str, Any],
)
def download_summary(job: OwnedJob, stored: JobResult) -> Response:
    """Return the diagnostics, fitted parameters and provenance as a JSON file."""
    return JSONResponse(stored.summary, headers=build_attachment_headers(job, "summary.json"))


@router.get(
    "/jobs/{job_id}/result.{format}",
    operation_id="download_result",
    summary="Download the result",
    **_FILE_ROUTE,
)
async def download_result(job: OwnedJob, stored: JobResult, format: FormatName, sandbox: Sandbox) -> Response:
    """Return the main table as a file."""
    return await _send_table(job, stored, None, format, sandbox)


@router.get(
    "/jobs/{job_id}/tables/{table}.{format}",
    operation_id="download_table",
    summary="Download an additional table",
    **_FILE_ROUTE,
)
async def download_table(
    job: OwnedJob, stored: JobResult, table: TableName, format: FormatName, sandbox: Sandbox
) -> Response:
    """Return an additional table as a file."""
    table, _dot, format = f"{table}.{format}".partition(".")  # a format such as tsv.gz contains a dot
    check_table_name(stored, table)
    return await _send_table(job, stored, table, format, sandbox)


def check_table_name(stored: StoredResult, table: str | None) -> None:
    """Raise HTTP 404 unless `table` is None or an additional table of `stored`."""
    if table is not None and table not in stored.table_names:
        names = ", ".join(stored.table_names) or "none"
        raise HTTPException(404, f"The result has no table {table!r}. Its additional tables are: {names}.")


async def _send_table(
    job: Job, stored: StoredResult, table: str | None, format: str, sandbox: Sandbox
) -> Response:
    if format not in formats.FORMATS:
        raise HTTPException(
            404, f"Unknown format {format!r}; expected one of: {', '.join(stored.list_formats(table))}."
        )
    path = await sandbox.export(job, partial(calls.write_table, stored, table, format))
    headers = build_attachment_headers(job, f"{table or job.kind}.{format}")
    return FileResponse(path, headers=headers, media_type=formats.FORMATS[format].media_type)
