"""Listing, polling, renaming, cancelling and deleting jobs."""

import asyncio
import time
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from birdbin.app.dependencies import Lab, OwnedJob, Store, get_owned_job
from birdbin.app.routes.downloads import Download, list_downloads
from birdbin.jobs.monitoring import count_worker_cores
from birdbin.jobs.records import UNFINISHED_STATES, Job, State
from birdbin.jobs.search import JobQuery, search_jobs
from birdbin.jobs.submission import MAX_NAME_LENGTH

router = APIRouter(tags=["Jobs"])


class JobDetail(Job):
    """A job, with its summary and downloads once it has succeeded."""

    summary: dict[str, Any] | None = Field(description="Diagnostics, fitted values and provenance.")
    downloads: list[Download] = Field(description="Every table in every format.")
    is_worker_alive: bool | None = Field(
        None, description="Whether any worker is alive; null once it has ended."
    )


class JobList(BaseModel):
    """One page of a lab's jobs."""

    jobs: list[Job] = Field(description="Newest first.")
    total: int = Field(description="The number of matching jobs, on all pages.", examples=[1])


class Renaming(BaseModel):
    """A request to rename a job."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(
        min_length=1, max_length=MAX_NAME_LENGTH, description="The new name.", examples=["HepG2"]
    )


def describe_job(job: Job, store: Store) -> JobDetail:
    """Return `job` with its summary and downloads, which are read from disk if it has succeeded."""
    if job.state != "succeeded":
        is_alive = count_worker_cores(store.engine) > 0 if job.state in UNFINISHED_STATES else None
        return JobDetail(**dict(job), summary=None, downloads=[], is_worker_alive=is_alive)
    stored = store.get_result(job)
    return JobDetail(
        **dict(job), summary=dict(stored.summary), downloads=list_downloads(job, stored), is_worker_alive=None
    )


@router.get("/jobs", operation_id="list_jobs", summary="List your lab's jobs")
def list_jobs(
    store: Store,
    lab: Lab,
    state: Annotated[State | None, Query(description="Only jobs in this state.")] = None,
    kind: Annotated[tuple[str, ...], Query(max_length=100, description="Only jobs of these analyses.")] = (),
    search: Annotated[
        str, Query(description="Words in a job's name, file names or options, or its ID.")
    ] = "",
    limit: Annotated[int, Query(ge=1, le=1000, description="The maximum number of jobs to return.")] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9, description="The number of jobs to skip.")] = 0,
) -> JobList:
    """Return one page of jobs, newest first."""
    job_ids = search_jobs(store.engine, lab, JobQuery(search, kind, state))
    return JobList(jobs=store.get_jobs(job_ids[offset : offset + limit]), total=len(job_ids))


@router.get("/jobs/{job_id}", operation_id="get_job", summary="A job's state, progress and summary")
async def get_job(
    request: Request,
    job: OwnedJob,
    store: Store,
    lab: Lab,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait for the job to end.")] = 0,
) -> JobDetail:
    """Return the job as soon as its state is final, or after `wait` seconds."""
    start_time = time.monotonic()
    while job.state in UNFINISHED_STATES and (elapsed := time.monotonic() - start_time) < wait:
        await asyncio.sleep(min(0.05 + elapsed / 10, 1, wait - elapsed))
        if await request.is_disconnected():
            break
        job = await run_in_threadpool(get_owned_job, job.id, store, lab)
    return await run_in_threadpool(describe_job, job, store)


@router.patch("/jobs/{job_id}", operation_id="rename_job", summary="Rename a job")
def rename_job(job: OwnedJob, renaming: Renaming, store: Store, lab: Lab) -> JobDetail:
    """Change the job's name, and return the job."""
    store.rename(job.id, renaming.name)
    return describe_job(get_owned_job(job.id, store, lab), store)


@router.post("/jobs/{job_id}/cancel", operation_id="cancel_job", summary="Cancel a job")
def cancel_job(job: OwnedJob, store: Store, lab: Lab) -> JobDetail:
    """Stop the job within seconds. Its input files are kept, so that it can be rerun."""
    store.cancel(job.id)
    job = get_owned_job(job.id, store, lab)
    if job.state != "cancelled":
        raise HTTPException(409, f"The job has already {job.state}.")
    return describe_job(job, store)


@router.delete(
    "/jobs/{job_id}", operation_id="delete_job", summary="Delete a job and its files", status_code=204
)
def delete_job(job: OwnedJob, store: Store) -> None:
    """Delete the job, and stop it if it is running."""
    store.delete(job.id)
