"""The calls of VCF records: one row for each record and sample, with that sample's own two alleles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from birdbin.io.sites.genotypes import convert_genotype_quality, parse_genotypes


@dataclass(frozen=True)
class Calls:
    """The calls of a batch of records, ordered by record and then by sample.

    Attributes
    ----------
    records
        The fixed columns, by their VCF names.
    cells
        The text of each sample's column. Without samples, each record is one call that has no fields.
    """

    records: pl.DataFrame
    cells: Sequence[pl.Series]

    def __len__(self) -> int:
        return len(self.records) * max(len(self.cells), 1)

    @cached_property
    def record_indices(self) -> pl.Series:
        """The index in `records` of each call."""
        return pl.int_range(len(self), dtype=pl.UInt32, eager=True) // max(len(self.cells), 1)

    @cached_property
    def sample_indices(self) -> pl.Series:
        """The index in `cells` of each call."""
        return pl.int_range(len(self), dtype=pl.UInt32, eager=True) % max(len(self.cells), 1)

    @cached_property
    def keys(self) -> set[str]:
        """The FORMAT keys of any record."""
        return {key for keys in self._formats.values() for key in keys}

    @cached_property
    def genotypes(self) -> pl.DataFrame:
        """The fields of `Genotype`, and the ``genotype`` as written."""
        text = self.get_field("GT", keep_missing=True).alias("genotype")
        return parse_genotypes(text).with_columns(text)

    @cached_property
    def alleles(self) -> pl.Series:
        """The list of alleles of each record, REF first."""
        return self.records.select(pl.concat_str("REF", "ALT", separator=",").str.split(",")).to_series()

    def get_field(self, key: str, *, keep_missing: bool = False) -> pl.Series:
        """Return the text of the FORMAT field `key` in each call; null if it is absent or ``.``."""
        if key not in self.keys:
            return pl.repeat(None, len(self), dtype=pl.String, eager=True).alias(key)
        by_format = {text: keys.index(key) for text, keys in self._formats.items() if key in keys}
        indices = self.records["FORMAT"].replace_strict(by_format, default=None, return_dtype=pl.Int32)
        values = self._values.list.get(indices.gather(self.record_indices), null_on_oob=True).alias(key)
        return values if keep_missing else values.set(values == ".", None)

    def get_info(self, key: str) -> pl.Series:
        """Return the text of the INFO field `key` of each call's record."""
        values = self.records["INFO"].str.extract(rf"(?:^|;){key}=([^;]*)").alias(key)
        return values.set(values == ".", None).gather(self.record_indices)

    def describe(self) -> pl.DataFrame:
        """Return `genotypes` with each call's locus, alleles, phase set and heterozygous probability.

        ``low`` and ``high`` index a heterozygote's two alleles, and are 0 and 1 for any other call.
        ``ref`` and ``alt`` are those alleles, except that any other call keeps all of ALT.
        """
        is_heterozygous = pl.col("status").is_null() & pl.col("low").is_not_null()
        calls = self.genotypes.with_columns(
            low=pl.when(is_heterozygous).then("low").otherwise(0),
            high=pl.when(is_heterozygous).then("high").otherwise(1),
            sample_index=self.sample_indices,
            record_index=self.record_indices,
        )
        alleles = self.alleles.explode()
        allele_count = self.alleles.list.len()
        offset = pl.lit((allele_count.cum_sum() - allele_count).gather(self.record_indices))
        is_listed = pl.col("high") < pl.col("allele_count")

        def get_allele(index: str) -> pl.Expr:
            return pl.lit(alleles).gather(pl.when(is_listed).then(offset + pl.col(index)))

        calls = calls.with_columns(allele_count=allele_count.gather(self.record_indices))
        return calls.with_columns(
            ref=get_allele("low"),
            alt=pl.when(is_heterozygous)
            .then(get_allele("high"))
            .otherwise(self.records["ALT"].gather(self.record_indices)),
            is_filtered=_is_failed(self.records["FILTER"]).gather(self.record_indices)
            | _is_failed(self.get_field("FT")),
            phase_set=self.get_field("PS").fill_null(self.get_field("PSL").str.extract(r"([^,.][^,]*)")),
            probability=self._compute_probabilities(calls),
        )

    @cached_property
    def _formats(self) -> Mapping[str, list[str]]:
        formats = self.records["FORMAT"].drop_nulls().unique() if self.cells else ()
        return {text: text.split(":") for text in formats}

    @cached_property
    def _values(self) -> pl.Series:
        order = self.sample_indices * len(self.records) + self.record_indices
        return pl.concat([cell.cast(pl.String) for cell in self.cells]).gather(order).str.split(":")

    def _compute_probabilities(self, calls: pl.DataFrame) -> pl.Series:
        """Return the probability of each heterozygous call: from GP, else from GQ, else from PL."""
        is_heterozygous = calls["status"].is_null()
        quality = self.get_field("GQ").cast(pl.Float64, strict=False).set(~is_heterozygous, None)
        probabilities = convert_genotype_quality(quality)
        is_diploid = is_heterozygous & calls["expected"].is_null()
        indices = calls["high"].cast(pl.Int64) * (calls["high"] + 1) // 2 + calls["low"]  # VCF's order
        for key, is_needed in (("PL", is_diploid & probabilities.is_null()), ("GP", is_diploid)):
            if key in self.keys and len(rows := is_needed.arg_true()):
                values = self.get_field(key).gather(rows).str.split(",")
                values = values.cast(pl.List(pl.Float64), strict=False)
                # Before VCF 4.3, GP was phred-scaled too.
                is_phred = key == "PL" or (values.list.max() > 1).any()
                weights = values.list.eval(10 ** (-pl.element() / 10)) if is_phred else values
                called = weights.list.get(indices.gather(rows), null_on_oob=True) / weights.list.sum()
                is_valid = called.is_between(0, 1) & (weights.list.len() > 2)
                probabilities.scatter(rows.filter(is_valid), called.filter(is_valid))
        return probabilities


