"""The steps of an imbalance job: read, test each sample and replicate, and assemble the result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from birdbin.analyses.imbalance.combining import combine_samples
from birdbin.analyses.imbalance.consistency import measure_consistency
from birdbin.analyses.imbalance.diagnostics import build_diagnostics, build_headline
from birdbin.analyses.imbalance.genotypes import select_replicate, update_genotypes_across_samples
from birdbin.analyses.imbalance.options import ImbalanceOptions
from birdbin.analyses.imbalance.regions import Regions, build_regions_table, find_regions
from birdbin.analyses.imbalance.study import SampleSites, Study, build_study
from birdbin.analyses.imbalance.summary import (
    ImbalanceSummary,
    count_regions,
    count_sites,
    count_skewed_regions,
    summarize_sample,
)
from birdbin.analyses.imbalance.tables import (
    build_replicates_table,
    build_sites_table,
    build_skewed_regions_table,
)
from birdbin.analyses.imbalance.testing import SampleResult, analyse_sample
from birdbin.analyses.provenance import build_provenance
from birdbin.data.datasets import Source
from birdbin.data.metadata import summarize_inputs
from birdbin.execution import Plan, report_progress
from birdbin.io.sites.reader import read_site_files
from birdbin.io.sites.regions import read_regions
from birdbin.models.registry import IMBALANCE_METHODS
from birdbin.options.imbalance import ImbalanceTest
from birdbin.results.result import Result
from birdbin.results.summary import Provenance


class _TaskOutput(NamedTuple):
    sample_index: int
    replicate_index: int | None  # None for the pooled replicates
    result: SampleResult


def plan_imbalance(sources: Sequence[Source], options: ImbalanceOptions) -> Plan:
    """Plan one task, with its own null, for each sample and, if it has several, for each replicate."""
    datasets = read_site_files(sources, options)
    study = build_study(datasets)
    if options.combine and len(study.samples) > 1:
        study = combine_samples(study)
    study = update_genotypes_across_samples(study)
    regions = find_regions(study, None if options.regions is None else read_regions(options.regions))

    test = ImbalanceTest(**options.model_dump(include=set(ImbalanceTest.model_fields)))
    tasks = []
    for index, sample in enumerate(study.samples):
        membership = regions.memberships[index] if regions else None
        analyse = partial(analyse_sample, sample.counts, sample.is_valid, test, membership)
        tasks.append(partial(_run_task, index, None, analyse))
        for replicate in _list_replicates(sample):
            counts = select_replicate(sample.counts, replicate)
            analyse = partial(analyse_sample, counts, sample.is_valid, test)
            tasks.append(partial(_run_task, index, replicate, analyse))
    provenance = build_provenance("imbalance", options, summarize_inputs(each.metadata for each in datasets))
    return Plan(tasks, partial(_assemble_result, study, regions, test.method, provenance))


def _list_replicates(sample: SampleSites) -> range:
    """Return the indices of the replicates that are tested alone: none if `sample` has only one."""
    replicate_count = len(sample.counts.reads.names)
    return range(replicate_count if replicate_count > 1 else 0)


def _run_task(
    sample_index: int, replicate_index: int | None, analyse: Callable[[], SampleResult]
) -> _TaskOutput:
    return _TaskOutput(sample_index, replicate_index, analyse())


def _assemble_result(
    study: Study, regions: Regions | None, method: str, provenance: Provenance, outputs: Iterator[_TaskOutput]
) -> Result[ImbalanceSummary]:
    report_progress("Making calls")
    samples = study.samples
    results = {(output.sample_index, output.replicate_index): output.result for output in outputs}
    pooled = [results[index, None] for index in range(len(samples))]
    replicates = [
        [results[index, replicate] for replicate in _list_replicates(sample)]
        for index, sample in enumerate(samples)
    ]

    table = build_sites_table(study, pooled)
    frames: dict[str, Iterable[pl.DataFrame | None]] = {
        "skewed_regions": map(partial(build_skewed_regions_table, study), samples, pooled, strict=True),
        "replicates": map(partial(build_replicates_table, study), samples, replicates, strict=True),
    }
    if regions:
        frames["regions"] = map(
            partial(build_regions_table, regions.spans), samples, regions.memberships, pooled, strict=True
        )
    stacked = {name: _stack_samples(samples, by_sample) for name, by_sample in frames.items()}
    tables = {name: frame for name, frame in stacked.items() if frame is not None}

    summary: ImbalanceSummary = {
        "headline": "",
        "findings": [],
        **provenance,
        "method": {"name": method, "title": IMBALANCE_METHODS[method].title},
        "allele": " or ".join(table["allele"].drop_nulls().unique().sort()),
        "counts": count_sites(table),
        "samples": list(map(partial(summarize_sample, table), samples, pooled, replicates, strict=True)),
        "consistency": measure_consistency(study, pooled, replicates),
        "regions": count_regions(tables.get("regions")),
        "skewed_regions": count_skewed_regions(tables.get("skewed_regions")),
    }
    summary["findings"] = build_diagnostics(summary, [result.estimate for result in pooled])
    summary["headline"] = build_headline(summary)
    return Result(table, summary, tables)


def _stack_samples(
    samples: Sequence[SampleSites], frames: Iterable[pl.DataFrame | None]
) -> pl.DataFrame | None:
    """Concatenate the samples' `frames`, with a ``sample`` column if there are several samples."""
    labelled = [
        frame.select(pl.lit(sample.name).alias("sample"), pl.all()) if len(samples) > 1 else frame
        for sample, frame in zip(samples, frames, strict=True)
        if frame is not None
    ]
    return pl.concat(labelled) if labelled else None
