"""Errors as RFC 9457 problem documents or, where a browser requested a page, as HTML."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from birdbin.app.rendering import render_error_page
from birdbin.errors import BirdbinError, FieldError
from birdbin.jobs.database import DATABASE_UNAVAILABLE_ERRORS
from birdbin.jobs.files import DISK_FULL_MESSAGE, is_disk_full
from birdbin.jobs.logs import format_redacted_traceback
from birdbin.jobs.store import QueueFullError

PROBLEM_MEDIA_TYPE = "application/problem+json"

logger = logging.getLogger(__name__)


class Fault(BaseModel):
    """A validation error of one field."""

    field: str | None = Field(description="The invalid field, or null for the whole form.", examples=["fdr"])
    message: str = Field(description="Why it is invalid.", examples=["Input should be less than 1"])


class Problem(BaseModel):
    """An error, as in RFC 9457."""

    type: str = Field("about:blank", description="The status identifies the type of problem.")
    title: str = Field(description="The status phrase.", examples=["Unprocessable Entity"])
    status: int = Field(description="The HTTP status.", examples=[422])
    detail: str = Field(description="The cause, for a person.", examples=["fdr: Input should be less than 1"])
    errors: list[Fault] = Field([], description="The validation errors of each field, if any.")


def register_error_handlers(app: FastAPI) -> None:
    """Replace FastAPI's own error responses. The middleware handles all other exceptions."""
    for error_type in (HTTPException, RequestValidationError):
        app.add_exception_handler(error_type, build_error_response)


def build_error_response(request: Request, error: Exception) -> Response:
    """Return the response for `error`. An unexpected one is logged without its message."""
    match error:
        case HTTPException():
            return _build_response(request, error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return build_error_response(request, FieldError.from_validation_errors(error.errors(), depth=1))
        case FieldError():
            return _build_response(request, 422, str(error), field_messages=error.field_messages)
        case QueueFullError():
            return _build_response(request, 429, str(error), {"Retry-After": "10"})
        case BirdbinError():
            return _build_response(request, 422, str(error))
        case ClientDisconnect():
            return _build_response(request, 400, "The client disconnected.")
    if is_disk_full(error):
        logger.error("The disk is full.")
        return _build_response(request, 507, DISK_FULL_MESSAGE)
    if isinstance(error, DATABASE_UNAVAILABLE_ERRORS):
        return _build_response(
            request, 503, "The database is unavailable. Retry shortly.", {"Retry-After": "2"}
        )
    logger.error("A request failed: %s", format_redacted_traceback(error))
    return _build_response(request, 500, "Internal error in birdbin. The server's log has the traceback.")


def _build_response(
    request: Request,
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    field_messages: Sequence[tuple[str | None, str]] = (),
) -> Response:
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if "text/html" in request.headers.get("accept", ""):
        if status == 401:
            return RedirectResponse(
                "/sign-in?" + urlencode({"next": f"{path}?{query}".removesuffix("?")}), 303
            )
        if not path.startswith("/api/"):
            return render_error_page(request, status, detail)
    errors = [Fault(field=name and _sanitize(name), message=_sanitize(text)) for name, text in field_messages]
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=_sanitize(detail), errors=errors)
    body = problem.model_dump(exclude=None if errors else {"errors"})
    return JSONResponse(body, status, headers, PROBLEM_MEDIA_TYPE)


def _sanitize(text: str) -> str:
    """Replace lone surrogates, which a JSON request can contain and UTF-8 cannot encode."""
    return text.encode(errors="replace").decode()
