"""The steps of a cohort job: read, estimate each individual's null in tasks, and test across individuals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby

import numpy as np
import polars as pl

from birdbin.analyses.cohort.options import CohortOptions
from birdbin.analyses.cohort.summary import CohortSummary, check_individuals, describe_cohort_calls
from birdbin.analyses.cohort.tables import (
    FittedIndividual,
    build_counts_table,
    build_individuals_table,
    build_region_results,
    build_sites_table,
)
from birdbin.analyses.diagnostics import format_headline, sort_by_severity
from birdbin.analyses.imbalance.regions import Regions
from birdbin.analyses.imbalance.study import SampleSites, build_study
from birdbin.analyses.individuals.matching import Individual, MatchedSites, select_members
from birdbin.analyses.individuals.tables import build_common_diagnostics, build_regions_table, count_calls
from birdbin.analyses.provenance import build_provenance
from birdbin.data.datasets import Source
from birdbin.data.metadata import summarize_inputs
from birdbin.errors import InvalidInputError
from birdbin.execution import Plan
from birdbin.io.sites.reader import read_site_files
from birdbin.models.cohort.observations import Observations, subtract_shared_outliers
from birdbin.models.cohort.regions import compute_region_likelihood
from birdbin.models.cohort.sites import fit_sites
from birdbin.models.haplotype_blocks import find_haplotype_blocks
from birdbin.options.imbalance import ImbalanceTest
from birdbin.results.result import Result
from birdbin.results.summary import Provenance

_SITES_PER_TASK = 100_000


def plan_cohort(sources: Sequence[Source], options: CohortOptions) -> Plan:
    """Plan tasks that each estimate the nulls of some individuals."""
    datasets = read_site_files(sources, options)
    provenance = build_provenance("analyze-cohort", options, summarize_inputs(d.metadata for d in datasets))
    matched = MatchedSites.from_study(build_study(datasets))
    del datasets
    groups = _group_samples(matched.study.samples)
    sample_counts = {
        name: sum(len(each.counts.reads.names) for each in group) for name, group in groups.items()
    }
    individuals = [
        individual
        for name, group in groups.items()
        if len((individual := _pool_replicates(matched.merge_samples(name, group))).sites)
    ]
    if len(individuals) < 2:
        raise InvalidInputError(
            f"analyze_cohort needs reads of at least 2 individuals, and found {len(individuals)}. Give a "
            "file for each, or name them with sample_column or the individual column of sample_sheet. "
            "For one individual, use imbalance."
        )
    regions = matched.find_regions(options.regions)
    batch_numbers = iter(np.cumsum([len(each.sites) for each in individuals]) // _SITES_PER_TASK)
    tasks = [
        partial(_fit_individuals, list(batch), regions, options.to_null_options())
        for _, batch in groupby(individuals, lambda _: next(batch_numbers))
    ]
    spans = regions.spans if regions else None
    return Plan(tasks, partial(_assemble_result, matched.build_labels(), spans, sample_counts, provenance))


def _group_samples(samples: Sequence[SampleSites]) -> dict[str, list[SampleSites]]:
    """Group `samples` by individual. A sample that names none is an individual of its own."""
    groups: dict[str, list[SampleSites]] = {}
    for each in samples:
        groups.setdefault(each.sample.individual or each.name, []).append(each)
    return groups


def _pool_replicates(individual: Individual) -> Individual:
    """Sum the replicates, and keep the sites with reads."""
    counts = replace(individual.counts, reads=individual.counts.reads.pool().compact())
    has_reads = individual.counts.reads.total.any(1)
    return Individual(individual.name, individual.sites[has_reads], counts.take(has_reads))


def _fit_individuals(
    individuals: Sequence[Individual], regions: Regions | None, options: ImbalanceTest
) -> list[FittedIndividual]:
    fitted = []
    for name, sites, compact_counts in individuals:
        counts = compact_counts.take(slice(None))  # A copy, so that the plan does not keep 64-bit counts.
        observations, likelihood = Observations.from_counts(counts, options), None
        if regions and len((members := select_members(regions, sites))[0]):
            likelihood = compute_region_likelihood(observations, find_haplotype_blocks(counts, *members))
        fitted.append(FittedIndividual(name, sites, compact_counts.reads, observations, likelihood))
    return fitted


def _assemble_result(
    labels: pl.DataFrame,
    spans: pl.DataFrame | None,
    sample_counts: dict[str, int],
    provenance: Provenance,
    outputs: Iterator[list[FittedIndividual]],
) -> Result[CohortSummary]:
    individuals, options = list(chain.from_iterable(outputs)), provenance["options"]
    observations = subtract_shared_outliers([each.observations for each in individuals])
    individuals = [
        each._replace(observations=item) for each, item in zip(individuals, observations, strict=True)
    ]
    fit = fit_sites(observations, [each.sites for each in individuals], options["min_individuals"])
    table = build_sites_table(labels, individuals, fit, options["fdr"])
    tables = {"individuals": build_individuals_table(individuals, sample_counts)}
    if spans is not None:
        results = build_region_results(
            individuals, len(spans) + 1, options["min_individuals"], options["fdr"]
        )
        tables["regions"] = build_regions_table(spans, results)
    tables["counts"] = build_counts_table(individuals)
    summary: CohortSummary = {
        "headline": "",
        "findings": [],
        **provenance,
        "allele": " or ".join(table["allele"].drop_nulls().unique().sort()),
        "counts": count_calls(table),
        "regions": None if spans is None else count_calls(tables["regions"]),
        "individual_count": len(individuals),
        "pi0": fit.tests.null_fraction if fit else None,
    }
    summary["findings"] = sort_by_severity(
        *build_common_diagnostics(summary), *check_individuals(tables["individuals"])
    )
    summary["headline"] = format_headline(describe_cohort_calls(summary), summary["findings"])
    return Result(table, summary, tables)
