"""Job submission: a route for each registered analysis, and reruns of stored jobs."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request, Response

from birdbin.analyses.definition import Analysis
from birdbin.analyses.registry import ANALYSES
from birdbin.app.dependencies import API_PREFIX, Lab, OwnedJob, Store
from birdbin.app.forms import ParsedFields, RequestFields
from birdbin.app.openapi import OpenApiObject, describe_request_body
from birdbin.app.routes.jobs import JobDetail, describe_job
from birdbin.errors import FieldError
from birdbin.jobs.submission import MAX_NAME_LENGTH, Submission, Upload

router = APIRouter(tags=["Start a job"])

_NAME_SCHEMA = {"type": "string", "maxLength": MAX_NAME_LENGTH, "description": "Your name for the job."}
_LOCATION = {"description": "The URL at which to poll the job.", "schema": {"type": "string"}}
_ACCEPTED_RESPONSE: dict[int | str, OpenApiObject] = {
    202: {"description": "The job is stored and queued.", "headers": {"Location": _LOCATION}}
}
_RERUN_BODY = {"schema": {"type": "object", "properties": {"name": _NAME_SCHEMA}}, "example": {"fdr": 0.1}}
_IDEMPOTENCY_HEADER = Header(
    alias="Idempotency-Key",
    pattern=r"^[ -~]{0,200}$",
    description="Any text that is unique to this job. Repeating the request then returns the same job.",
)


def _check_capacity(
    request: Request,
    store: Store,
    lab: Lab,
    idempotency_key: Annotated[str | None, _IDEMPOTENCY_HEADER] = None,
) -> str | None:
    """Return the idempotency key. This runs before the body is read, so a rejection waits for no upload."""
    store.check_capacity(lab, idempotency_key, int(request.headers.get("content-length", 0)))
    return idempotency_key or None


IdempotencyKey = Annotated[str | None, Depends(_check_capacity)]


def build_analysis_router() -> APIRouter:
    """Return a router with a submission route for each analysis registered so far."""
    analysis_router = APIRouter(tags=router.tags)
    for analysis in ANALYSES.values():
        _add_submission_route(analysis_router, analysis)
    return analysis_router


def _add_submission_route(analysis_router: APIRouter, analysis: Analysis[Any, Any]) -> None:
    @analysis_router.post(
        f"/jobs/{analysis.name}",
        operation_id=analysis.name,
        summary=analysis.description.removesuffix("."),
        status_code=202,
        responses=_ACCEPTED_RESPONSE,
        openapi_extra=describe_request_body(
            analysis.options, analysis.request_example, analysis.file_counts, name=_NAME_SCHEMA
        ),
    )
    def submit_job(
        store: Store, lab: Lab, key: IdempotencyKey, fields: ParsedFields, response: Response
    ) -> JobDetail:
        """Submit a job. Each option is a field, and one that is empty or absent takes its default."""
        return _enqueue(store, lab, _build_submission(analysis, fields, key), response)


@router.post(
    "/jobs/{job_id}/rerun",
    operation_id="rerun",
    summary="Run a job again, with changes",
    status_code=202,
    responses=_ACCEPTED_RESPONSE,
    openapi_extra={
        "requestBody": {"content": dict.fromkeys(("application/json", "multipart/form-data"), _RERUN_BODY)}
    },
)
def rerun_job(
    job: OwnedJob, store: Store, lab: Lab, key: IdempotencyKey, fields: ParsedFields, response: Response
) -> JobDetail:
    """Resubmit the stored files and options. A field replaces the stored one; an empty field drops it."""
    values = {"name": job.name} | job.options | fields.values
    submission = _build_submission(ANALYSES[job.kind], replace(fields, values=values), key)
    replaced_fields = {upload.field for upload in submission.uploads} | (fields.values.keys() - {"counts"})
    with ExitStack() as stack:
        stored_uploads = [
            Upload(field, path.name, stack.enter_context(path.open("rb")))
            for field, path in store.list_input_paths(job)
            if field not in replaced_fields
        ]
        return _enqueue(
            store, lab, replace(submission, uploads=[*stored_uploads, *submission.uploads]), response
        )


def _build_submission(
    analysis: Analysis[Any, Any], fields: RequestFields, idempotency_key: str | None
) -> Submission:
    options = fields.non_empty_values
    if "counts" in options:
        raise FieldError(("counts", "Upload the file itself, not its name. With curl: -F counts=@FILE."))
    name = options.pop("name", None)
    uploads = _resolve_file_roles(fields.uploads, analysis.file_roles)
    return Submission(analysis.name, options, uploads, name, idempotency_key)


def _resolve_file_roles(uploads: list[Upload], roles: tuple[str, ...]) -> list[Upload]:
    """Move the uploads in the fields `roles` to ``counts``, in that order. Only the last may repeat."""
    role_uploads = [upload for role in roles for upload in uploads if upload.field == role]
    if not role_uploads:
        return uploads
    others = [upload for upload in uploads if upload.field not in roles]
    leading_fields = tuple(upload.field for upload in role_uploads[: len(roles)])
    if leading_fields != roles or any(upload.field == "counts" for upload in others):
        expected = ", ".join([*(f"one file as {role}" for role in roles[:-1]), f"one or more as {roles[-1]}"])
        raise FieldError((roles[0], f"Upload {expected}; or upload all of them as counts."))
    return [*(replace(upload, field="counts") for upload in role_uploads), *others]


def _enqueue(store: Store, lab: str, submission: Submission, response: Response) -> JobDetail:
    job = store.submit(lab, submission)
    response.headers["Location"] = f"{API_PREFIX}/jobs/{job.id}"
    return describe_job(job, store)
