"""Counts in a VCF: at each sample's heterozygous sites, or for every alt in a reporter assay's libraries."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.io import limits
from birdbin.io.detection.header import Header
from birdbin.io.detection.schemas import VcfSchema
from birdbin.io.detection.sites import detect_vcf_schema
from birdbin.io.files.cells import INVALID_COUNT
from birdbin.io.files.table import LINE, UNUSED_ROLE, RawTable
from birdbin.io.files.vcf import FIXED_COLUMNS
from birdbin.io.sites.calls import Calls, join_split_calls
from birdbin.io.sites.depths import Depths, find_depths
from birdbin.io.sites.rows import (
    ALT,
    COMPUTED_PAIR,
    FIELDS,
    PHASE_SET,
    REF,
    SiteRows,
    build_label_columns,
    flag_monoallelic,
    select_genotype_fields,
)

_SYMBOLIC_ALLELE = r"^([.*]|<\*>|<NON_REF>)$"


def load_vcf_rows(schema: VcfSchema) -> SiteRows:
    """Return one row for each record and selected sample, with the depths of that sample's two alleles."""
    table = schema.table
    calls = _load_calls(schema)
    records, depths = calls.records, _find_depths(schema, calls, table.notes)
    rows = calls.describe().with_columns(records.select(LINE, "#CHROM", "POS")[calls.record_indices])
    table.require(rows, pl.col("ref").is_not_null(), "genotype", "names an allele that ALT does not have")
    rows = _add_counts(table, rows, depths, rows["low"], rows["high"])
    if (records.select("#CHROM", "POS").is_duplicated()).any():
        rows = join_split_calls(rows, ["#CHROM", "POS"], (REF, ALT))
    status = pl.coalesce(
        pl.when(pl.col("genotype").is_null()).then(flag_monoallelic(REF, ALT)).otherwise("status"),
        pl.when("is_filtered").then(pl.lit("filtered")),
    )
    has_probabilities = rows["probability"].null_count() < len(rows)
    columns = rows.select(
        *(
            [pl.lit(_get_sample_names(schema)).gather("sample_index"), pl.col("genotype")]
            if calls.cells
            else []
        ),
        *(REF, ALT, pl.col("phase_set").alias(PHASE_SET)),
        *select_genotype_fields(rows),
        *([pl.col("probability").alias(FIELDS["heterozygous_probability"])] if has_probabilities else []),
        *build_label_columns("alt", status),
    )
    annotations = records[calls.record_indices].with_columns(REF=rows["ref"], ALT=rows["alt"])
    names = dict(zip(FIXED_COLUMNS, schema.fixed_columns, strict=False))
    roles = dict.fromkeys(schema.samples, "genotypes and counts")
    return SiteRows(
        annotations.rename(names).with_columns(columns),
        [COMPUTED_PAIR],
        dict.fromkeys(schema.fixed_columns[8:], "format"),
        roles | dict.fromkeys(schema.other_samples, UNUSED_ROLE),
    )


def unpivot_vcf(table: RawTable) -> RawTable:
    """Return a VCF as a long table of counts, with one row for each alt and sample; any other `table` as is.

    The samples are a reporter assay's libraries, so their genotypes are ignored.
    """
    if not (schema := detect_vcf_schema(table, [])):
        return table
    if not schema.samples:
        raise InvalidInputError("The VCF has no samples; expected one for each DNA and RNA library.")

    def iter_batches(count_columns: Collection[str]) -> Iterator[pl.DataFrame]:
        rows = _count_alts(schema, _load_calls(schema), table.notes)
        table.record_dropped("calls that fail FILTER or FT", rows["is_filtered"].sum())
        yield rows.filter(~pl.col("is_filtered")).drop("is_filtered")

    first_calls = _build_calls(schema, table.head.with_row_index(LINE))
    head = _list_alts(schema, first_calls).select("variant", "chrom", "pos", "ref", "alt", "sample")
    head = head.with_columns(ref_count=pl.lit("0"), alt_count=pl.lit("0"))
    return replace(table, head=head, iter_batches=iter_batches, header=Header(0, head.columns))


def _list_alts(schema: VcfSchema, calls: Calls) -> pl.DataFrame:
    """Return one row for each call and alt, with the ``call`` index and the alt's index ``high``."""
    names = {"ID": "variant", "#CHROM": "chrom", "POS": "pos", "REF": "ref", LINE: LINE}
    rows = calls.records.select(list(names)).rename(names)[calls.record_indices].with_row_index("call")
    rows = rows.with_columns(
        alt=calls.alleles.list.slice(1).gather(calls.record_indices),
        sample=_get_sample_names(schema).gather(calls.sample_indices),
    )
    rows = rows.with_columns(high=pl.int_ranges(1, pl.col("alt").list.len() + 1)).explode("alt", "high")
    return rows.filter(~pl.col("alt").str.contains(_SYMBOLIC_ALLELE))


def _count_alts(schema: VcfSchema, calls: Calls, notes: list[str]) -> pl.DataFrame:
    rows, depths = _list_alts(schema, calls), _find_depths(schema, calls, notes)
    rows = rows.with_columns(calls.describe().select("allele_count", "is_filtered")[rows["call"]])
    rows = _add_counts(schema.table, rows, depths.take(rows["call"]), rows["high"] * 0, rows["high"])
    names = ("variant", "chrom", "pos", "ref", "alt", "sample")
    return rows.select(
        *names, pl.col(REF).alias("ref_count"), pl.col(ALT).alias("alt_count"), LINE, "is_filtered"
    )


def _load_calls(schema: VcfSchema) -> Calls:
    table, samples = schema.table, schema.samples
    limit = limits.Limit(limits.SITES.maximum // max(len(samples), 1), f"records of {len(samples)} samples")
    records = table.load(row_limit=limit, exclude=schema.other_samples)
    for column in (*schema.fixed_columns[3:5], *samples):
        if records[column].has_nulls():
            table.require(
                records,
                pl.col(column).is_not_null(),
                column,
                "is not valid in VCF. The line may be truncated",
            )
    return _build_calls(schema, records)


def _build_calls(schema: VcfSchema, records: pl.DataFrame) -> Calls:
    fixed = zip(schema.fixed_columns, FIXED_COLUMNS, strict=False)
    columns = (pl.col(column).cast(pl.String).alias(name) for column, name in fixed)
    return Calls(records.select(*columns, LINE), [records[column] for column in schema.samples])


def _get_sample_names(schema: VcfSchema) -> pl.Series:
    """Return the selected samples' names. One that is named as a fixed column has another column name."""
    return pl.Series("sample", [schema.table.header.duplicates.get(name, name) for name in schema.samples])


def _find_depths(schema: VcfSchema, calls: Calls, notes: list[str]) -> Depths:
    return find_depths(calls, len(schema.samples) + len(schema.other_samples), notes)


def _add_counts(
    table: RawTable, rows: pl.DataFrame, depths: Depths, low: pl.Series, high: pl.Series
) -> pl.DataFrame:
    """Add the `depths` of the alleles with indices `low` and `high`, as `REF` and `ALT`."""
    ref, alt = depths.get_counts(rows["allele_count"], low, high)
    rows = rows.with_columns(ref.alias(REF), alt.alias(ALT))
    table.require(
        rows.with_columns(depths.text.alias(depths.name)),
        (pl.col(REF) != INVALID_COUNT) & (pl.col(ALT) != INVALID_COUNT),
        depths.name,
        "does not hold whole numbers of reads",
    )
    return rows
