"""The base class of option models, and the field types that they share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema

from birdbin.errors import FieldError


@dataclass(frozen=True)
class FileMarker:
    """Marks an option that is a file. The service accepts it as an upload, and never as a path."""


def _split_commas(value: object) -> object:
    parts = value if isinstance(value, list | tuple | set) else [value]
    items = [item for part in parts for item in (part.split(",") if isinstance(part, str) else [part])]
    return [item.strip() if isinstance(item, str) else item for item in items if item not in ("", None)]


CommaSeparated = BeforeValidator(_split_commas)
"""Accepts a list as one string: ``a, b`` is ``["a", "b"]``."""

# Not `type` statements: those hide the metadata from `model_fields`, which flags and file checks read.
Names = Annotated[list[str], CommaSeparated]
File = Annotated[Any, FileMarker(), WithJsonSchema({"type": "string", "format": "binary"})]
"""A path or, in Python, a data frame. None when not given."""

Fdr = Annotated[float, Field(gt=0, lt=1, description="The false discovery rate at which calls are made.")]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="Seed of the random numbers.")]


class Options(BaseModel):
    """Immutable options. A field defines the keyword, the flag, the form field and the OpenAPI schema."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, and raise `FieldError` for those that are invalid."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise FieldError.from_validation_errors(error.errors()) from None

    @classmethod
    def list_file_options(cls) -> list[str]:
        """Return the names of the options that are files."""
        return [name for name, field in cls.model_fields.items() if FileMarker() in field.metadata]
