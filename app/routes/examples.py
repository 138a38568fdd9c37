"""The example of each analysis, which runs on simulated counts."""

from functools import cache
from io import BytesIO
from typing import Any, Literal, TypedDict

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from birdbin.analyses.definition import Example
from birdbin.analyses.registry import ANALYSES
from birdbin.analyses.simulate.definition import SimulateAnalysis
from birdbin.app.dependencies import Lab, Store
from birdbin.app.routes.submit import IdempotencyKey
from birdbin.jobs.submission import Submission, Upload


class JobReference(TypedDict):
    """The ID of a submitted job."""

    id: str


def collect_examples() -> dict[str, Example]:
    """Return the registered examples by the name of their analysis."""
    return {name: example for name, analysis in ANALYSES.items() if (example := analysis.get_example())}


@cache
def _simulate_counts(name: str) -> bytes:
    result = SimulateAnalysis().run([], collect_examples()[name].run.simulation or {})
    return result.table.write_csv(separator="\t").encode()


def build_router() -> APIRouter:
    """Return the routes of the examples registered so far."""
    router, examples = APIRouter(tags=["Results"]), collect_examples()
    names_with_input = tuple(name for name, example in examples.items() if example.run.simulation is not None)
    example_name: Any = Literal[tuple(examples)]
    input_example_name: Any = Literal[names_with_input]

    @router.post("/examples/{name}", operation_id="run_example", status_code=202, summary="Run an example")
    def run_example(name: example_name, store: Store, lab: Lab, key: IdempotencyKey) -> JobReference:
        """Submit a job on simulated counts, and return its `id`."""
        example, uploads = examples[name], []
        if name in names_with_input:
            uploads.append(Upload("counts", "simulated.tsv", BytesIO(_simulate_counts(name))))
        submission = Submission(name, example.run.options, uploads, f"Example: {example.title}", key)
        return {"id": store.submit(lab, submission).id}

    @router.get(
        "/examples/{name}.tsv",
        operation_id="example_counts",
        response_class=PlainTextResponse,
        summary="Download an example's counts",
    )
    def download_counts(name: input_example_name) -> PlainTextResponse:
        """Return the simulated counts that the example analyses."""
        headers = {"Content-Disposition": f'attachment; filename="simulated-{name}.tsv"'}
        return PlainTextResponse(_simulate_counts(name), headers=headers)

    return router
