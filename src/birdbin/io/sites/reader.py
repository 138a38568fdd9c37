"""Reading counts at heterozygous sites, in any layout, as one row for each site and sample."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.datasets import SiteDataset, Source
from birdbin.data.sites import SiteCounts
from birdbin.execution import report_progress
from birdbin.io import limits
from birdbin.io.count_columns import to_count_matrix
from birdbin.io.detection.allele_columns import ColumnPair, flatten_pairs
from birdbin.io.detection.locus import apply_locus_options
from birdbin.io.detection.schemas import AlleleSeqSchema, SiteCountSchema, SiteSchema, VcfSchema
from birdbin.io.detection.sites import detect_key_columns, detect_site_schema
from birdbin.io.duplicates import find_repeats
from birdbin.io.files.cells import get_text
from birdbin.io.files.opening import detect_sheet_schema, wrap_input_errors
from birdbin.io.files.table import RawTable, is_internal
from birdbin.io.inputs import CountInput, check_options_matched, list_inputs
from birdbin.io.passthrough import infer_passthrough_types, rename_conflicting_columns
from birdbin.io.patterns import select_names
from birdbin.io.positions import LocusColumns, encode_chromosomes, normalize_chromosome, parse_identifier
from birdbin.io.sites.alleleseq import load_alleleseq_rows
from birdbin.io.sites.libraries import apply_sample_sheet
from birdbin.io.sites.plain import load_count_rows
from birdbin.io.sites.reshape import pivot_replicates
from birdbin.io.sites.rows import ALLELE, FIELDS, PHASE_SET, STATUS, SiteRows
from birdbin.io.sites.samples import (
    build_sample_table,
    drop_copied_replicates,
    is_row_label,
    select_libraries,
    split_by_condition,
)
from birdbin.io.sites.vcf import load_vcf_rows
from birdbin.options.columns import SiteColumns

_POSITION, _CHROMOSOME, _KEY, _SAMPLE = "\0position", "\0chromosome", "\0key", "\0sample"


def read_site_files(sources: Sequence[Source], options: SiteColumns) -> list[SiteDataset]:
    """Read all `sources` of a job: one dataset for each or, with a sample sheet, one for each sample."""
    inputs = list_inputs(sources, options)
    return load_site_files(inputs, (_detect_schema(source, options) for source in inputs), options)


def read_sites(source: Source, options: SiteColumns) -> SiteDataset:
    """Read one `source` without a sample sheet. `options` selects samples, and names columns."""
    (dataset,) = read_site_files([source], options)
    return dataset


def load_site_files(
    inputs: Sequence[CountInput], schemas: Iterable[SiteSchema], options: SiteColumns
) -> list[SiteDataset]:
    """Apply to each of `inputs` its schema, as `read_site_files` does after detection."""
    sheet, datasets = inputs[0].sample_sheet, list[SiteDataset]()
    tables = []
    for source, schema in zip(inputs, schemas, strict=True):
        tables.append(schema.table)
        report_progress("Reading", len(datasets) / len(inputs))
        with wrap_input_errors(source.source):
            datasets.append(_load_sites(select_libraries(schema, source), source, defer_selection(options)))
        limits.SITES.check(sum(len(dataset.rows) for dataset in datasets))
    check_options_matched(tables)
    return apply_sample_sheet(sheet, inputs, datasets, options.sample) if sheet else datasets


def defer_selection[Columns: SiteColumns](options: Columns) -> Columns:
    """Return `options` without ``sample`` if there is a sample sheet, since it then selects the sheet's."""
    return options if options.sample_sheet is None else options.model_copy(update={"sample": []})


def _detect_schema(source: CountInput, options: SiteColumns) -> SiteSchema:
    with wrap_input_errors(source.source):
        detect = partial(detect_site_schema, options=defer_selection(options))
        return detect_sheet_schema(source.open(), source.sheet, detect)