def _is_failed(filters: pl.Series) -> pl.Series:
    return ~filters.str.to_uppercase().is_in(["PASS", "."]).fill_null(True)


def join_split_calls(
    calls: pl.DataFrame, locus: Sequence[str], depths: tuple[str, str] | None = None
) -> pl.DataFrame:
    """Restore the ``1/2`` genotypes that ``bcftools norm -m-`` split into two records.

    Each half seems heterozygous for a reference allele that the sample lacks. Both get the two alts.

    Parameters
    ----------
    calls
        The result of `Calls.describe`.
    locus
        The columns of `calls` that identify a position.
    depths
        The columns of ref and alt depths, if any. The halves of one call have the same ref depth.
    """
    keys = [*locus, "sample_index", *(depths or ())[:1]]
    halves = calls.with_row_index("row").filter("has_one_alt")
    halves = halves.filter(pl.len().over(keys) == 2)
    is_first = pl.struct(keys).is_first_distinct()
    pairs = halves.filter(is_first).join(halves.filter(~is_first), on=keys, suffix="_2", nulls_equal=True)
    # Normalization trims the halves' alleles separately, so each gets back the other's longer suffix.
    first = pl.col("alt") + pl.col("ref_2").str.slice(pl.col("ref").str.len_chars())
    second = pl.col("alt_2") + pl.col("ref").str.slice(pl.col("ref_2").str.len_chars())
    pairs = pairs.filter(first != second, pl.col("haplotype") * pl.col("haplotype_2") <= 0)
    if pairs.is_empty():
        return calls
    joined = pairs.select(
        *([pl.col(depths[1]).alias(depths[0]), pl.col(f"{depths[1]}_2").alias(depths[1])] if depths else []),
        ref=first,
        alt=second,
        genotype=pl.col("haplotype_2").replace_strict({0: "1/2", -1: "1|2", 1: "2|1"}),
        haplotype="haplotype_2",
        status=None,
        is_filtered=pl.col("is_filtered") | pl.col("is_filtered_2"),
        probability=pl.max_horizontal("probability", "probability_2"),
    )
    rows = np.concatenate([pairs["row"], pairs["row_2"]])
    updates = pl.concat([joined, joined]).cast({name: calls.schema[name] for name in joined.columns})
    return (
        calls.with_row_index("row")
        .update(updates.with_columns(row=rows), on="row", include_nulls=True)
        .drop("row")
    )
