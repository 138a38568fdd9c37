"""The quantities of a design, with their bounds and units."""

from typing import Annotated, Any

from pydantic import Field
from pydantic.fields import FieldInfo

MAX_READS = 1e9
MAX_REPLICATES = 1000
MAX_FOLD_CHANGE = 1024
MIN_FREQUENCY = 1e-6

Theta = Annotated[float, Field(ge=1 / MAX_FOLD_CHANGE, le=MAX_FOLD_CHANGE)]
Maf = Annotated[float, Field(ge=MIN_FREQUENCY, le=1 - MIN_FREQUENCY)]
Reads = Annotated[float, Field(ge=1, le=MAX_READS)]
ReplicateCount = Annotated[int, Field(ge=1, le=MAX_REPLICATES)]
BarcodeCount = Annotated[int, Field(ge=1, le=10_000)]
BarcodeSd = Annotated[float, Field(ge=0, le=5)]
Concentration = Annotated[float, Field(ge=1, le=1e12)]
Proportion = Annotated[float, Field(ge=0, le=1)]
NullShape = Annotated[float, Field(ge=0.5, le=1e6)]
Strength = Annotated[float, Field(gt=0, lt=0.5)]
Depth = Annotated[float, Field(ge=2, le=MAX_READS)]


def define_option(default: Any, title: str, unit: str, description: str, **constraints: Any) -> Any:
    """Return a pydantic field with the `title` and `unit` that a form shows."""
    return Field(
        default, title=title, description=description, json_schema_extra={"unit": unit}, **constraints
    )


def get_unit(field: FieldInfo) -> str:
    """Return the unit of a `field` from `define_option`."""
    return str(field.json_schema_extra["unit"]) if isinstance(field.json_schema_extra, dict) else ""
