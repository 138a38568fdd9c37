"""Estimate the allelic effects in a reporter assay."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from birdbin.analyses.effects.constructs import build_construct_tables
from birdbin.analyses.effects.diagnostics import build_effects_diagnostics, build_headline
from birdbin.analyses.effects.options import EffectsOptions
from birdbin.analyses.effects.pools import describe_pools, merge_pool_checks, split_pools
from birdbin.analyses.effects.steps import (
    TaskOutput,
    VariantCaller,
    VariantSelection,
    build_caller_tasks,
    check_dataset,
    collect_outputs,
    filter_counts,
)
from birdbin.analyses.effects.summary import (
    EffectsSummary,
    compute_median_barcode_count,
    summarize_method,
    summarize_samples,
)
from birdbin.analyses.effects.table import build_replicates_table
from birdbin.analyses.provenance import build_provenance
from birdbin.data.datasets import Source
from birdbin.data.metadata import summarize_inputs
from birdbin.execution import Plan, Task, report_progress
from birdbin.io.reporter.reader import read_reporter
from birdbin.models.calling import fit_effect_method
from birdbin.qc.reporter import run_quality_control, subsample_variants
from birdbin.results.result import Result
lazy from birdbin.analyses.activity.emvars import AlleleActivity, describe_emvars
lazy from birdbin.models.bird.empirical_bayes.pools import fit_pools


def plan_effects(sources: Sequence[Source], options: EffectsOptions) -> Plan:
    """Read the counts and fit the method to the whole library. The tasks check samples and score variants."""
    report_progress("Reading")
    dataset = read_reporter(sources, options, keep_elements=bool(options.negative_controls))
    selection = VariantSelection.from_dataset(dataset, options)
    counts = filter_counts(dataset.counts, selection.is_testable)
    check_dataset(dataset, counts, options)

    report_progress("Fitting the model")
    pools, controls = split_pools(counts, dataset.samples, options), selection.testable_controls
    if len(pools) > 1:
        fit = fit_pools(counts, pools, options, controls)
    else:
        fit = fit_effect_method(counts, options, controls)

    subsample = subsample_variants(counts)
    tasks: list[Task] = [
        partial(run_quality_control, split_pools(subsample, dataset.samples, options), subsample, options),
        *build_caller_tasks(fit, len(counts)),
    ]
    caller = VariantCaller.from_fit(fit, dataset.compact(), selection)
    if options.negative_controls:
        activity = AlleleActivity.from_dataset(dataset, options.negative_controls)
        diagnostics, build_columns = (
            [*caller.diagnostics, *activity.diagnostics],
            partial(activity.build_columns, options.fdr),
        )
        caller = replace(caller, diagnostics=diagnostics, build_extra_columns=build_columns)
    return Plan(tasks, partial(_build_result, caller, options))


def _build_result(
    caller: VariantCaller, options: EffectsOptions, outputs: Iterator[TaskOutput]
) -> Result[EffectsSummary]:
    report_progress("Making calls")
    quality, (calls,) = collect_outputs(outputs, [caller], options)
    dataset = caller.dataset
    checks = merge_pool_checks(quality.conditions, dataset.samples)
    summary: EffectsSummary = {
        "headline": "",
        "findings": [],
        **build_provenance("effects", options, summarize_inputs([dataset.metadata])),
        "method": summarize_method(options),
        **calls.summary,
        "samples": summarize_samples(dataset, checks.samples),
        "barcodes": compute_median_barcode_count(dataset.counts),
        "agreement": quality.correlations,
        "noise_by_depth": checks.inflation_curves,
        "self_check": quality.null_test,
    }
    summary["findings"] = build_effects_diagnostics(
        summary, [*caller.diagnostics, *describe_pools(dataset.samples)], options
    )
    summary["headline"] = build_headline(summary, options, "an allelic effect", "variant", [summary])
    if options.negative_controls:
        summary["headline"] += describe_emvars(calls.table)
    replicates = build_replicates_table(dataset.rows["variant"], dataset.counts)
    return Result(
        calls.table,
        summary,
        {
            "replicates": replicates,
            **calls.tables,
            **build_construct_tables(dataset, calls.table, options.fdr),
        },
    )
