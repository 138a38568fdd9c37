"""Allelic depths of VCF calls, in the fields of any common variant caller."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.io.files.cells import parse_counts
from birdbin.io.sites.calls import Calls


@dataclass(frozen=True)
class Depths:
    """The depths of each call, from the fields called `name`.

    Attributes
    ----------
    text
        Comma-separated depths, REF first.
    local_alleles
        Where a call has depths for only some alleles (VCF 4.5), their comma-separated indices.
    """

    name: str
    text: pl.Series
    local_alleles: pl.Series | None = None

    def take(self, rows: pl.Series) -> Depths:
        """Return the depths of the calls `rows`."""
        local_alleles = None if self.local_alleles is None else self.local_alleles.gather(rows)
        return Depths(self.name, self.text.gather(rows), local_alleles)

    def is_complete(self, allele_count: pl.Series) -> pl.Series:
        """Return whether each call has one depth for each allele. Others cannot be assigned to alleles."""
        if self.local_alleles is not None:
            allele_count = _count_values(self.local_alleles).fill_null(allele_count)
        return (_count_values(self.text) == allele_count).fill_null(False)

    def get_counts(self, allele_count: pl.Series, *allele_indices: pl.Series) -> list[pl.Series]:
        """Return the depths of each of `allele_indices`, as `parse_counts` does; null if any is missing."""
        values = self.text.set(~self.is_complete(allele_count), None).str.split(",")
        counts = [
            parse_counts(values.list.get(self._localize(indices), null_on_oob=True).alias("depth"), ".")
            for indices in allele_indices
        ]
        is_missing = reduce(or_, (column.is_null() for column in counts))
        return [column.cast(pl.Int64).set(is_missing, None) for column in counts]

    def _localize(self, indices: pl.Series) -> pl.Series:
        if self.local_alleles is None:
            return indices
        preceding = ("," + self.local_alleles + ",").str.split("," + indices.cast(pl.String) + ",")
        return preceding.list.first().str.count_matches(",").cast(indices.dtype).fill_null(indices)


def find_depths(calls: Calls, sample_count: int, notes: list[str]) -> Depths:
    """Return the first kind of depths that fits any call. Unless it is AD, add a note to `notes`.

    INFO sums over samples, so it is read only if `sample_count`, that of the whole file, is at most 1.
    """
    allele_count = calls.alleles.list.len().gather(calls.record_indices)
    for depths in _iter_candidates(calls, sample_count):
        if depths.text.null_count() < len(calls) and depths.is_complete(allele_count).any():
            if depths.name != "AD":
                unused = ", not from AD" if depths.name == "AS" and "AD" in calls.keys else ""
                notes.append(f"Counts were read from {depths.name}{unused}.")
            return depths
    raise InvalidInputError(
        "The VCF has no AD (allelic depths) with one depth for each allele, nor AS, LAD, or RO and AO, so it "
        "holds no counts. To count reads at its genotypes, use `birdbin count-alleles`."
    )


def _iter_candidates(calls: Calls, sample_count: int) -> Iterator[Depths]:
    if "AS" in calls.keys:  # RASQUAL's reads of the assay. Beside it, AD holds the genotyping reads.
        yield Depths("AS", calls.get_field("AS"))
    if "LAD" in calls.keys:
        local = calls.get_field("LAD")
        alleles = ("0," + calls.get_field("LAA")).fill_null("0").set(local.is_null(), None)
        yield Depths("LAD", local.fill_null(calls.get_field("AD")), alleles)
    yield from _iter_common_candidates(calls.get_field, "")
    if sample_count <= 1:
        yield Depths("INFO AS", calls.get_info("AS"))
        yield from _iter_common_candidates(calls.get_info, "INFO ")


def _iter_common_candidates(get_field: Callable[[str], pl.Series], prefix: str) -> Iterator[Depths]:
    yield Depths(f"{prefix}AD", depths := get_field("AD"))
    yield Depths(f"{prefix}RD and AD", get_field("RD") + "," + depths)  # VarScan
    yield Depths(f"{prefix}RO and AO", get_field("RO") + "," + get_field("AO"))  # freebayes
    strands = _parse_integers(get_field("DP4")).list  # samtools: ref forward and reverse, then alt
    ref, alt = strands.head(2).list.sum(), strands.slice(2).list.sum()
    text = ref.cast(pl.String) + "," + alt.cast(pl.String)
    yield Depths(f"{prefix}DP4", text.set(strands.drop_nulls().list.len() != 4, None))
    for total, alts in (("DP", "AD"), ("NR", "NV")):  # NR and NV are those of Platypus.
        ref = get_field(total).cast(pl.Int64, strict=False) - _parse_integers(get_field(alts)).list.sum()
        yield Depths(f"{prefix}{alts} (alt) and {total} (total)", ref.cast(pl.String) + "," + get_field(alts))


def _parse_integers(text: pl.Series) -> pl.Series:
    return text.str.split(",").cast(pl.List(pl.Int64), strict=False)


def _count_values(text: pl.Series) -> pl.Series:
    return text.str.count_matches(",", literal=True) + 1
