"""The steps of a comparison of imbalance: read, adjust each individual in a task, and test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from birdbin.analyses.compare_imbalance.layout import build_layout
from birdbin.analyses.compare_imbalance.options import CompareImbalanceOptions
from birdbin.analyses.compare_imbalance.summary import (
    ComparedSample,
    CompareImbalanceSummary,
    check_comparison,
    describe_changes,
)
from birdbin.analyses.compare_imbalance.tables import (
    build_counts_table,
    build_region_results,
    build_sites_table,
)
from birdbin.analyses.compare_imbalance.testing import (
    AdjustedIndividual,
    JointDesign,
    adjust_individual,
    build_joint_design,
    check_size,
    estimate_site_changes,
)
from birdbin.analyses.design_matrix import SampleDesign
from birdbin.analyses.diagnostics import format_headline, sort_by_severity
from birdbin.analyses.imbalance.study import build_study
from birdbin.analyses.individuals.matching import MatchedSites, list_column_names, select_members
from birdbin.analyses.individuals.tables import build_common_diagnostics, build_regions_table, count_calls
from birdbin.analyses.provenance import build_provenance
from birdbin.data.datasets import Source
from birdbin.data.metadata import summarize_inputs
from birdbin.data.samples import Sample
from birdbin.execution import Plan
from birdbin.io.sites.reader import read_site_files
from birdbin.models.glm.design import Design
from birdbin.numerics.arrays import Ints
from birdbin.results.result import Result
from birdbin.results.summary import Provenance


@dataclass(frozen=True)
class _Comparison:
    """What the last step needs. `levels` is `Layout.levels`."""

    labels: pl.DataFrame
    spans: pl.DataFrame | None
    samples: list[Sample]
    unused_samples: list[str]
    levels: Ints
    design: SampleDesign
    joint_design: JointDesign
    provenance: Provenance


def plan_compare_imbalance(sources: Sequence[Source], options: CompareImbalanceOptions) -> Plan:
    """Plan one task for each individual."""
    datasets = read_site_files(sources, options)
    matched = MatchedSites.from_study(build_study(datasets))
    layout = build_layout(datasets, matched, options)
    model, levels = layout.design.model, layout.levels
    joint_design = build_joint_design(model, [len(group) for group in layout.individuals.values()])
    check_size(len(matched), joint_design)
    regions, tasks, stop = matched.find_regions(options.regions), [], 0
    for name, group in layout.individuals.items():
        rows, stop = slice(stop, stop + len(group)), stop + len(group)
        individual, design = matched.merge_samples(name, group), Design(model.matrix[rows], model.contrasts)
        members = select_members(regions, individual.sites) if regions else None
        tasks.append(
            partial(adjust_individual, individual, levels[rows], design, members, options.to_null_options())
        )
    used = {sample.name for sample in layout.samples}
    comparison = _Comparison(
        matched.build_labels(),
        regions.spans if regions else None,
        layout.samples,
        [
            name
            for each in matched.study.samples
            for name in list_column_names(each)
            if name not in used and options.control and options.treated
        ],
        levels,
        layout.design,
        joint_design,
        build_provenance("compare-imbalance", options, summarize_inputs(d.metadata for d in datasets)),
    )
    return Plan(tasks, partial(_assemble_result, comparison))


def _assemble_result(
    comparison: _Comparison, outputs: Iterator[AdjustedIndividual]
) -> Result[CompareImbalanceSummary]:
    individuals, fdr, spans = list(outputs), comparison.provenance["options"]["fdr"], comparison.spans
    changes = estimate_site_changes(individuals, comparison.joint_design, len(comparison.labels))
    levels = comparison.levels if len(comparison.design.levels) == 2 else np.full_like(comparison.levels, -1)
    tables = {"counts": build_counts_table(individuals, comparison.samples, levels)}
    table = build_sites_table(comparison.labels, tables["counts"], changes, fdr)
    if spans is not None:
        tables["regions"] = build_regions_table(spans, build_region_results(individuals, len(spans) + 1, fdr))
    columns = (
        pair
        for each in individuals
        for pair in zip(each.reads.library_sizes, each.adjusted.biases, strict=True)
    )
    summary: CompareImbalanceSummary = {
        "headline": "",
        "findings": [],
        **comparison.provenance,
        "allele": " or ".join(table["allele"].drop_nulls().unique().sort()),
        "counts": count_calls(table),
        "regions": None if spans is None else count_calls(tables["regions"]),
        "contrast": comparison.design.label,
        "design": comparison.design.formula,
        "levels": list(comparison.design.levels),
        "samples": [
            ComparedSample(
                name=s.name,
                individual=s.individual,
                condition=s.condition,
                reads=reads,
                bias=float(bias / np.log(2)),
            )
            for s, (reads, bias) in zip(comparison.samples, columns, strict=True)
        ],
        "individual_count": len(individuals),
        "dispersion_source": changes.dispersion_source,
        "variance_inflation": changes.variance_inflation,
        "excess_inflation": changes.excess_inflation,
        "skewed_site_count": sum(each.adjusted.skewed_site_count for each in individuals),
    }
    summary["findings"] = sort_by_severity(
        *build_common_diagnostics(summary), *check_comparison(summary, comparison.unused_samples)
    )
    summary["headline"] = format_headline(describe_changes(summary), summary["findings"])
    return Result(table, summary, tables)
