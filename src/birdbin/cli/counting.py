"""The command that counts alleles in alignments."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from inspect import Parameter
from pathlib import Path
from typing import Any

import typer

import birdbin
from birdbin.cli import analyses
from birdbin.cli.deferred import DeferredCommand
lazy from birdbin.cli.progress import print_progress
lazy from birdbin.io.writers.formats import infer_format, list_formats, open_output, write_result
lazy from birdbin.options.counting import CountingOptions


def _run_counting(
    alignments: Sequence[str] = (),
    *,
    output: analyses.OutputFlag = None,
    summary: analyses.SummaryFlag = None,
    quiet: analyses.QuietFlag = False,
    **options: Any,
) -> None:
    output = None if output == Path("-") else output
    format = infer_format(output) if output else "tsv"
    if format not in (formats := list_formats()):
        raise birdbin.InvalidInputError(f"Counts cannot be written as {format}. Use: {', '.join(formats)}.")
    option_files = [options[name] for name in CountingOptions.list_file_options() if name in options]
    analyses.check_output_paths(filter(None, [output, summary]), [*alignments, *option_files])
    with nullcontext() if quiet else print_progress():
        result = birdbin.count_alleles(alignments, **options)
    write_result(result, output or sys.stdout.buffer, format)
    if summary:
        with open_output(summary) as file:
            file.write(analyses.format_summary(result.summary).encode())
    analyses.print_summary(result.summary, quiet=quiet)


_ALIGNMENTS = typer.Argument(None, metavar="BAM...", help="Indexed BAM or CRAM files.")
COUNT_COMMAND = DeferredCommand(
    "count-alleles",
    "Count the alleles of a VCF's variants in BAM or CRAM files.",
    _run_counting,
    lambda: CountingOptions,
    [Parameter("alignments", Parameter.POSITIONAL_OR_KEYWORD, default=_ALIGNMENTS, annotation=list[str])],
)
