"""The commands that run no job, and print their answer as text or JSON."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import birdbin
from birdbin.cli.deferred import DeferredCommand, build_counts_argument
from birdbin.cli.terminal import print_table, print_text
from birdbin.errors import InvalidInputError
lazy from birdbin.analyses.calculator.answers import PowerAnswer, SolveAnswer
lazy from birdbin.analyses.calculator.options import PowerOptions, SolveOptions
lazy from birdbin.io.inputs import list_sheet_files
lazy from birdbin.io.preview import Inspection
lazy from birdbin.io.writers.sample_sheet import write_sheet_rows
lazy from birdbin.options.columns import InspectOptions

JsonFlag = Annotated[bool, typer.Option("--json", help="Print every field, as JSON.")]


def _run_power(*, as_json: JsonFlag = False, **options: Any) -> None:
    _print_answer(birdbin.power(**options), as_json=as_json)


def _run_solve(*, as_json: JsonFlag = False, **options: Any) -> None:
    _print_answer(birdbin.solve(**options), as_json=as_json)


def _run_inspect(
    counts: Sequence[str] = (),
    *,
    as_json: JsonFlag = False,
    write_sample_sheet: Annotated[
        Path | None,
        typer.Option(help="Write the inferred sample sheet to edit, as TSV or CSV.", metavar="FILE"),
    ] = None,
    **options: Any,
) -> None:
    if write_sample_sheet and write_sample_sheet.exists():
        raise InvalidInputError(f"Cannot write {write_sample_sheet}: it exists, and may hold your edits.")
    sources = list(counts) or list_sheet_files(options.get("sample_sheet"))
    inspection = birdbin.inspect(sources, **options)
    if write_sample_sheet:
        write_sheet_rows(inspection["sample_sheet"], write_sample_sheet, sources)
    if as_json:
        typer.echo(json.dumps(inspection, indent=2, ensure_ascii=False))
    else:
        _print_inspection(inspection)
    if not inspection["understood"]:
        raise InvalidInputError(inspection["problem"])


def _print_answer(answer: PowerAnswer, *, as_json: bool) -> None:
    if as_json:
        typer.echo(answer.model_dump_json(indent=2))
    else:
        other_advice = answer.advice[1:] if isinstance(answer, SolveAnswer) else []
        alternatives = [f"Or {advice.text}." for advice in other_advice]
        print_text("\n\n".join([answer.sentence, *alternatives, *answer.notes, answer.source]))


def _print_inspection(inspection: Inspection) -> None:
    properties = {
        "File": inspection["name"],
        "Sheet": inspection["sheet"],
        "Layout": inspection["layout"],
        "For": inspection["job"] and f"birdbin {inspection['job']}",
        "Rows": ", ".join(f"{count:,} {status}" for status, count in inspection["statuses"].items()),
        "Barcodes": inspection["barcodes"] and f"{inspection['barcodes']:,}",
        "Pairing": inspection["paired"] and "DNA and RNA replicates are paired",
        "Conditions": ", ".join(inspection["conditions"]),
        "Samples": ", ".join(inspection["samples"]),
    }
    preview, sheet = inspection["read_as"], inspection["sample_sheet"]
    sheet_columns = [name for name in sheet[0] if any(row[name] for row in sheet)] if sheet else []
    sections: dict[str, Sequence[Sequence[object]]] = {
        "Understood as": [[name, value] for name, value in properties.items() if value],
        "Columns": [[column["name"], column["role"] or "not recognised"] for column in inspection["columns"]],
        "Replicates": [
            [
                replicate["name"],
                replicate["material"],
                replicate["condition"],
                f"{replicate['reads']:,} reads",
            ]
            for replicate in inspection["replicates"]
        ],
        "Sample sheet": [sheet_columns, *([row[name] for name in sheet_columns] for row in sheet)]
        if sheet
        else [],
        "First rows": [preview["columns"], *preview["rows"]] if preview else [],
        "Dropped": [[f"{count:,}", reason] for reason, count in inspection["dropped"].items()],
        "Notes": [[note] for note in inspection["notes"]],
    }
    for title, rows in sections.items():
        if rows:
            print_text(f"{title}:")
            print_table(rows)


QUERY_COMMANDS = (
    DeferredCommand(
        "inspect",
        "Show how files are parsed, without analysing them.",
        _run_inspect,
        lambda: InspectOptions,
        build_counts_argument(range(1, 201)),
    ),
    DeferredCommand("power", "Calculate the power of one design.", _run_power, lambda: PowerOptions),
    DeferredCommand(
        "solve", "Find the design that reaches a target power.", _run_solve, lambda: SolveOptions
    ),
)
