"""Liveness, readiness and metrics, for the service's operator."""

from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from birdbin.app.dependencies import Store, require_lab
from birdbin.jobs.database import DATABASE_UNAVAILABLE_ERRORS
from birdbin.jobs.monitoring import count_worker_cores
from birdbin.version import __version__

router = APIRouter(tags=["Operation"])


class Health(BaseModel):
    """The liveness of the web process."""

    status: Literal["ok"] = Field("ok", description="The web process responds.")
    version: str = Field(__version__, description="The version of birdbin.")


class Readiness(BaseModel):
    """The state of each component that a job requires."""

    database: bool = Field(description="The database responds.")
    queue: bool = Field(description="The queue responds.")
    disk: bool = Field(description="The data directory has free space.")
    workers: bool = Field(description="A worker is accepting jobs.")


@router.get("/healthz", operation_id="health", summary="Is the web process alive?")
async def get_health() -> Health:
    """Respond without contacting any other component."""
    return Health()


@router.get(
    "/readyz",
    operation_id="readiness",
    summary="Would a job run now?",
    responses={503: {"model": Readiness, "description": "A component that a job requires is unavailable."}},
)
def check_readiness(store: Store, response: Response) -> Readiness:
    """Check the database, the queue, the disk and the workers."""
    core_count = None
    with suppress(*DATABASE_UNAVAILABLE_ERRORS):
        core_count = count_worker_cores(store.engine)
    checks = Readiness(
        database=core_count is not None,
        queue=store.broker.count_messages() is not None,
        disk=store.has_free_space(),
        workers=bool(core_count),
    )
    response.status_code = 200 if all(dict(checks).values()) else 503
    return checks


@router.get(
    "/metrics",
    operation_id="metrics",
    summary="Prometheus metrics",
    dependencies=[Depends(require_lab)],
    response_class=PlainTextResponse,
)
def get_metrics(request: Request) -> Response:
    """Return request, job and worker metrics in the Prometheus text format."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)
