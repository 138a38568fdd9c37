"""Route dependencies: the job store, the caller's lab, a job of that lab, and its result."""

from typing import Annotated

from fastapi import Depends, HTTPException, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from birdbin.jobs.keys import DEFAULT_LAB, SESSION_SECONDS, KeyStore
from birdbin.jobs.records import Job
from birdbin.jobs.results import StoredResult
from birdbin.jobs.store import JobStore

API_PREFIX = "/api/v1"
SESSION_COOKIE = "birdbin_session"

_bearer = HTTPBearer(
    scheme_name="key",
    description="A key from `birdbin keys add`. None is needed on loopback.",
    auto_error=False,
)


async def _get_store(request: Request) -> JobStore:
    store: JobStore = request.app.state.store
    return store


Store = Annotated[JobStore, Depends(_get_store)]


async def authenticate(
    request: Request, store: Store, key: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> str | None:
    """Return the lab of the request's key or session, or None if it needs one and has none."""
    keys, lab = KeyStore(store.engine), None
    if key:
        lab = await run_in_threadpool(keys.get_lab_by_key, key.credentials)
    elif session := request.cookies.get(SESSION_COOKIE):
        lab = await run_in_threadpool(keys.get_lab_by_session, session)
    request.state.lab = lab
    return lab or (None if store.settings.needs_key else DEFAULT_LAB)


OptionalLab = Annotated[str | None, Depends(authenticate)]


def describe_ended_session(request: Request, store: JobStore) -> str | None:
    """Return why the session of `request` is no longer valid, or None if it is valid or there is none."""
    keys, token = KeyStore(store.engine), request.cookies.get(SESSION_COOKIE)
    if not token or keys.get_lab_by_session(token):
        return None
    if keys.is_session_revoked(token):
        return "Your session ended because its key was revoked. Ask the server’s administrator for a new key."
    return f"Your session has expired: it lasts {SESSION_SECONDS // 86_400} days. Sign in again."


async def require_lab(request: Request, lab: OptionalLab) -> str:
    """Return the caller's lab, or raise HTTP 401 if the caller is not authenticated."""
    if lab is None:
        reason = await run_in_threadpool(describe_ended_session, request, request.app.state.store)
        message = reason or "Sign in, or send a valid key as `Authorization: Bearer KEY`."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    return lab


Lab = Annotated[str, Depends(require_lab)]


def get_owned_job(job_id: Annotated[str, Path(description="The job's ID.")], store: Store, lab: Lab) -> Job:
    """Return a job of `lab`. Another lab's job gets the same HTTP 404 as one that does not exist."""
    job = store.get(lab, job_id)
    if job is None:
        raise HTTPException(404, store.describe_deletion(lab, job_id) or "No job has this ID.")
    return job


OwnedJob = Annotated[Job, Depends(get_owned_job)]


def get_job_result(job: OwnedJob, store: Store) -> StoredResult:
    """Return the result of `job`, or raise HTTP 409 unless it has succeeded."""
    if job.state != "succeeded":
        message = f"The job has no result: its state is {job.state}. {job.error or ''}"
        raise HTTPException(409, message.strip())
    return store.get_result(job)


JobResult = Annotated[StoredResult, Depends(get_job_result)]
