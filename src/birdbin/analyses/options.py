"""The choice of a statistical method, as an option."""

from typing import Self, get_args

from pydantic import model_validator

from birdbin.models.registry import ALL_METHODS, METHOD_OPTIONS
from birdbin.options.base import Options


class MethodChoice(Options):
    """Options with a ``method`` field. An option that the chosen method would ignore is invalid."""

    @classmethod
    def list_methods_accepting(cls, option: str) -> list[str]:
        """Return the choices of ``method`` that accept `option`."""
        choices = get_args(cls.model_fields["method"].annotation)
        return [name for name in choices if option in ALL_METHODS[name].accepted_options]

    @model_validator(mode="after")
    def _check_method_options(self) -> Self:
        values, fields = dict(self), type(self).model_fields
        for name in METHOD_OPTIONS:
            methods = self.list_methods_accepting(name)
            # A flag that is turned off asks for nothing, and stored options hold earlier defaults.
            is_set = name in values and values[name] is not False and values[name] != fields[name].default
            if is_set and values["method"] not in methods:
                raise ValueError(
                    f"{name} has no meaning for the method {values['method']}. "
                    f"Leave it out, or choose a method that uses it: {', '.join(methods)}."
                )
        return self
