"""The OpenAPI document, and Swagger UI served from its package."""

from collections.abc import Mapping
from typing import Any, override

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from birdbin.app.problems import PROBLEM_MEDIA_TYPE, Problem
from birdbin.options.base import Options

type OpenApiObject = dict[str, Any]

_FILE_SCHEMA = {"type": "string", "format": "binary"}


class DocumentedApp(FastAPI):
    """An app that documents each operation's problem responses in place of FastAPI's own errors."""

    @override
    def openapi(self) -> OpenApiObject:
        document = super().openapi()
        schemas = document["components"]["schemas"]
        if "Problem" not in schemas:
            problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
            schemas |= problem.pop("$defs") | {"Problem": problem}
            del schemas["HTTPValidationError"], schemas["ValidationError"]
            for path, operations in document["paths"].items():
                for operation in operations.values():
                    operation["responses"] |= _describe_errors(path, operation)
        return document


def _describe_errors(path: str, operation: OpenApiObject) -> OpenApiObject:
    has_body, needs_key = "requestBody" in operation, "security" in operation
    can_name_job = "{" in path or has_body  # a body can name a job as its pilot
    starts_job = "202" in operation["responses"]
    errors = (
        (403, True, "The request is cross-origin, or names an unknown host."),
        (401, needs_key, "A valid key is required."),
        (503, needs_key, "The database is unavailable. Retry."),
        (422, has_body or "parameters" in operation, "The input is invalid. `detail` gives the cause."),
        (400, has_body, "The body is malformed."),
        (413, has_body, "The body is too large."),
        (415, has_body, "The body's media type is not supported."),
        (404, can_name_job, "Your lab has no such job, or the job has no such table."),
        (409, can_name_job, "The job's state does not allow this operation."),
        (429, starts_job, "Your lab has too many unfinished jobs."),
        (507, starts_job, "The server's disk is full."),
    )
    content = {PROBLEM_MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        str(status): {"description": text, "content": content} for status, applies, text in errors if applies
    }


def describe_request_body(
    model: type[Options],
    example: Mapping[str, Any],
    file_counts: range = range(1),
    **extra_fields: OpenApiObject,
) -> OpenApiObject:
    """Return the ``openapi_extra`` of a route that takes count files, `extra_fields` and `model`'s options.

    A JSON body is also documented if `file_counts` allows no file.
    """
    schema, max_files = model.model_json_schema(), file_counts[-1]
    fields = extra_fields | _resolve_references(schema["properties"], schema.get("$defs", {}))
    counts: OpenApiObject = {"description": "The table of counts.", **_FILE_SCHEMA}
    if max_files > 1:
        counts = {
            "description": "Tables of counts.",
            "type": "array",
            "items": _FILE_SCHEMA,
            "maxItems": max_files,
        }

    def describe_content(properties: OpenApiObject) -> OpenApiObject:
        required = ["counts"] if file_counts.start else []
        body = {
            "type": "object",
            "required": required,
            "additionalProperties": False,
            "properties": properties,
        }
        return {"schema": body, "example": dict(example)}

    content = {}
    if not file_counts.start:
        json_fields = {name: field for name, field in fields.items() if name not in model.list_file_options()}
        content["application/json"] = describe_content(json_fields)
    form_fields = {name: _add_empty_default(field) for name, field in fields.items()}
    content["multipart/form-data"] = describe_content(({"counts": counts} if max_files else {}) | form_fields)
    return {"requestBody": {"required": bool(file_counts.start), "content": content}}


def _add_empty_default(field: OpenApiObject) -> OpenApiObject:
    """Give a text field without a default an empty one, or Swagger UI sends the word "string"."""
    return field | {"default": ""} if field.get("default") is None and "format" not in field else field


def _resolve_references(schema: Any, definitions: OpenApiObject) -> Any:
    if isinstance(schema, list):
        return [_resolve_references(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    return {key: _resolve_references(value, definitions) for key, value in schema.items() if key != "$ref"}


def add_swagger_ui(app: FastAPI) -> None:
    """Serve Swagger UI at ``/docs``, with no asset from a CDN."""

    @app.get("/docs", include_in_schema=False)
    def render_swagger_ui() -> HTMLResponse:
        return get_swagger_ui_html(
            openapi_url="/openapi.json",
            title="birdbin: REST reference",
            swagger_js_url="/docs/swagger-ui-bundle.js",
            swagger_css_url="/docs/swagger-ui.css",
            swagger_favicon_url="/docs/favicon-32x32.png",
            swagger_ui_parameters={"validatorUrl": None},
        )

    app.mount("/docs", StaticFiles(packages=[("fastapi_swagger", "resources")]))
