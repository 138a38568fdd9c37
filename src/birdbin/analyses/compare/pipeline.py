"""Estimate the changes of allelic effect from a control to each other condition."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from birdbin.analyses.compare.conditions import Condition, read_conditions
from birdbin.analyses.compare.design import DesignedComparison, drop_replicate_checks
from birdbin.analyses.compare.diagnostics import (
    build_compare_diagnostics,
    build_compare_headline,
    check_condition_pair,
)
from birdbin.analyses.compare.matching import merge_rows
from birdbin.analyses.compare.options import CompareOptions
from birdbin.analyses.compare.summary import CompareSummary
from birdbin.analyses.design_summary import DesignSummary, needs_regression
from birdbin.analyses.effects.steps import (
    TaskOutput,
    VariantCaller,
    VariantSelection,
    build_caller_tasks,
    check_dataset,
    collect_outputs,
    filter_counts,
    find_testable_rows,
)
from birdbin.analyses.effects.summary import count_calls, summarize_method, summarize_samples
from birdbin.analyses.effects.table import TableColumns, build_replicates_table, get_read_columns
from birdbin.analyses.provenance import build_provenance
from birdbin.data.datasets import Source
from birdbin.data.metadata import summarize_inputs
from birdbin.data.variants import ReporterCounts
from birdbin.execution import Plan, Task, report_progress
from birdbin.models.calling import has_reads
from birdbin.models.differential import fit_change
from birdbin.models.fits import EffectFit
from birdbin.numerics.arrays import Columns
from birdbin.numerics.two_by_two import estimate_log2_ratio
from birdbin.qc.correlation import concatenate_samples
from birdbin.qc.reporter import run_quality_control, subsample_variants
from birdbin.results.result import Result


def plan_compare(sources: Sequence[Source], options: CompareOptions) -> Plan:
    """Read the conditions and fit each one's changes. The tasks check samples and score variants."""
    report_progress("Reading")
    designed = DesignedComparison.from_sources(sources, options) if options.has_design else None
    conditions = designed.conditions if designed else read_conditions(sources, options)
    tasks = [_build_quality_control_task(conditions, options)]

    control, compact_conditions, callers = conditions[0], [item.compact() for item in conditions], []
    for index, (treated, compact) in enumerate(zip(conditions[1:], compact_conditions[1:], strict=True)):
        report_progress(f"Fitting the model to {treated.name}")
        rows = merge_rows(control.dataset, treated.dataset)
        selection = VariantSelection.from_dataset(replace(treated.dataset, rows=rows), options)
        control_counts = filter_counts(control.dataset.counts, selection.is_testable)
        treated_counts = filter_counts(treated.dataset.counts, selection.is_testable)

        names = f"{control.name} and {treated.name}"
        is_regression = bool(designed and designed.is_regression)
        pair_diagnostics = check_condition_pair(
            names, treated.shares_dna, control_counts, treated_counts, checks_labels=not is_regression
        )
        if designed and is_regression:
            fit: EffectFit = designed.fit(index, selection, options)
        else:
            fit = fit_change(
                control_counts, treated_counts, treated.shares_dna, options, selection.testable_controls
            )

        tasks += build_caller_tasks(fit, len(treated_counts), index)
        caller = VariantCaller.from_fit(fit, replace(compact.dataset, rows=rows), selection)
        build_columns = partial(_build_condition_columns, compact_conditions[0], compact)
        diagnostics = [*pair_diagnostics, *caller.diagnostics]
        callers.append(replace(caller, diagnostics=diagnostics, build_extra_columns=build_columns))
    design = designed.summarize() if designed else None
    return Plan(tasks, partial(_build_result, compact_conditions, callers, options, design))


