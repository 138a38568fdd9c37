"""Estimate each element's activity in each condition, or its change under a design."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from birdbin.analyses.activity.controls import select_controls
from birdbin.analyses.activity.diagnostics import build_activity_diagnostics, build_activity_headline
from birdbin.analyses.activity.options import ActivityOptions
from birdbin.analyses.activity.summary import (
    ActivitySampleSummary,
    ActivitySummary,
    count_activity_calls,
    summarize_test,
)
from birdbin.analyses.design_matrix import SampleDesign, build_design
from birdbin.analyses.design_summary import summarize_design
from birdbin.analyses.diagnostics import sort_by_severity
from birdbin.analyses.dna_libraries import select_libraries
from birdbin.analyses.labels import build_labels, label_calls
from birdbin.analyses.provenance import build_provenance
from birdbin.data.datasets import Source
from birdbin.data.elements import ElementDataset
from birdbin.data.metadata import summarize_inputs
from birdbin.errors import InvalidInputError
from birdbin.execution import Plan, map_on_threads, report_progress
from birdbin.io.passthrough import rename_conflicting_columns
from birdbin.io.reporter.reader import read_elements
from birdbin.models.activity.changes import fit_activity_change
from birdbin.models.activity.estimation import ActivityFit, fit_activity
from birdbin.models.calling import call_at_fdr
from birdbin.models.glm.libraries import SampleSubset
from birdbin.numerics.arrays import Bools
from birdbin.results.diagnostics import Diagnostic
from birdbin.results.result import Result


@dataclass(frozen=True)
class ConditionActivity:
    """The fit of one `condition`, or of a contrast, to the samples of `subset`."""

    condition: str | None
    subset: SampleSubset
    fit: ActivityFit


def plan_activity(sources: Sequence[Source], options: ActivityOptions) -> Plan:
    """Read and fit all elements. Every estimate depends on the whole library, so no task remains."""
    report_progress("Reading")
    dataset = read_elements(list(sources), options.to_reader_options(), several_conditions=True)
    controls, design = select_controls(dataset.rows, options.negative_controls), None
    report_progress("Fitting the model")
    if options.has_design:
        rna = list_sequenced_rna(dataset)
        samples = dataset.samples.rna.take(rna)
        design = build_design(samples, options, samples.default_control)
        subset = select_libraries(dataset.samples, rna, dataset.counts.paired)
        fit = fit_activity_change(dataset.counts, subset, design.model, controls.is_control)
        activities = [ConditionActivity(design.row_label, subset, fit)]
    else:
        fit_one = partial(fit_condition, dataset, controls.is_control)
        activities = map_on_threads(fit_one, dataset.samples.rna.conditions or [None], "Fitting the model")
    result = _build_result(dataset, activities, controls.is_control, controls.diagnostics, design, options)
    return Plan([], partial(_get_result, result))


def list_sequenced_rna(dataset: ElementDataset) -> list[int]:
    """Return the indices of the RNA samples that have reads and, if they are paired, whose DNA has."""
    counts = dataset.counts
    return np.flatnonzero(
        counts.rna.any(axis=0) & (counts.dna.any(axis=0) if counts.paired else True)
    ).tolist()


def fit_condition(dataset: ElementDataset, is_control: Bools, condition: str | None) -> ConditionActivity:
    """Estimate activity in the RNA samples of `condition`, or in all if it is None."""
    rna = [i for i in list_sequenced_rna(dataset) if condition in (None, dataset.samples.rna[i].condition)]
    if not rna:
        scope = f"The condition {condition}" if condition else dataset.metadata.name
        raise InvalidInputError(f"{scope} has no sample with RNA and DNA reads.")
    subset = select_libraries(dataset.samples, rna, dataset.counts.paired)
    return ConditionActivity(condition, subset, fit_activity(dataset.counts, subset, is_control))


def _get_result(result: Result[ActivitySummary], _: object) -> Result[ActivitySummary]:
    return result


def _build_result(
    dataset: ElementDataset,
    activities: list[ConditionActivity],
    is_control: Bools,
    diagnostics: list[Diagnostic],
    design: SampleDesign | None,
    options: ActivityOptions,
) -> Result[ActivitySummary]:
    tables = [_build_table(dataset, activity, is_control, options.fdr) for activity in activities]
    table = pl.concat(tables)
    summary: ActivitySummary = {
        "headline": "",
        "findings": [],
        **build_provenance("estimate-activity", options, summarize_inputs([dataset.metadata])),
        "counts": count_activity_calls(table),
        "design": summarize_design(design) if design else None,
        "tests": [
            summarize_test(activity.condition, rows, activity.fit, is_control)
            for activity, rows in zip(activities, tables, strict=True)
        ],
        "samples": _summarize_samples(dataset, activities),
    }
    summary["findings"] = sort_by_severity(*diagnostics, *build_activity_diagnostics(summary))
    summary["headline"] = build_activity_headline(summary)
    reads = pl.DataFrame(
        np.hstack([dataset.counts.dna, dataset.counts.rna]), dataset.samples.names, orient="row"
    )
    replicates = dataset.rows.select("element").hstack(rename_conflicting_columns(reads, ["element"]))
    return Result(table, summary, {"replicates": replicates})


def _build_table(
    dataset: ElementDataset, activity: ConditionActivity, is_control: Bools, fdr: float
) -> pl.DataFrame:
    counts, columns, row_count = dataset.counts, activity.fit.columns, len(dataset.counts)
    dna, rna = counts.dna[:, activity.subset.dna].sum(axis=1), counts.rna[:, activity.subset.rna].sum(axis=1)
    statuses = {
        "ok": ~np.isnan(columns["p_value"]),
        "no_dna_reads": dna == 0,
        "no_rna_reads": rna == 0,
        "too_few_reads": np.ones(row_count, bool),
    }
    barcode_counts = counts.barcodes_per_element
    results = {
        "element": dataset.rows["element"],
        "condition": pl.repeat(activity.condition, row_count, dtype=pl.String, eager=True),
        "status": build_labels(statuses),
        "call": label_calls(call_at_fdr(columns["q_value"], np.sign(columns["log2_effect"]), fdr)),
        **columns,
        "is_control": is_control,
        "barcode_count": pl.Series(
            [None] * row_count if barcode_counts is None else barcode_counts, dtype=pl.Int64
        ),
        "dna_reads": dna,
        "rna_reads": rna,
    }
    passthrough = rename_conflicting_columns(dataset.rows.drop("element"), results)
    return pl.DataFrame(results, nan_to_null=True).hstack(passthrough.get_columns())


def _summarize_samples(
    dataset: ElementDataset, activities: list[ConditionActivity]
) -> list[ActivitySampleSummary]:
    variances = {
        dataset.samples.rna[index].name: float(factor / np.median(activity.fit.sample_factors))
        for activity in activities
        for index, factor in zip(activity.subset.rna, activity.fit.sample_factors, strict=True)
    }
    sizes = [*dataset.counts.dna.sum(axis=0), *dataset.counts.rna.sum(axis=0)]
    return [
        ActivitySampleSummary(
            name=sample.name,
            material=sample.material,
            condition=sample.condition,
            reads=int(reads),
            relative_variance=variances.get(sample.name),
        )
        for sample, reads in zip(dataset.samples, sizes, strict=True)
    ]
