"""Sites with columns of allele counts: plain tables, and the output of most tools."""

from collections.abc import Callable
from itertools import pairwise

import polars as pl

from birdbin.io import limits
from birdbin.io.count_columns import check_paired_counts
from birdbin.io.detection.schemas import SiteCountSchema
from birdbin.io.files.cells import is_missing, parse_decimal
from birdbin.io.files.table import is_internal
from birdbin.io.sites.genotypes import convert_genotype_quality, has_genotypes, parse_genotypes
from birdbin.io.sites.reshape import unpivot_samples
from birdbin.io.sites.rows import (
    FIELDS,
    PHASE_SET,
    SiteRows,
    build_label_columns,
    flag_monoallelic,
    select_genotype_fields,
)

type _Conversion = Callable[[pl.Series], pl.Series] | None

_NUMERIC_ANNOTATIONS: dict[
    str, tuple[str, int, int, _Conversion]
] = {  # by role: the field of `SiteCounts`, the value's range, and its conversion
    "expected ref fraction": ("expected", 0, 1, lambda fraction: 1 - fraction),
    "expected alt fraction": ("expected", 0, 1, None),
    "dosage": ("dosage", 1, 1000, None),
    "genotype quality": ("heterozygous_probability", 0, 10**6, convert_genotype_quality),
    "heterozygous probability": ("heterozygous_probability", 0, 1, None),
}


def load_count_rows(schema: SiteCountSchema) -> SiteRows:
    """Load the counts and annotations that `schema` names."""
    table, first, annotations = schema.table, schema.pairs[0], schema.annotations
    rows = table.load(schema.count_roles, limits.SITES)
    if schema.total:
        given, computed = (first.alt, first.ref) if is_internal(first.ref) else (first.ref, first.alt)
        check_paired_counts(table, rows, [(schema.total, given)])
        rows = rows.with_columns((pl.col(schema.total) - pl.col(given)).alias(computed))
        table.require(rows, pl.col(computed) >= 0, given, f"is more than the total in '{schema.total}'")
    for pair in schema.pairs:
        if pair.ref in schema.strands:
            check_paired_counts(table, rows, pairwise(schema.strands[pair.ref] + schema.strands[pair.alt]))
    rows = rows.with_columns(
        (pl.col(forward).cast(pl.Int64) + pl.col(reverse)).alias(name)
        for name, (forward, reverse) in schema.strands.items()
    )
    check_paired_counts(table, rows, ((pair.ref, pair.alt) for pair in schema.pairs))
    for role, (field, minimum, maximum, convert) in _NUMERIC_ANNOTATIONS.items():
        if column := annotations.get(role):
            number = parse_decimal(pl.col(column))
            is_valid = number.is_between(minimum, maximum).fill_null(False) | is_missing(pl.col(column))
            table.require(
                rows, is_valid, column, f"is not a number from {minimum} to {maximum}, as the {role} must be"
            )
            values = rows.select(number).to_series()
            rows = rows.with_columns((convert(values) if convert else values).alias(FIELDS[field]))
    if schema.genomic:
        ref = pl.sum_horizontal(pair.ref for pair in schema.genomic).cast(pl.Float64)
        alt = pl.sum_horizontal(pair.alt for pair in schema.genomic).cast(pl.Float64)
        rows = rows.with_columns(
            (alt / (ref + alt)).alias(FIELDS["expected"]), (ref + alt).alias(FIELDS["genomic_reads"])
        )
    status = flag_monoallelic(first.ref, first.alt) if schema.includes_homozygotes else None
    roles = {column: role for role, column in annotations.items() if role not in ("phase set", "genotype")}
    if (genotype := annotations.get("genotype")) and has_genotypes(rows[genotype]):
        genotypes, roles[genotype] = parse_genotypes(rows[genotype]), "genotype"
        rows = rows.with_columns(c for c in select_genotype_fields(genotypes) if c.name not in rows.columns)
        status = pl.lit(genotypes["status"])
    if phase_set := annotations.get("phase set"):
        rows = rows.with_columns(pl.col(phase_set).alias(PHASE_SET))
    if schema.counted_allele == "maternal":
        rows = rows.with_columns(pl.lit(1, pl.Int64).alias(FIELDS["haplotype"]))
    rows = rows.with_columns(build_label_columns(schema.counted_allele, status))
    return SiteRows(*unpivot_samples(table, rows, schema.samples), schema.count_roles, roles)
