"""The ``birdbin`` command group."""

from typing import Annotated, Any, override

import typer
from typer.core import TyperGroup

from birdbin.analyses.registry import ANALYSES
from birdbin.cli import keys, service, setup
from birdbin.cli.analyses import define_analysis_command
from birdbin.cli.counting import COUNT_COMMAND
from birdbin.cli.deferred import DeferredCommand
from birdbin.cli.queries import QUERY_COMMANDS
from birdbin.version import __version__


def list_deferred_commands() -> dict[str, DeferredCommand]:
    """Return the command of each registered analysis and each query, by name."""
    commands = [*map(define_analysis_command, ANALYSES.values()), COUNT_COMMAND, *QUERY_COMMANDS]
    return {command.name: command for command in commands}


def create_program() -> typer.Typer:
    """Return the command line, with one command for each analysis registered so far."""
    deferred_commands = list_deferred_commands()

    class DeferredGroup(TyperGroup):
        @override
        def resolve_command(self, ctx: Any, args: list[str]) -> Any:
            name, command, remaining_args = super().resolve_command(ctx, args)
            if name in deferred_commands:
                command = deferred_commands[name].build()
            return name, command, remaining_args

    program = typer.Typer(
        name="birdbin",
        help="Plan and analyse allelic read count experiments.",
        callback=_define_global_options,
        cls=DeferredGroup,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={
            "max_content_width": 110,
            "help_option_names": ["-h", "--help"],
            "token_normalize_func": lambda token: token.replace("_", "-"),
        },
    )
    for name, command in deferred_commands.items():
        program.command(name, help=command.help)(lambda: None)  # a stub, for the command listing
    program.add_typer(service.commands)
    program.add_typer(keys.commands, name="keys")
    program.add_typer(setup.commands)
    return program


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"birdbin {__version__}")
        raise typer.Exit


def _define_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass
