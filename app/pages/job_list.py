"""The job list, with its search and filters."""

from math import ceil
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from birdbin.analyses.registry import ANALYSES
from birdbin.app.dependencies import Lab, Store
from birdbin.app.rendering import render_page
from birdbin.jobs.monitoring import count_worker_cores
from birdbin.jobs.records import UNFINISHED_STATES, State
from birdbin.jobs.search import JobQuery, search_jobs

JOBS_PER_PAGE = 25

router = APIRouter()


@router.get("/jobs")
def render_job_list(
    request: Request,
    store: Store,
    lab: Lab,
    page: Annotated[int, Query(ge=1)] = 1,
    search: str = "",
    kind: str = "",
    state: State | Literal[""] = "",
) -> HTMLResponse:
    """Render one page of the lab's matching jobs. `page` starts at 1, and is clamped to the last."""
    query = JobQuery(search, [kind] if kind else [], state or None)
    job_ids = search_jobs(store.engine, lab, query)
    page_count = max(1, ceil(len(job_ids) / JOBS_PER_PAGE))
    page = min(page, page_count)
    jobs = store.get_jobs(job_ids[(page - 1) * JOBS_PER_PAGE : page * JOBS_PER_PAGE])
    has_unfinished_jobs = any(job.state in UNFINISHED_STATES for job in jobs)
    return render_page(
        request,
        "jobs.html",
        jobs=jobs,
        has_jobs=bool(jobs or store.count_jobs(lab)),
        is_stalled=has_unfinished_jobs and not count_worker_cores(store.engine),
        query=query,
        page=page,
        page_count=page_count,
        analyses=ANALYSES,
        states=get_args(State),
    )
