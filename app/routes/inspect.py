"""A preview of how a file is parsed."""

from functools import partial

from fastapi import APIRouter

from birdbin.app.dependencies import Store
from birdbin.app.forms import ParsedFields, save_temporarily
from birdbin.app.openapi import describe_request_body
from birdbin.app.sandbox.requests import PREVIEW_POOL, Sandbox
from birdbin.errors import FieldError
from birdbin.io.preview import Inspection, inspect_source
from birdbin.jobs.submission import parse_options
from birdbin.options.columns import InspectOptions

FILE_COUNTS = range(1, 1001)
router = APIRouter(tags=["Start a job"])


@router.post(
    "/inspect",
    operation_id="inspect",
    summary="Preview how a file is parsed",
    response_description="Its layout, its columns' roles, its first rows, and what would be dropped.",
    openapi_extra=describe_request_body(InspectOptions, {"job": "effects"}, file_counts=FILE_COUNTS),
)
async def inspect_file(fields: ParsedFields, store: Store, sandbox: Sandbox) -> Inspection:
    """Parse the file without analysing or storing it."""
    async with save_temporarily(fields.uploads, store) as files:
        paths = [path for field, path in files if field == "counts"]
        if len(paths) not in FILE_COUNTS:
            raise FieldError(("counts", f"Upload 1 to {FILE_COUNTS[-1]} count files; got {len(paths)}."))
        options = parse_options(InspectOptions, fields.non_empty_values, files)
        inputs = [path for _, path in files]
        return await sandbox.run(partial(inspect_source, paths, options), inputs, PREVIEW_POOL)
