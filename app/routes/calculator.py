"""The design calculator. It runs in the web process, so that busy workers do not delay it."""

from functools import partial
from typing import Annotated, Any, TypedDict

from fastapi import APIRouter, Depends
from fastapi.concurrency import run_in_threadpool
from pydantic import TypeAdapter

from birdbin.analyses.calculator.answers import Overview, PowerAnswer, SolveAnswer
from birdbin.analyses.calculator.options import PowerOptions, SolveOptions
from birdbin.analyses.calculator.pipeline import build_overview, calculate_design, calculate_power
from birdbin.analyses.pilot import resolve_pilot
from birdbin.app.dependencies import OptionalLab, OwnedJob, get_job_result, require_lab
from birdbin.app.forms import ParsedFields, RequestFields, save_temporarily
from birdbin.app.openapi import OpenApiObject, describe_request_body
from birdbin.app.sandbox import calls
from birdbin.app.sandbox.requests import Sandbox
from birdbin.errors import BirdbinError, FieldError
from birdbin.jobs.records import Job
from birdbin.jobs.submission import parse_options
from birdbin.options.pilots import Pilot
from birdbin.planning.presets import PRESETS

router = APIRouter(tags=["Plan an experiment"])

_PILOT_ADAPTER: TypeAdapter[Pilot] = TypeAdapter(Pilot)
_EXAMPLE = {"theta": 1.5, "maf": 0.1, "dna_reads": 2000, "rna_reads": 2000, "rna_replicates": 10}


class PresetSummary(TypedDict):
    """A preset's title, and the source of its parameters."""

    title: str
    source: str


def _build_options_dependency[T: PowerOptions | SolveOptions](model: type[T]) -> Any:
    """Return a dependency that parses `model`, and fits any pilot (an upload, or a job's ID)."""

    async def parse_request(fields: ParsedFields, sandbox: Sandbox, lab: OptionalLab) -> T:
        if fields.uploads or "pilot" in fields.non_empty_values:
            # A public calculator neither reads jobs nor analyses uploads.
            owner = await require_lab(sandbox.request, lab)
            return await _parse_with_pilot(model, fields, sandbox, owner)
        return parse_options(model, fields.non_empty_values, [])

    return Depends(parse_request)


async def _parse_with_pilot[T: PowerOptions | SolveOptions](
    model: type[T], fields: RequestFields, sandbox: Sandbox, lab: str
) -> T:
    values = fields.non_empty_values
    job_id = values.pop("pilot", None)
    if job_id is not None and (fields.uploads or "pilot_fit" in values):
        raise FieldError(("pilot", "Give only one of a job's ID, an upload and pilot_fit."))
    async with save_temporarily(fields.uploads, sandbox.store) as files:
        options = parse_options(model, values, files)
        job = await run_in_threadpool(sandbox.store.get, lab, str(job_id)) if job_id is not None else None
        if job_id is not None and job is None:
            raise FieldError(("pilot", "No job has this ID. Give a finished job's ID, or upload the file."))
        try:
            fit_upload, inputs = partial(resolve_pilot, options), [path for _, path in files]
            pilot = await (_load_pilot(job, sandbox) if job else sandbox.run(fit_upload, inputs))
        except BirdbinError as error:
            raise FieldError(("pilot", str(error))) from None
    return parse_options(model, values | {"pilot_fit": pilot}, [])


async def _load_pilot(job: Job, sandbox: Sandbox) -> Pilot:
    path = await sandbox.export(job, partial(calls.write_pilot, get_job_result(job, sandbox.store)))
    return _PILOT_ADAPTER.validate_json(path.read_bytes())


def _describe_body(model: type[PowerOptions | SolveOptions]) -> OpenApiObject:
    body = describe_request_body(model, _EXAMPLE)
    job_id = {"type": "string", "description": "The ID of a finished effects or imbalance job, as the pilot."}
    body["requestBody"]["content"]["application/json"]["schema"]["properties"]["pilot"] = job_id
    return body


PowerRequest = Annotated[PowerOptions, _build_options_dependency(PowerOptions)]
SolveRequest = Annotated[SolveOptions, _build_options_dependency(SolveOptions)]
_POWER_BODY, _SOLVE_BODY = _describe_body(PowerOptions), _describe_body(SolveOptions)


@router.post("/power", operation_id="power", summary="The power of a design", openapi_extra=_POWER_BODY)
def compute_power(options: PowerRequest) -> PowerAnswer:
    """Return the default method's expected sensitivity, its expected calls, and the cost."""
    return calculate_power(options)


@router.post(
    "/solve", operation_id="solve", summary="The design that reaches a power", openapi_extra=_SOLVE_BODY
)
def solve_design(options: SolveRequest) -> SolveAnswer:
    """Solve for the design. For an unattainable target, `reachable` is false and `ceiling` is the limit."""
    return calculate_design(options)


@router.post(
    "/overview",
    operation_id="overview",
    summary="An answer with its curves, map and table",
    openapi_extra=_SOLVE_BODY,
)
def compute_overview(options: SolveRequest) -> Overview:
    """Return the numbers that the design page shows."""
    return build_overview(options)


@router.get("/presets", operation_id="presets", summary="The presets and their sources")
def list_presets() -> dict[str, PresetSummary]:
    """Return each preset by name."""
    return {name: {"title": preset.title, "source": preset.source} for name, preset in PRESETS.items()}


@router.get("/jobs/{job_id}/pilot", operation_id="pilot", summary="A finished job, as a pilot")
async def get_pilot(job: OwnedJob, sandbox: Sandbox) -> Pilot:
    """Return the value of `pilot_fit` for the calculator, or for a simulate or roc job."""
    return await _load_pilot(job, sandbox)


def warm_up_calculator() -> None:
    """Compute one answer, so that the first request is as fast as later ones."""
    build_overview(SolveOptions()).model_dump_json()
