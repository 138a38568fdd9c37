"""The page of one job, and the HTML fragments that it loads."""

import polars as pl
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse

from birdbin.analyses.registry import ANALYSES
from birdbin.analyses.roc.definition import RocAnalysis
from birdbin.app.dependencies import JobResult, OwnedJob, Store
from birdbin.app.pages.fields import FormField, build_form_fields
from birdbin.app.rendering import render_page
from birdbin.app.routes.downloads import list_downloads
from birdbin.app.routes.views import RequestedPage, RowDetail
from birdbin.jobs.records import Job
from birdbin.models.registry import ALL_METHODS
from birdbin.reporting.columns import format_cell, format_estimates
from birdbin.reporting.invocation import Invocation
from birdbin.reporting.methods_summary import MethodsSummary
from birdbin.reporting.table_pages import get_table_titles

router = APIRouter()


@router.get("/jobs/{job_id}")
def render_job_page(request: Request, store: Store, job: OwnedJob) -> HTMLResponse:
    """Render the result of `job` or, until it succeeds, its progress or error."""
    analysis, options = ANALYSES[job.kind], _build_rerun_fields(job)
    if job.state != "succeeded":
        return render_page(request, "job_unfinished.html", job=job, analysis=analysis, options=options)

    stored = store.get_result(job)
    invocation = Invocation.from_summary(stored.summary)
    tables = [
        {"name": name, "title": title, "columns": table.collect_schema()}
        for name, title in get_table_titles(job.kind, stored.table_names).items()
        if (table := stored.scan(name)).select(pl.len()).collect().item()
    ]
    curl_command = invocation.format_curl(str(request.base_url), store.settings.needs_key)
    return render_page(
        request,
        "job_result.html",
        job=job,
        analysis=analysis,
        options=options,
        summary=stored.summary,
        methods_summary=MethodsSummary.from_summary(stored.summary),
        thresholds=_select_thresholds(options) if analysis.makes_calls else [],
        tables=tables,
        downloads=list_downloads(job, stored),
        can_be_pilot=analysis.can_be_pilot and "method" not in invocation.options,
        snippets=invocation.format_snippets() | {"REST": curl_command},
    )


def _build_rerun_fields(job: Job) -> dict[str, FormField]:
    """Return the editable options of `job`: not a simulation's study or pilot, or other studies' options."""
    model = ANALYSES[job.kind].options
    fields = build_form_fields(model, {file.field: file.name for file in job.inputs} | job.options)
    return {
        name: field
        for name, field in fields.items()
        if name not in ("study", "pilot_fit")
        and (not field.studies or fields["study"].value in field.studies)
    }


def _select_thresholds(options: dict[str, FormField]) -> list[FormField]:
    """Return the options that determine the calls of the job's method."""
    thresholds = [
        options[name] for name in ("fdr", "threshold", "min_effect", "min_reads") if name in options
    ]
    return [field for field in thresholds if not field.methods or options["method"].value in field.methods]


@router.get("/jobs/{job_id}/table")
def render_table_page(
    request: Request, job: OwnedJob, stored: JobResult, page: RequestedPage
) -> HTMLResponse:
    """Render one page of a result table."""
    title = get_table_titles(job.kind, stored.table_names).get(page.query.table, page.query.table)
    analysis = ANALYSES[job.kind]
    has_details = analysis.has_row_details and page.query.table is None
    return render_page(
        request,
        "partials/table_page.html",
        page=page,
        title=title,
        analysis=analysis,
        has_details=has_details,
    )


@router.get("/jobs/{job_id}/variants/{row}")
def render_row_detail(request: Request, job: OwnedJob, detail: RowDetail) -> HTMLResponse:
    """Render the drawer that shows one row of the main table."""
    figures = [figure.as_json() for figure in ANALYSES[job.kind].build_row_figures(detail)]
    estimates = format_estimates(detail["row"], ANALYSES[job.kind].columns)
    return render_page(
        request,
        "partials/row_detail.html",
        detail=detail,
        estimates=estimates,
        figures=figures,
        format_cell=format_cell,
    )


@router.get("/jobs/{job_id}/power")
def render_simulated_power(request: Request, job: OwnedJob, stored: JobResult) -> HTMLResponse:
    """Render the table that the calculator shows after a check by simulation."""
    if not isinstance(ANALYSES[job.kind], RocAnalysis):
        raise HTTPException(404, f"The job's kind is {job.kind!r}; expected {RocAnalysis.name!r}.")
    rows = stored.scan().collect().to_dicts()
    return render_page(request, "partials/simulated.html", job=job, rows=rows, methods=ALL_METHODS)
