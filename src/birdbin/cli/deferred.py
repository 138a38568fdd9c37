"""Commands whose flags come from an options model. Listing them does not import pydantic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import Parameter, Signature, signature
from typing import Any

import typer

lazy from birdbin.cli.flags import build_flags
lazy from birdbin.options.base import Options

# An alias is evaluated lazily. `dataclass` evaluates its annotations, which would import pydantic.
type ModelLoader = Callable[[], type[Options]]


@dataclass(frozen=True)
class DeferredCommand:
    """A command that is built only when it is invoked.

    Attributes
    ----------
    handler
        Its keyword-only parameters are flags too. It receives the arguments and the flags that were given.
    load_model
        Imports and returns the options model.
    arguments
        The positional arguments.
    """

    name: str
    help: str
    handler: Callable[..., None]
    load_model: ModelLoader
    arguments: Sequence[Parameter] = ()

    def build(self) -> Any:
        """Return the Click command."""

        def invoke_handler(**values: Any) -> None:
            self.handler(**{name: value for name, value in values.items() if value is not None})

        declared = signature(self.handler).parameters.values()
        handler_flags = [parameter for parameter in declared if parameter.kind == Parameter.KEYWORD_ONLY]
        parameters = [*self.arguments, *handler_flags, *build_flags(self.load_model())]
        vars(invoke_handler)["__signature__"] = Signature(parameters)
        invoke_handler.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        program = typer.Typer(add_completion=False, rich_markup_mode=None)
        program.command(self.name, help=self.help)(invoke_handler)
        return typer.main.get_command(program)


def build_counts_argument(file_counts: range) -> list[Parameter]:
    """Return the positional ``counts`` argument for `file_counts`, or nothing if no file is accepted."""
    if file_counts[-1] == 0:
        return []
    is_variadic = file_counts[-1] > 1
    argument = typer.Argument(
        ... if file_counts.start and not is_variadic else None,
        metavar="FILE..." if is_variadic else "FILE",
        help="The counts, or - for standard input. By default, the files that the sample sheet names.",
    )
    annotation = list[str] | None if is_variadic else str
    return [Parameter("counts", Parameter.POSITIONAL_OR_KEYWORD, default=argument, annotation=annotation)]
