"""The public representation of a job."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

# Not a `type` statement, which would add a component to the OpenAPI document.
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED_STATES = ("queued", "running")


class Input(BaseModel):
    """An uploaded file."""

    field: str = Field(description="`counts`, or the option that the file belongs to.", examples=["counts"])
    name: str = Field(description="The file name.", examples=["counts.tsv"])
    bytes: int = Field(description="The file size in bytes.", examples=[413423])


class Job(BaseModel):
    """A submitted job and its state."""

    id: str = Field(description="The job's identifier in every route.", examples=["5f0c2d1e9a7b4c38"])
    kind: str = Field(description="The analysis that the job runs.", examples=["effects"])
    name: str = Field(description="The display name.", examples=["HepG2, second library"])
    state: State = Field(description="The last three states are final.")
    stage: str = Field(description="The current stage, for display.", examples=["Computing"])
    progress: float = Field(description="The completed fraction, from 0 to 1.", examples=[0.4])
    error: str | None = Field(description="The error message, if the job failed.")
    headline: str | None = Field(description="The result in one sentence, if the job succeeded.")
    options: dict[str, Any] = Field(description="The submitted options.", examples=[{"fdr": 0.1}])
    inputs: list[Input] = Field(description="The uploaded files.")
    created_at: datetime = Field(description="When the job was accepted.")
    started_at: datetime | None = Field(description="When a worker first claimed it.")
    finished_at: datetime | None = Field(description="When it reached a final state.")
    expires_at: datetime | None = Field(None, description="When it will be deleted, if jobs expire.")

    def list_option_labels(self) -> list[str]:
        """Return `options` as they are displayed and searched."""
        return format_options(self.options)


def format_options(options: dict[str, Any]) -> list[str]:
    """Return ``name=value`` for each option, or only the name for an object such as a pilot."""
    return [
        name if isinstance(value, dict) else f"{name}={_format_value(value)}"
        for name, value in options.items()
    ]


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_format_value, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def sanitize_line(text: str) -> str:
    """Replace control characters, which databases and HTTP headers cannot hold, with spaces, and strip."""
    return "".join(character if character.isprintable() else " " for character in text).strip()
