"""Genotypes of any ploidy and phase, in VCF's notation or as bases or labels."""

import re
from typing import NamedTuple

import polars as pl

_ALLELE = r"(?:\d{1,9}|[acgt]+|\.)"
_GENOTYPE = re.compile(rf"[/|]?{_ALLELE}(?:[/|]{_ALLELE})*")


class Genotype(NamedTuple):
    """A parsed genotype.

    Attributes
    ----------
    status
        ``no_genotype`` or ``not_heterozygous``; None for a heterozygote.
    low, high
        The lowest and highest called allele index; None unless alleles are numbered.
    haplotype
        +1 if a phased diploid's higher-numbered allele is first, -1 if it is second, and otherwise 0.
    expected
        The higher-numbered allele's fraction of the copies of a polyploid heterozygote.
    has_one_alt
        Whether it is diploid with one copy of the first alt, as each half of a split ``1/2`` is.
    """

    status: str | None
    low: int | None = None
    high: int | None = None
    haplotype: int = 0
    expected: float | None = None
    has_one_alt: bool = False


_SCHEMA = pl.Schema(
    zip(Genotype._fields, (pl.String, pl.Int32, pl.Int32, pl.Int8, pl.Float64, pl.Boolean), strict=True)
)


def has_genotypes(cells: pl.Series) -> bool:
    """Return whether any of `cells` is like ``0/1``, ``A|G``, ``AG`` or ``het``, unlike ``1`` or ``WT``."""
    pattern = rf"(?i)^[/|]?{_ALLELE}([/|]{_ALLELE})+$|^het|^hom|^[acgt]{{2}}$"
    return cells.cast(pl.String).unique().str.contains(pattern).any()


def convert_genotype_quality(quality: pl.Series) -> pl.Series:
    """Return the probability that a call with the phred-scaled `quality` is right."""
    return (1 - 10 ** (-quality / 10)).clip(1 / 3, 1)  # The call is the most probable of three genotypes.


def parse_genotypes(genotypes: pl.Series) -> pl.DataFrame:
    """Return the fields of `Genotype` for each of `genotypes`. Each distinct value is parsed once."""
    text = genotypes.cast(pl.String).fill_null("")
    distinct = text.unique()
    parsed = pl.DataFrame([_parse_genotype(value) for value in distinct], _SCHEMA, orient="row")
    return parsed[text.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32)]


def _parse_genotype(text: str) -> Genotype:
    text = re.sub(r"^([acgt])([acgt])$", r"\1/\2", text.lower())
    if text.startswith(("het", "hom")):
        return Genotype(None if text.startswith("het") else "not_heterozygous")
    if not _GENOTYPE.fullmatch(text):
        return Genotype("no_genotype")
    alleles = re.findall(_ALLELE, text)
    status = "no_genotype" if "." in alleles else None if len(set(alleles)) == 2 else "not_heterozygous"
    if any(map(str.isalpha, alleles)) or set(alleles) == {"."}:
        return Genotype(status)
    indices = [0 if allele == "." else int(allele) for allele in alleles]
    low, high, is_diploid = min(indices), max(indices), len(indices) == 2
    return Genotype(
        status,
        low,
        high,
        (indices[0] > indices[1]) - (indices[0] < indices[1]) if is_diploid and "/" not in text else 0,
        indices.count(high) / len(indices) if not (status or is_diploid) else None,
        is_diploid and (low, high) == (0, 1),
    )
