"""Parsing of options and uploads from a form or a JSON request body."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from uuid import uuid4

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic_core import from_json
from starlette.datastructures import FormData, UploadFile

from birdbin.app.dependencies import OptionalLab, require_lab
from birdbin.jobs.files import remove_path
from birdbin.jobs.settings import MEGABYTE
from birdbin.jobs.store import JobStore
from birdbin.jobs.submission import Upload
from birdbin.results.summary import SerializedOptions


@dataclass(frozen=True)
class RequestFields:
    """The unvalidated fields of a request. `values` holds None for a field that was sent empty."""

    values: SerializedOptions
    uploads: list[Upload]

    @property
    def non_empty_values(self) -> SerializedOptions:
        """A copy of `values` without the empty fields."""
        return {name: value for name, value in self.values.items() if value is not None}


async def _read_fields(request: Request, lab: OptionalLab) -> AsyncIterator[RequestFields]:
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > MEGABYTE:
        await require_lab(request, lab)  # public routes accept no large body from an anonymous caller
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type in ("multipart/form-data", "application/x-www-form-urlencoded"):
        async with request.form() as form:
            yield _parse_form(form)
    elif not (body := await request.body()):
        yield RequestFields({}, [])
    elif media_type == "application/json":
        yield _parse_json(body)
    else:
        expected = "multipart/form-data or, if there is no file, application/json"
        raise HTTPException(415, f"Content-Type is {media_type!r}; expected {expected}.")


ParsedFields = Annotated[RequestFields, Depends(_read_fields, scope="function")]


def _parse_form(form: FormData) -> RequestFields:
    texts: dict[str, list[str]] = {}
    uploads = []
    for name, value in form.multi_items():
        if not isinstance(value, UploadFile):
            texts.setdefault(name, []).extend(filter(None, [value.strip()]))
        elif value.filename or value.size:  # a browser also sends the file inputs that were left empty
            uploads.append(Upload(name, value.filename or "", value.file))
    values = {name: text[0] if len(text) == 1 else text or None for name, text in texts.items()}
    return RequestFields(values, uploads)


def _parse_json(body: bytes) -> RequestFields:
    try:
        values = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}.") from None
    if not isinstance(values, dict):
        raise HTTPException(422, "The body must be a JSON object of options.")
    return RequestFields({name: None if value == "" else value for name, value in values.items()}, [])


@asynccontextmanager
async def save_temporarily(uploads: list[Upload], store: JobStore) -> AsyncIterator[list[tuple[str, Path]]]:
    """Save `uploads` in the staging directory, yield each one's field name and path, and delete them."""
    directory = store.directory.staging / uuid4().hex
    files = [(upload.field, directory / str(index) / upload.name) for index, upload in enumerate(uploads)]
    try:
        for upload, (_, path) in zip(uploads, files, strict=True):
            await run_in_threadpool(upload.save, path)
        yield files
    finally:
        await run_in_threadpool(remove_path, directory)