def _load_sites(schema: SiteSchema, source: CountInput, options: SiteColumns) -> SiteDataset:
    table, sites = schema.table, _load_rows(schema)
    passthrough_names = [
        c for c in sites.rows.columns if not is_internal(c) and c not in sites.consumed_roles
    ]
    columns = detect_key_columns(table, passthrough_names, options)
    columns = replace(columns, locus=(locus := apply_locus_options(table, columns.locus, options)))
    is_detected = columns.sample in table.columns and not (options.sample_column or source.entries)
    if columns.sample and is_detected and is_row_label(sites.rows, columns.sample):
        table.notes.append(
            f"The column '{columns.sample}' differs in most rows, so it does not name samples."
        )
        columns = replace(columns, sample=None)
    rows = _select_samples(table, sites.rows, columns.sample, options.sample)
    rows = _add_site_keys(table, rows, locus, columns.variant)
    keys, pairs = [_KEY], sites.pairs
    if (sample_names := split_by_condition(rows, columns, _KEY)) is not None:
        rows, keys = rows.with_columns(sample_names.alias(_SAMPLE)), [_KEY, _SAMPLE]
    if columns.replicate:
        rows, pairs = pivot_replicates(table, rows, pairs, keys, columns.replicate)
    pairs = drop_copied_replicates(table, rows, pairs)
    count_columns = flatten_pairs(pairs)
    label_columns = [*filter(None, [columns.variant]), *locus.roles]
    repeats = find_repeats(table, rows, keys, count_columns, label_columns, key_option="sample_column")
    status = pl.coalesce(
        repeats.status,
        STATUS,
        pl.when(pl.all_horizontal(pl.col(count_columns).is_null())).then(pl.lit("missing_counts")),
        pl.lit("ok"),
    )
    labels = rows.select(status=status, allele=ALLELE)
    passthrough = infer_passthrough_types(
        rows.select(name for name in passthrough_names if name in rows.columns),
        (columns.variant, columns.region, columns.sample, locus.chromosome),
        table.decimal_mark,
    )
    sample_names = None if sample_names is None else rows[_SAMPLE].alias("sample")
    return SiteDataset(
        rows=pl.DataFrame([*rename_conflicting_columns(passthrough, labels.columns), *labels]),
        counts=_build_counts(rows, pairs),
        metadata=table.to_metadata(
            schema.title, columns.roles | sites.consumed_roles | sites.passthrough_roles
        ),
        samples=build_sample_table(schema, source, rows, sample_names),
        sample_names=sample_names,
        regions=rows.select(parse_identifier(columns.region)).to_series()
        if columns.region in rows.columns
        else None,
        chromosomes=rows[locus.chromosome].cast(pl.String) if locus.chromosome else None,
        site_keys=rows[_KEY].alias("key") if columns.variant or locus.has_position else None,
    )


def _load_rows(schema: SiteSchema) -> SiteRows:
    match schema:
        case SiteCountSchema():
            return load_count_rows(schema)
        case AlleleSeqSchema():
            return load_alleleseq_rows(schema)
        case VcfSchema():
            return load_vcf_rows(schema)


def _select_samples(
    table: RawTable, rows: pl.DataFrame, column: str | None, patterns: list[str]
) -> pl.DataFrame:
    if not patterns:
        return rows
    if not column:
        raise table.build_schema_error("The option `sample` was given, but the input has no sample column.")
    samples = rows[column].cast(pl.String)
    selected = select_names(samples.drop_nulls().unique(maintain_order=True), patterns, "sample")
    is_selected = samples.is_in(selected).fill_null(False)
    table.record_dropped("rows of other samples", int((~is_selected).sum()))
    return rows.filter(is_selected)


def _add_site_keys(
    table: RawTable, rows: pl.DataFrame, locus: LocusColumns, variant: str | None
) -> pl.DataFrame:
    """Add `_KEY`: the position and alleles, or the ID and alleles if the input has no positions."""
    if not (locus.chromosome and locus.coordinate):
        return rows.with_columns(
            pl.concat_str(parse_identifier(variant), *locus.alleles, separator=":").alias(_KEY)
        )
    chromosome = normalize_chromosome(pl.col(locus.chromosome))
    rows = rows.with_columns(locus.compute_positions(rows).alias(_POSITION), chromosome.alias(_CHROMOSOME))
    table.require(rows, pl.col(_CHROMOSOME).is_not_null(), locus.chromosome, "is not a chromosome name")
    table.require(
        rows, pl.col(_POSITION).is_not_null(), locus.coordinate, "is not an unambiguous integer position"
    )
    # Without allele columns, only their IDs distinguish two alts at one position.
    details = locus.alleles if locus.alt else [parse_identifier(variant)]
    key = pl.concat_str(_CHROMOSOME, _POSITION, *details, separator=":", ignore_nulls=True)
    return rows.with_columns(key.alias(_KEY))


def _build_counts(rows: pl.DataFrame, pairs: list[ColumnPair]) -> SiteCounts:
    ref, alt = to_count_matrix(rows, [p.ref for p in pairs]), to_count_matrix(rows, [p.alt for p in pairs])
    fields = {field: pl.col(column) for field, column in FIELDS.items() if column in rows.columns}
    if _POSITION in rows.columns:
        fields |= {"position": pl.col(_POSITION), "chromosome": pl.lit(encode_chromosomes(rows[_CHROMOSOME]))}
    if "haplotype" in fields:
        parts = [get_text(name).fill_null("") for name in (_CHROMOSOME, PHASE_SET) if name in rows.columns]
        labels = rows.select(pl.concat_str(parts or pl.repeat("", pl.len()), separator=":")).to_series()
        # Phase sets are numbered in order of first appearance.
        indices = labels.cast(pl.Enum(labels.unique(maintain_order=True))).to_physical()
        fields["phase_set"] = pl.lit(indices.cast(pl.Int64))
    arrays = {c.name: np.array(c.to_numpy()) for c in rows.select(**fields)}
    return SiteCounts(AlleleCountMatrix(ref, alt, tuple(pair.sample or "reads" for pair in pairs)), **arrays)
