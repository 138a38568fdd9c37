"""From alignments and variants to one row of counts for each site and sample."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypedDict

import numpy as np
import polars as pl

from birdbin.analyses.diagnostics import build_input_diagnostics, format_headline, sort_by_severity
from birdbin.analyses.provenance import build_provenance
from birdbin.counting.concordance import check_concordance, measure_discordance
from birdbin.counting.files import resolve_local_file
from birdbin.counting.samples import Library, assign_individuals, list_libraries
from birdbin.counting.sweep import ReadFilter
from birdbin.counting.tasks import COUNT_COLUMNS, build_request, count_requests
from birdbin.counting.variants import SITE_KEY, Variants, load_variants, open_variants
from birdbin.data.metadata import InputMetadata
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_count, format_list
from birdbin.io.files.opening import wrap_input_errors
from birdbin.io.files.vcf import VCF_SIGNATURES
from birdbin.options.counting import CountingOptions
from birdbin.results.diagnostics import Diagnostic
from birdbin.results.result import Result
from birdbin.results.summary import InputSummary, Summary

_READS = pl.col("ref_count") + pl.col("alt_count")


class SampleSummary(TypedDict):
    """A sample's files and individual, its sites, those with a read, and its reads of their two alleles."""

    sample: str
    files: list[str]
    individual: str | None
    sites: int
    covered_sites: int
    reads: int


class CountingSummary(Summary):
    """The summary of `count_alleles`."""

    samples: list[SampleSummary]


def count_alleles(paths: Sequence[str | Path], options: CountingOptions) -> Result[CountingSummary]:
    """Count the fragments of each allele in the BAM or CRAM files `paths`."""
    libraries = list_libraries(paths, options)
    with wrap_input_errors(options.variants):
        path = resolve_local_file(options.variants, VCF_SIGNATURES, "VCF or BCF")
        with open_variants(path) as file:
            available = [] if options.all_variants else list(file.header.samples)
            libraries = assign_individuals(libraries, available)
            used = {library.sample.individual for library in libraries}
            individuals = [name for name in available if name in used]
            variants = load_variants(file, individuals, indels=options.indels)
        if variants.sites.is_empty():
            raise InvalidInputError(
                "No record passes its filters with a short, heterozygous variant. To ignore genotypes, set "
                "`all_variants`."
            )
    indices = [individuals.index(name) if (name := item.sample.individual) else 0 for item in libraries]
    own_sites = [variants.sites.filter(sample_index=index) for index in indices]
    all_counts = _count_libraries(libraries, own_sites, variants, options)

    tables, summaries, diagnostics = [], [], list[Diagnostic]()
    for library, index, sites, (table, marker_counts) in zip(
        libraries, indices, own_sites, all_counts, strict=True
    ):
        name = library.sample.name
        individual = pl.lit(library.sample.individual, pl.Categorical)
        tables.append(table.with_columns(sample=pl.lit(name, pl.Categorical), individual=individual))
        summaries.append(_summarize_sample(library, table))
        diagnostics += _check_coverage(name, sites, table)
        discordance = measure_discordance(marker_counts, variants.markers)
        if individuals and (problem := check_concordance(name, index, individuals, discordance, table)):
            diagnostics.append(problem)
    table = pl.concat(tables)
    if options.min_reads:
        table = table.filter(_READS.sum().over(SITE_KEY) >= options.min_reads)
    inputs = [_describe_variants(path, variants, libraries)]
    findings = sort_by_severity(*diagnostics, *build_input_diagnostics(inputs))
    claim = (
        f"Counted {format_count(table.select(_READS.sum()).item(), 'fragment')} at "
        f"{format_count(table.select(SITE_KEY).hash_rows().n_unique(), 'site')} in "
        f"{format_count(len(libraries), 'sample')}"
    )
    summary = CountingSummary(
        **build_provenance("count-alleles", options, inputs),
        headline=format_headline(claim, findings),
        findings=findings,
        samples=summaries,
    )
    return Result(_format_table(table), summary)


def _count_libraries(
    libraries: list[Library], own_sites: list[pl.DataFrame], variants: Variants, options: CountingOptions
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Yield each library's `own_sites`, and the markers, with counts that are summed over its files.

    Rows on contigs that none of its files has are left out.
    """
    markers = variants.markers.select(SITE_KEY).unique()
    requests = [
        build_request(file, pl.concat([sites.select(SITE_KEY), markers]), variants.contig_lengths)
        for library, sites in zip(libraries, own_sites, strict=True)
        for file in library.files
    ]
    read_filter = ReadFilter(options.min_mapping_quality, options.min_base_quality, options.keep_duplicates)
    outputs = zip(requests, count_requests(requests, read_filter), strict=True)
    for library, sites in zip(libraries, own_sites, strict=True):
        totals = np.zeros((len(sites) + len(markers), len(COUNT_COLUMNS)), np.int64, order="F")
        is_counted = np.zeros(len(totals), bool)
        for request, counts in islice(outputs, len(library.files)):
            rows = request.sites["row"].to_numpy()
            totals[rows] += counts
            is_counted[rows] = True
        columns, end = pl.DataFrame(totals, COUNT_COLUMNS, orient="row"), len(sites)
        yield (
            sites.hstack(columns[:end]).filter(is_counted[:end]),
            markers.hstack(columns[end:]).filter(is_counted[end:]),
        )


def _format_table(table: pl.DataFrame) -> pl.DataFrame:
    """Order by record and then by sample. Optional columns are kept if they have any value."""
    order = table.select(pl.arg_sort_by("record_number", maintain_order=True)).to_series()
    table = table.rename({"probability": "het_prob"})
    optional = [c for c in ("phase_set", "het_prob", "individual") if table[c].null_count() < len(table)]
    names = "sample", "chromosome", "position", "id", "ref", "alt", "genotype", *COUNT_COLUMNS, *optional
    columns = (table[name].gather(order) for name in names)  # one at a time, which bounds memory
    return pl.DataFrame([c.cast(pl.String) if c.dtype == pl.Categorical else c for c in columns])


def _summarize_sample(library: Library, table: pl.DataFrame) -> SampleSummary:
    reads = table.select(_READS).to_series()
    return SampleSummary(
        sample=library.sample.name,
        files=[file.path.name for file in library.files],
        individual=library.sample.individual,
        sites=len(table),
        covered_sites=int((reads > 0).sum()),
        reads=int(reads.sum()),
    )


def _check_coverage(sample: str, sites: pl.DataFrame, table: pl.DataFrame) -> Iterator[Diagnostic]:
    if missing := sorted(set(sites["chromosome"].unique()) - set(table["chromosome"].unique())):
        text = (
            f"{sample}: {format_count(len(sites) - len(table), 'site')} left out, on contigs that its "
            f"alignments lack or that have another length there: {format_list(missing, 5)}."
        )
        yield Diagnostic(level="note", topic="contigs", text=text)
    if not table.select(_READS.sum()).item():
        text = f"{sample} has no read at any of its {len(table):,} sites that passes the filters."
        yield Diagnostic(level="problem", topic="coverage", text=text)


def _describe_variants(path: Path, variants: Variants, libraries: list[Library]) -> InputSummary:
    with path.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    matches = [f"{s.individual} for {s.name}" for item in libraries if (s := item.sample).individual]
    note = f"Genotypes: {format_list(matches)}." if matches else "Every alt was counted, without genotypes."
    return InputMetadata(path.name, sha256, "VCF", {}, dict(variants.dropped), [note]).to_summary()
