"""The commands that run an analysis and write its result."""

import json
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from birdbin.analyses.definition import Analysis
from birdbin.cli.deferred import DeferredCommand, build_counts_argument
from birdbin.cli.terminal import print_text
from birdbin.errors import InvalidInputError
lazy from birdbin.cli.progress import print_progress
lazy from birdbin.io.inputs import list_sheet_files
lazy from birdbin.io.writers.formats import infer_format, list_formats, open_output, write_result
lazy from birdbin.reporting.report import render_report
lazy from birdbin.results.summary import Summary


def define_analysis_command(analysis: Analysis[Any, Any]) -> DeferredCommand:
    """Return the command of `analysis`, without importing its options or its pipeline."""
    help_text = analysis.description
    if analysis.file_roles:
        help_text += f" The first file is the {analysis.file_roles[0]}."
    handler, arguments = partial(_run_analysis, analysis), build_counts_argument(analysis.file_counts)
    return DeferredCommand(analysis.name, help_text, handler, lambda: analysis.options, arguments)


def _define_flag(*names: str, help: str, metavar: str = "FILE") -> Any:
    return typer.Option(*names, help=help, metavar=metavar)


OutputFlag = Annotated[
    Path | None,
    _define_flag("-o", "--output", help="The main table, in the format of its suffix. - is standard output."),
]
SummaryFlag = Annotated[Path | None, _define_flag(help="The summary, as JSON.")]
QuietFlag = Annotated[
    bool, _define_flag("-q", "--quiet", help="Print no progress, and only problems.", metavar="")
]


def _run_analysis(
    analysis: Analysis[Any, Any],
    counts: str | Iterable[str] = (),
    *,
    output: OutputFlag = None,
    format: Annotated[
        str | None,
        _define_flag(help="The format of the main table. Default: by suffix, or TSV.", metavar="NAME"),
    ] = None,
    table: Annotated[
        list[str] | None, _define_flag(help="An additional table, such as regions.", metavar="NAME=FILE")
    ] = None,
    summary: SummaryFlag = None,
    report: Annotated[Path | None, _define_flag(help="The findings and figures, as one HTML file.")] = None,
    quiet: QuietFlag = False,
    **options: Any,
) -> None:
    # Arguments are validated before the analysis runs, and every output is built before any is written.
    sources = [counts] if isinstance(counts, str) else list(counts)
    output = None if output == Path("-") else output
    table_paths = dict(map(_parse_table_flag, table or []))
    table_formats = {name: infer_format(path) for name, path in table_paths.items()}
    format = format or (infer_format(output) if output else "tsv")
    if format not in (supported_formats := list_formats(analysis.export_formats)):
        raise InvalidInputError(
            f"{analysis.name} cannot write {format}. Its formats are: {', '.join(supported_formats)}."
        )
    if not sources and "sample_sheet" in options:
        sources = list(map(str, list_sheet_files(options["sample_sheet"])))
    option_files = [options[name] for name in analysis.options.list_file_options() if name in options]
    check_output_paths(filter(None, [output, summary, report, *table_paths.values()]), sources + option_files)

    with nullcontext() if quiet else print_progress():
        result = analysis.run(sources, options)
    if missing_tables := table_paths.keys() - result.lazy_tables.keys():
        raise InvalidInputError(
            f"--table names {min(missing_tables)!r}, which this result lacks. "
            f"Its additional tables are: {', '.join(result.lazy_tables) or 'none'}."
        )
    documents = {summary: format_summary(result.summary)} if summary else {}
    documents |= {report: render_report(result)} if report else {}

    write_result(result, output or sys.stdout.buffer, format, export_formats=analysis.export_formats)
    for name, path in table_paths.items():
        write_result(result, path, table_formats[name], name)
    for path, text in documents.items():
        with open_output(path) as file:
            file.write(text.encode())
    print_summary(result.summary, quiet=quiet)


def _parse_table_flag(value: str) -> tuple[str, Path]:
    name, _, path = value.partition("=")
    if not path:
        raise InvalidInputError(f"--table takes NAME=FILE, such as regions=regions.tsv, and got {value!r}.")
    return name, Path(path).expanduser()


def check_output_paths(output_paths: Iterable[Path], input_paths: Iterable[str]) -> None:
    """Reject any of `output_paths` that cannot be written, is repeated, or is one of `input_paths`."""
    used_paths = {Path(name).resolve() for name in input_paths}
    for path in output_paths:
        if not path.parent.is_dir():
            raise InvalidInputError(f"Cannot write {path}: there is no directory {path.parent}.")
        if path.is_dir():
            raise InvalidInputError(f"Cannot write {path}: it is a directory.")
        if path.resolve() in used_paths:
            raise InvalidInputError(f"Cannot write {path}: this command already reads or writes that file.")
        used_paths.add(path.resolve())


def format_summary(summary: Summary) -> str:
    """Return `summary` as JSON."""
    return json.dumps(summary, indent=2, ensure_ascii=False) + "\n"


def print_summary(summary: Summary, *, quiet: bool) -> None:
    """Print the problems to standard error and, unless `quiet`, the notes and the headline."""
    levels = ("problem",) if quiet else ("problem", "note")
    for diagnostic in summary["findings"]:
        if diagnostic["level"] in levels:
            print_text(f"{diagnostic['level'].capitalize()}: {diagnostic['text']}", stderr=True)
    if not quiet:
        print_text(summary["headline"], stderr=True)
