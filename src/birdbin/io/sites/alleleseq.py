"""AlleleSeq's table: the reads of each base, with the genotype and any parental alleles."""

import polars as pl

from birdbin.io import limits
from birdbin.io.detection.schemas import AlleleSeqSchema
from birdbin.io.files.cells import get_text
from birdbin.io.sites.rows import ALT, COMPUTED_PAIR, FIELDS, REF, SiteRows, build_label_columns

_IUPAC_HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
_GENOTYPE_ROLES = {"cgtyp": "genotype", "matall": "maternal allele", "patall": "paternal allele"}
_HAPLOTYPE_ROLES = {"hap1allele": "haplotype 1 allele", "hap2allele": "haplotype 2 allele"}


def load_alleleseq_rows(schema: AlleleSeqSchema) -> SiteRows:
    """Count the maternal allele at phased sites, and the non-reference allele at the others."""
    table, columns = schema.table, schema.columns
    count_columns = {base: columns[f"c{base.lower()}"] for base in "ACGT"}
    rows = table.load(count_columns.values(), limits.SITES)
    for column in count_columns.values():
        table.require(rows, pl.col(column).is_not_null(), column, "or NA is not a number of reads")
    roles = _GENOTYPE_ROLES | _HAPLOTYPE_ROLES
    ref = get_text(columns.get("ref") or columns["refallele"]).str.to_uppercase()
    genotype, maternal, paternal, *haplotypes = (
        get_text(columns.get(key)).str.to_uppercase() for key in roles
    )
    # AlleleSeq2 assigns unphased variants to haplotypes at random, so their order is not taken as phase.
    bases = pl.concat_str(haplotypes)
    alleles = pl.coalesce(
        genotype.replace_strict(_IUPAC_HETEROZYGOTES, default=None, return_dtype=pl.String),
        pl.when(bases.str.contains("^[ACGT]{2}$") & (haplotypes[0] != haplotypes[1])).then(bases),
    )
    is_phased = (maternal.is_in([*"ACGT"]) & paternal.is_in([*"ACGT"]) & (maternal != paternal)).fill_null(
        False
    )
    first, second = alleles.str.head(1), alleles.str.tail(1)
    counted = pl.when(is_phased).then(maternal).when(second == ref).then(first).otherwise(second)
    other = pl.when(is_phased).then(paternal).when(second == ref).then(second).otherwise(first)

    def get_reads(allele: pl.Expr) -> pl.Expr:
        return pl.coalesce(pl.when(allele == base).then(column) for base, column in count_columns.items())

    rows = rows.with_columns(
        get_reads(other).alias(REF),
        get_reads(counted).alias(ALT),
        is_phased.cast(pl.Int64).alias(FIELDS["haplotype"]),
        counted.eq_missing(ref).alias(FIELDS["counts_reference"]),
        *build_label_columns(
            pl.when(is_phased).then(pl.lit("maternal")).otherwise(pl.lit("alt")),
            pl.when(alleles.is_null()).then(pl.lit("not_heterozygous")),
        ),
    )
    count_roles = {column: f"counts of {base}" for base, column in count_columns.items()}
    return SiteRows(
        rows,
        [COMPUTED_PAIR],
        count_roles,
        {columns[key]: role for key, role in roles.items() if key in columns},
    )
