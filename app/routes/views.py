"""Views of a finished job: table pages, row details, figures, the hit list and the report."""

from functools import lru_cache, partial
from typing import Annotated, Any, Literal, TypedDict

import polars as pl
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse

from birdbin.analyses.registry import ANALYSES
from birdbin.app.dependencies import JobResult, OwnedJob
from birdbin.app.routes.downloads import build_attachment_headers, check_table_name
from birdbin.app.sandbox import calls
from birdbin.app.sandbox.requests import Sandbox
from birdbin.figures.gallery import figures_of
from birdbin.io.writers import formats
from birdbin.jobs.results import StoredResult
from birdbin.reporting.table_pages import RowQuery, TablePage, select_page
from birdbin.results.result import Result
from birdbin.results.summary import get_column_roles

_MIN_CACHED_TABLE_BYTES = 4 * 2**20

router = APIRouter(tags=["Results"])


class RowPage(TypedDict):
    """One page of a table. `places` holds the 0-based index of each row in the whole table."""

    total: int
    matching: int
    places: list[int]
    rows: list[dict[str, Any]]


@lru_cache(maxsize=2)
def _read_cached_table(stored: StoredResult, name: str | None) -> pl.DataFrame:
    return stored.scan(name).collect()


def _read_table(stored: StoredResult, name: str | None = None) -> pl.DataFrame:
    """Read a table, and cache a large one for paging. Results are immutable, so the cache is never stale."""
    is_large = stored.get_path(name).stat().st_size > _MIN_CACHED_TABLE_BYTES
    return _read_cached_table(stored, name) if is_large else stored.scan(name).collect()


def _load_page(stored: JobResult, query: Annotated[RowQuery, Query()]) -> TablePage:
    check_table_name(stored, query.table)
    return select_page(_read_table(stored, query.table), query, get_column_roles(stored.summary))


def _load_row_detail(
    job: OwnedJob,
    stored: JobResult,
    row: Annotated[int, Path(ge=0, lt=2**31, description="The 0-based row index.")],
) -> Any:
    analysis = ANALYSES[job.kind]
    if not analysis.has_row_details:
        raise HTTPException(404, f"A result of {job.kind} has no row details.")
    table = _read_table(stored)
    if row >= len(table):
        raise HTTPException(404, f"The row index is {row}, but the result has {len(table)} rows.")
    lazy_tables = {name: stored.scan(name) for name in stored.table_names}
    return analysis.get_row_detail(Result(table, stored.summary, lazy_tables), row)


RequestedPage = Annotated[TablePage, Depends(_load_page)]
RowDetail = Annotated[Any, Depends(_load_row_detail)]


@router.get("/jobs/{job_id}/rows", operation_id="rows", summary="Page through a table")
def list_rows(page: RequestedPage) -> RowPage:
    """Return one page of a table, after filtering, searching and sorting."""
    rows = page.rows.to_dicts()
    return {"total": page.total_count, "matching": page.match_count, "places": page.row_indices, "rows": rows}


@router.get("/jobs/{job_id}/rows/{row}", operation_id="variant", summary="One variant in detail")
def get_row_detail(detail: RowDetail) -> dict[str, Any]:
    """Return one variant's row, its counts in each replicate, and its posterior density."""
    return dict(detail)


@router.get("/jobs/{job_id}/figures", operation_id="figures", summary="The figures")
def list_figures(job: OwnedJob, stored: JobResult) -> JSONResponse:
    """Return the result's figures. `data` and `layout` are plotly JSON."""
    names = [name for name in ANALYSES[job.kind].figure_tables if name in stored.table_names]
    tables = {name: _read_table(stored, name) for name in names}
    return JSONResponse(figures_of(Result(_read_table(stored), stored.summary, tables)))


@router.get(
    "/jobs/{job_id}/hits.{format}",
    operation_id="hits",
    response_class=Response,
    summary="Download the hit list",
)
async def download_hits(
    job: OwnedJob, stored: JobResult, format: Literal["xlsx", "csv", "tsv"], sandbox: Sandbox
) -> Response:
    """Return only the called rows, most significant first."""
    if not ANALYSES[job.kind].makes_calls:
        raise HTTPException(404, f"A result of {job.kind} has no calls.")
    path = await sandbox.export(job, partial(calls.write_hits, stored, format))
    headers = build_attachment_headers(job, f"hits.{format}")
    return FileResponse(path, headers=headers, media_type=formats.FORMATS[format].media_type)


@router.get(
    "/jobs/{job_id}/report.html",
    operation_id="report",
    response_class=HTMLResponse,
    summary="Download the report",
)
async def download_report(job: OwnedJob, stored: JobResult, sandbox: Sandbox) -> Response:
    """Return the headline, figures and most significant rows as one self-contained HTML file."""
    path = await sandbox.export(job, partial(calls.write_report, stored, job.name))
    return FileResponse(path, headers=build_attachment_headers(job, "report.html"), media_type="text/html")
