"""Generate the references and the summary schema from the code: ``python -m docs.generate``."""

import json
import sys
from collections.abc import Iterator
from inspect import Parameter, cleandoc, isclass, signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import typer
from pydantic import TypeAdapter

import birdbin
from birdbin.analyses.registry import ANALYSES
from birdbin.app.factory import create_app
from birdbin.cli.program import create_program, list_deferred_commands
from birdbin.jobs.settings import Settings
from birdbin.jobs.store import JobStore
from birdbin.results.result import Result

NOTICE = "<!-- Written by `python -m docs.generate`. Change the code, not this page. -->"


def _format_table(*rows: list[str]) -> str:
    header, *body = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body])


def _iter_commands(commands: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, command in commands.items():
        if hasattr(command, "commands"):
            yield from _iter_commands(command.commands, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def _generate_cli_blocks() -> Iterator[str]:
    yield "# Command line"
    yield (
        "An option has the same name in Python and REST, with `_` for `-`. A list is typed with commas, or "
        "by repeating its option. Progress and the summary go to standard error. Invalid input gives a "
        "non-zero exit status and no output file. `BIRDBIN_THREADS` limits the cores that a command uses."
    )
    commands = typer.main.get_command(create_program()).commands
    commands |= {name: command.build() for name, command in list_deferred_commands().items()}
    first_command_by_option: dict[tuple[str, str], str] = {}
    for name, command in _iter_commands(commands, "birdbin"):
        arguments = [
            item.metavar or item.name.upper() for item in command.params if item.param_type_name == "argument"
        ]
        yield f"## {name}"
        yield f"`{' '.join([name, *arguments])}`: {command.help}"
        new_rows, repeated_flags = [], {}
        for option in (item for item in command.params if item.param_type_name == "option"):
            flags = ", ".join(f"`{flag}`" for flag in option.opts)
            default = f" Default: {option.show_default}." if isinstance(option.show_default, str) else ""
            if (first_command := first_command_by_option.setdefault((flags, option.help), name)) == name:
                new_rows.append([flags, option.help + default])
            else:
                repeated_flags.setdefault(first_command, []).append(flags)
        if new_rows:
            yield _format_table(["Option", "Meaning"], *new_rows)
        for first_command, flag_list in repeated_flags.items():
            yield f"As in [{first_command}](#{first_command.replace(' ', '-')}): {', '.join(flag_list)}."


def _generate_rest_blocks() -> Iterator[str]:
    with TemporaryDirectory() as directory:
        document = create_app(JobStore.open(Settings(data_dir=Path(directory)))).openapi()
    yield "# REST"
    yield document["info"]["description"].strip()
    yield (
        "A running service documents every field and response, with examples, at `/docs` and "
        "`/openapi.json`. The fields of a job are the options of its [command](cli.md), with `_` for `-`."
    )
    rows = []
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            names = [f"`{item['name']}`" for item in operation.get("parameters", []) if item["in"] != "path"]
            description = " ".join(f"**{operation['summary']}** {operation.get('description', '')}".split())
            rows.append([f"`{method.upper()} {path}`", description, ", ".join(names)])
    yield _format_table(["Route", "Description", "Query and headers"], *rows)


def _format_call(name: str) -> str:
    """Return a function's signature, with the keywords of its option model as ``**options``."""
    parameters = signature(getattr(birdbin, name)).parameters.values()
    has_option_model = "Other Parameters" in getattr(birdbin, name).__doc__
    explicit = [
        str(item.replace(annotation=Parameter.empty))
        for item in parameters
        if not (has_option_model and item.kind == Parameter.KEYWORD_ONLY)
    ]
    return f"birdbin.{name}({', '.join(explicit + ['**options'] * has_option_model)})"


def _get_first_paragraph(documented: object) -> str:
    return " ".join(cleandoc(documented.__doc__ or "").split("\n\n")[0].split()).replace("``", "`")


def _generate_python_blocks() -> Iterator[str]:
    yield "# Python"
    yield (
        "Counts are paths, or polars or pandas frames. Options are the keywords of the "
        "[command](cli.md) of the same name, with `_` for `-`; `help(birdbin.effects)` lists them."
    )
    rows = [
        [f"`birdbin.{name}`" if isclass(member) else f"`{_format_call(name)}`", _get_first_paragraph(member)]
        for name in sorted(birdbin.__all__, key=str.swapcase)
        if callable(member := getattr(birdbin, name))
    ]
    yield _format_table(["Name", "Purpose"], *rows)
    yield "## Result"
    yield _format_table(
        ["Attribute", "Holds"],
        ["`table`", "The main table, as a polars frame. `to_pandas()` converts it."],
        ["`tables`", _get_first_paragraph(Result.tables)],
        [
            "`summary`",
            "A dictionary, whose [JSON Schema](summary.schema.json) has an entry for each analysis.",
        ],
    )


def build_summary_schema() -> dict[str, Any]:
    """Return the JSON Schema of a summary, whose ``job`` selects the definition of its analysis."""
    adapters = []
    for name, analysis in ANALYSES.items():
        # The second type argument of its base class, which names a lazy import of its module.
        reference = get_args(type(analysis).__orig_bases__[0])[1]
        summary_type = getattr(sys.modules[type(analysis).__module__], reference.__forward_arg__)
        adapters.append((name, "serialization", TypeAdapter(summary_type)))
    references, definitions = TypeAdapter.json_schemas(adapters, title="The summary of a birdbin result")
    conditions = [
        {"if": {"properties": {"job": {"const": name}}}, "then": reference}
        for (name, _), reference in references.items()
    ]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "allOf": conditions, **definitions}


def render_pages() -> dict[Path, str]:
    """Return the text of each generated file, by path."""
    pages = {"cli": _generate_cli_blocks, "rest": _generate_rest_blocks, "python": _generate_python_blocks}
    directory = Path(__file__).parent
    files = {
        directory / f"{name}.md": "\n\n".join([NOTICE, *blocks()]) + "\n" for name, blocks in pages.items()
    }
    return files | {directory / "summary.schema.json": json.dumps(build_summary_schema(), indent=1) + "\n"}


if __name__ == "__main__":
    for path, text in render_pages().items():
        path.write_text(text)
