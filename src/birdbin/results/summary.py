"""The keys that every summary has. Each analysis extends `Summary` with its own.

Summaries are typed dictionaries because users index them and dump them as JSON. Their keys are stored.
"""

from typing import Any, NotRequired, TypedDict

from birdbin.results.diagnostics import Diagnostic

type SerializedOptions = dict[str, Any]
"""The JSON form of an `Options` model, which validates it."""


class InputSummary(TypedDict, closed=True):
    """The serialized form of `InputMetadata`."""

    name: str
    sha256: str
    layout: str
    roles: dict[str, str]
    dropped: dict[str, int]
    notes: list[str]
    sheet: str | None
    companions: dict[str, str]
    library_sizes: NotRequired[dict[str, int]]


class Provenance(TypedDict):
    """What is needed to reproduce a result."""

    job: str
    options: SerializedOptions
    seed: int | None
    inputs: list[InputSummary]
    versions: dict[str, str]


class Summary(Provenance):
    """Provenance, the result in one sentence, and the diagnostics with problems first."""

    headline: str
    findings: list[Diagnostic]


def get_column_roles(summary: Summary) -> dict[str, str]:
    """Return the role of each column of every input."""
    return {name: role for source in summary["inputs"] for name, role in source["roles"].items()}
