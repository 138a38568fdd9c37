"""The Python interface. Options are keywords, named as on the command line and in REST."""

from __future__ import annotations  # `signature` would evaluate them, and resolve the lazy imports

from collections.abc import Callable, Iterable
from inspect import Parameter, cleandoc, signature
from pathlib import Path
from typing import Any

from birdbin.analyses.calculator.options import PowerOptions, SolveOptions
from birdbin.analyses.registry import ANALYSES
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.options.base import Options
from birdbin.options.columns import InspectOptions
from birdbin.options.counting import CountingOptions
lazy from birdbin.analyses.calculator.answers import PowerAnswer, SolveAnswer
lazy from birdbin.analyses.calculator.pipeline import calculate_design, calculate_power
lazy from birdbin.counting import pipeline as counting
lazy from birdbin.data.datasets import Source
lazy from birdbin.io import preview
lazy from birdbin.io.inputs import list_sheet_files
lazy from birdbin.io.writers import formats
lazy from birdbin.reporting.report import render_report
lazy from birdbin.results.result import Result


def _add_option_keywords[Function: Callable[..., Any]](
    model: type[Options],
) -> Callable[[Function], Function]:
    """Return a decorator that shows the fields of `model` as a function's keywords, as in `help`."""

    def add_keywords(function: Function) -> Function:
        fields, declared = model.model_fields, signature(function)
        explicit = [item for item in declared.parameters.values() if item.kind != Parameter.VAR_KEYWORD]
        keywords = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=field.default)
            for name, field in fields.items()
            if name not in declared.parameters
        ]
        vars(function)["__signature__"] = declared.replace(parameters=explicit + keywords)
        entries = "".join(f"\n{name}\n    {field.description}" for name, field in fields.items())
        function.__doc__ = (
            f"{cleandoc(function.__doc__ or '')}\n\nOther Parameters\n----------------{entries}"
        )
        return function

    return add_keywords


def run_analysis(name: str, /, *counts: Source, **options: Any) -> Result[Any]:
    """Run the registered analysis `name`, such as ``effects``, on `counts`.

    Parameters
    ----------
    name
        The analysis, named as its command is.
    *counts
        Paths, or polars or pandas frames. A list of them is accepted too.
    **options
        The options of the analysis.

    Raises
    ------
    InvalidInputError
        If an input or an option cannot be analysed.
    """
    if name not in ANALYSES:
        raise InvalidInputError(f"There is no analysis {name!r}; expected one of {format_list(ANALYSES)}.")
    analysis = ANALYSES[name]
    counts = counts or tuple(options.pop(role) for role in analysis.file_roles if role in options)
    return analysis.run(_flatten_sources(counts), options)


def _flatten_sources(counts: Iterable[Source]) -> list[Source]:
    return [source for item in counts for source in (item if isinstance(item, list | tuple) else [item])]


@_add_option_keywords(ANALYSES["effects"].options)
def effects(counts: Source = (), *more: Source, **options: Any) -> Result[Any]:
    """Estimate allelic effects in a reporter assay, from one or several paths, or polars or pandas frames."""
    return run_analysis("effects", counts, *more, **options)


@_add_option_keywords(ANALYSES["imbalance"].options)
def imbalance(counts: Source = (), *more: Source, **options: Any) -> Result[Any]:
    """Test heterozygous sites for allelic imbalance, in one or several files or frames."""
    return run_analysis("imbalance", counts, *more, **options)


@_add_option_keywords(ANALYSES["compare"].options)
def compare(*counts: Source, **options: Any) -> Result[Any]:
    """Estimate changes of allelic effect between conditions.

    Give the control's counts and then each treatment's, or one table whose RNA samples `control` and
    `treated` name. With no table before them, `control` and `treated` are themselves the two tables.
    """
    return run_analysis("compare", *counts, **options)


@_add_option_keywords(ANALYSES["estimate-activity"].options)
def estimate_activity(counts: Source = (), *more: Source, **options: Any) -> Result[Any]:
    """Estimate the activity of reporter elements in each condition or, with `contrast`, its change."""
    return run_analysis("estimate-activity", counts, *more, **options)


@_add_option_keywords(ANALYSES["compare-imbalance"].options)
def compare_imbalance(*counts: Source, **options: Any) -> Result[Any]:
    """Test heterozygous sites for changes of allelic ratio between conditions.

    Give the control and the treated counts, each a path, a frame or a list of replicates. Or give any
    tables, whose samples `control` and `treated` or `sample_sheet` assign.
    """
    if not counts and {"control", "treated"} <= set(options) and options.get("sample_sheet") is None:
        counts = options.pop("control"), options.pop("treated")
    if len(counts) == 2 and len(_flatten_sources(counts)) > 2:
        options.setdefault("control_file_count", len(_flatten_sources(counts[:1])))
    return ANALYSES["compare-imbalance"].run(_flatten_sources(counts), options)


@_add_option_keywords(ANALYSES["analyze-cohort"].options)
def analyze_cohort(counts: Source = (), *more: Source, **options: Any) -> Result[Any]:
    """Test sites, genes or peaks for allelic imbalance across the individuals of one or several tables."""
    return run_analysis("analyze-cohort", counts, *more, **options)


@_add_option_keywords(ANALYSES["simulate"].options)
def simulate(**options: Any) -> Result[Any]:
    """Simulate counts with their ground truth, in a layout that the analyses read."""
    return run_analysis("simulate", **options)


@_add_option_keywords(ANALYSES["roc"].options)
def roc(**options: Any) -> Result[Any]:
    """Simulate ROC curves, AUC and power tables over a grid of designs and methods."""
    return run_analysis("roc", **options)


@_add_option_keywords(CountingOptions)
def count_alleles(alignments: str | Path | Iterable[str | Path] = (), **options: Any) -> Result[Any]:
    """Count alleles at `variants` in `alignments`: indexed BAM or CRAM files, or those of `sample_sheet`."""
    paths = [alignments] if isinstance(alignments, str | Path) else list(alignments)
    return counting.count_alleles(paths, CountingOptions.parse(options))


@_add_option_keywords(PowerOptions)
def power(**options: Any) -> PowerAnswer:
    """Compute the power of one design, without simulation."""
    return calculate_power(PowerOptions.parse(options))


@_add_option_keywords(SolveOptions)
def solve(**options: Any) -> SolveAnswer:
    """Find the design that reaches a target power, without simulation."""
    return calculate_design(SolveOptions.parse(options))


@_add_option_keywords(InspectOptions)
def inspect(counts: Source = (), *more: Source, **options: Any) -> preview.Inspection:
    """Report how files or frames are interpreted, and their sample sheet, without analysing them."""
    parsed_options = InspectOptions.parse(options)
    sources = _flatten_sources([counts, *more]) or list_sheet_files(parsed_options.sample_sheet)
    return preview.inspect_source(sources, parsed_options)


def write(result: Result[Any], path: str | Path, table: str | None = None) -> None:
    """Save the main table of `result`, or its additional `table`, in the format of the suffix of `path`."""
    analysis = ANALYSES.get(result.summary["job"])  # Allele counts are the result of no analysis.
    export_formats = analysis.export_formats if analysis else ()
    formats.write_result(result, Path(path), formats.infer_format(path), table, export_formats=export_formats)


def report(result: Result[Any]) -> str:
    """Return the diagnostics and figures of `result` as one self-contained HTML page."""
    if (job := result.summary["job"]) not in ANALYSES:
        raise InvalidInputError(f"{job} has no report. Analyse its table first.")
    return render_report(result)