def _build_quality_control_task(conditions: list[Condition], options: CompareOptions) -> Task:
    """Reject a condition that cannot be analysed, and return the task that checks the samples."""
    subsamples = []
    for condition in conditions:
        counts = filter_counts(condition.dataset.counts, find_testable_rows(condition.dataset))
        check_dataset(condition.dataset, counts, options)
        subsamples.append(subsample_variants(counts))
    unshared = [condition.unshared_counts for condition in conditions]
    dna = concatenate_samples(*(counts.dna for counts in unshared))
    rna = concatenate_samples(*(counts.rna for counts in unshared))
    return partial(run_quality_control, subsamples, subsample_variants(ReporterCounts(dna, rna)), options)


def _build_condition_columns(control: Condition, treated: Condition, columns: Columns) -> TableColumns:
    """Return the name of `treated`, each condition's effect and the control's reads.

    Where the fit estimates only the change, each effect is the ratio of pooled counts.
    """
    row_count = len(control.dataset.counts)
    effects: Columns = {}
    for role, counts in (("control", control.dataset.counts), ("treated", treated.dataset.counts)):
        effect, low, high = (f"log2_{name}_{role}" for name in ("effect", "low", "high"))
        if effect in columns:
            effects |= {name: columns[name] for name in (effect, low, high)}
        else:
            effects[effect] = np.where(
                has_reads(counts), estimate_log2_ratio(counts.totals)["log2_ratio"], np.nan
            )
            effects[low] = effects[high] = np.full(row_count, np.nan)
    reads = {
        f"{name}_control": value for name, value in get_read_columns(control.dataset.counts.totals).items()
    }
    return {"condition": pl.repeat(treated.name, row_count, eager=True), **effects, **reads}


def _build_result(
    conditions: list[Condition],
    callers: list[VariantCaller],
    options: CompareOptions,
    design: DesignSummary | None,
    outputs: Iterator[TaskOutput],
) -> Result[CompareSummary]:
    report_progress("Making calls")
    quality, all_calls = collect_outputs(outputs, callers, options)
    control, comparisons = conditions[0], list(zip(conditions[1:], all_calls, strict=True))
    checked_conditions = list(zip(conditions, quality.conditions, strict=True))
    table = pl.concat([calls.table for calls in all_calls], how="diagonal_relaxed")
    inputs = summarize_inputs(item.dataset.metadata for item in conditions)
    histograms = [histogram for calls in all_calls if (histogram := calls.summary["p_values"])]
    summary: CompareSummary = {
        "headline": "",
        "findings": [],
        **build_provenance("compare", options, inputs),
        "method": summarize_method(options),
        "control": control.name,
        "design": design,
        "counts": count_calls(table),
        "comparisons": [
            {"condition": treated.name, "shared_dna": treated.shares_dna, **calls.summary}
            for treated, calls in comparisons
        ],
        "p_values": np.sum(histograms, axis=0).tolist() if histograms else None,
        "samples": [
            {**sample, "condition": condition.name}
            for condition, checks in checked_conditions
            for sample in summarize_samples(condition.dataset, checks.samples)
            if sample["material"] in condition.unshared_materials
        ],
        "noise_by_depth": {
            f"{material}, {condition.name}": curve
            for condition, checks in checked_conditions
            for material, curve in checks.inflation_curves.items()
            if material in condition.unshared_materials
        },
        "agreement": quality.correlations,
        "self_check": quality.null_test,
    }
    if design and needs_regression(design):
        drop_replicate_checks(summary)
    summary["findings"] = build_compare_diagnostics(
        summary, [caller.diagnostics for caller in callers], options
    )
    summary["headline"] = build_compare_headline(summary, options)
    variants = control.dataset.rows["variant"]
    replicates = build_replicates_table(variants, *(condition.unshared_counts for condition in conditions))
    tables = {
        name: pl.concat(
            calls.tables[name].with_columns(condition=pl.lit(treated.name)) for treated, calls in comparisons
        )
        for name in all_calls[0].tables
    }
    return Result(table, summary, {"replicates": replicates, **tables})
