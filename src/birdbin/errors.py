"""Exceptions whose messages are shown to users."""

from collections.abc import Iterable, Mapping
from typing import Any, Self


class BirdbinError(ValueError):
    """Base class of the errors that an interface reports without a traceback."""


class InvalidInputError(BirdbinError):
    """An input or option cannot be analysed. The message names the cause and the correction."""


class ConfigurationError(BirdbinError):
    """A setting, the data directory or an external service is unusable."""


class FieldError(InvalidInputError):
    """Invalid options, attributed to form fields.

    Parameters
    ----------
    *field_messages
        Pairs of a field name and a message. The name is None for an error of the whole form.
    """

    def __init__(self, *field_messages: tuple[str | None, str]) -> None:
        super().__init__("; ".join(f"{name}: {text}" if name else text for name, text in field_messages))
        self.field_messages = field_messages

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.field_messages

    @classmethod
    def from_validation_errors(cls, errors: Iterable[Mapping[str, Any]], depth: int = 0) -> Self:
        """Convert pydantic `errors`, in whose locations the field name has index `depth`."""
        return cls(*((_get_field_name(error["loc"][depth:]), _format_message(error)) for error in errors))


def _get_field_name(location: tuple[str | int, ...]) -> str | None:
    return str(location[0]) if location else None


def _format_message(error: Mapping[str, Any]) -> str:
    if error["type"] == "extra_forbidden":
        return "Unknown field."
    return str(error["msg"]).removeprefix("Value error, ")
