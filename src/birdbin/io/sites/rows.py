"""The intermediate form to which every layout of sites is converted."""

from dataclasses import dataclass, field

import polars as pl

from birdbin.io.detection.allele_columns import ColumnPair

STATUS, ALLELE, PHASE_SET = "\0status", "\0allele", "\0phase set"
FIELDS = {
    name: f"\0{name}"
    for name in (
        *("expected", "genomic_reads", "dosage"),
        *("haplotype", "counts_reference", "heterozygous_probability"),
    )
}
"""The internal column for each of these fields of `SiteCounts`, if a layout has it."""

REF, ALT = "\0ref", "\0alt"
COMPUTED_PAIR = ColumnPair("", REF, ALT)


@dataclass(frozen=True)
class SiteRows:
    """Loaded sites, with one row for each site and sample.

    Attributes
    ----------
    rows
        The input's columns, with `STATUS` (null for a usable row) and `ALLELE`.
    pairs
        The count columns of each replicate.
    consumed_roles, passthrough_roles
        The roles of the columns that are not copied to the result, and of those that are.
    """

    rows: pl.DataFrame
    pairs: list[ColumnPair]
    consumed_roles: dict[str, str]
    passthrough_roles: dict[str, str] = field(default_factory=dict)


def build_label_columns(allele: pl.Expr | str = "alt", status: pl.Expr | None = None) -> list[pl.Expr]:
    """Return `allele`, the counted allele, as `ALLELE`, and `status` as `STATUS`."""
    return [
        (pl.lit(allele) if isinstance(allele, str) else allele).alias(ALLELE),
        (pl.lit(None, pl.String) if status is None else status).alias(STATUS),
    ]


def select_genotype_fields(genotypes: pl.DataFrame) -> list[pl.Series]:
    """Return the haplotypes of parsed `genotypes` if any is phased, and the dosages if any is polyploid."""
    haplotype, expected = genotypes["haplotype"].cast(pl.Int64), genotypes["expected"]
    columns = [haplotype] * (haplotype != 0).any() + [expected] * expected.is_not_null().any()
    return [column.alias(FIELDS[column.name]) for column in columns]


def flag_monoallelic(ref: str, alt: str) -> pl.Expr:
    """Return the status for rows without a genotype, where only reads of both alleles show heterozygosity."""
    return pl.when((pl.col(ref) == 0) | (pl.col(alt) == 0)).then(pl.lit("one_allele_only"))
