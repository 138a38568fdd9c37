"""Conversion of result tables to the layouts of other tools."""

from typing import Any

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.detection.column_roles import find_column
from birdbin.io.detection.sample_names import normalize_name
from birdbin.io.files.cells import get_text
from birdbin.io.positions import LocusColumns, parse_identifier
from birdbin.results.result import Result

_SPDI_PATTERN = r"^[A-Za-z0-9_.]+:[0-9]+:[ACGTacgt]*:[ACGTacgt]*$"
_POSITION = "\0position"
_MIN_PROBABILITY = 1e-300  # the floor before taking a logarithm
_EFFECT_COLUMNS = ["log2_effect", "log2_low", "log2_high"]


def to_bed(table: pl.DataFrame, result: Result) -> pl.LazyFrame:
    """Return BED6 columns, then the result columns. The score is 1000 × (1 - q)."""
    locus = LocusColumns.from_names(table.columns)
    if not (locus.chromosome and locus.coordinate):
        raise InvalidInputError("BED needs each site's chromosome and position, which the input lacked.")
    ref_length = get_text(locus.ref).str.len_chars().clip(1).fill_null(1)
    result_columns = table.columns[table.columns.index("status") :]
    sample, variant = find_column(table.columns, "sample"), find_column(table.columns, "variant")
    located, position = table.lazy().with_columns(locus.position.alias(_POSITION)), pl.col(_POSITION)
    return located.select(
        pl.col(locus.chromosome).alias("#chrom"),
        (position - 1).alias("start"),
        (position - 1 + ref_length).alias("end"),
        pl.coalesce(parse_identifier(variant), locus.format_label(position)).alias("name"),
        (1000 * (1 - pl.col("q_value").cast(pl.Float64))).round().fill_null(0).cast(pl.Int64).alias("score"),
        pl.lit(".").alias("strand"),
        *([pl.col(sample).alias("sample")] if sample and sample not in result_columns else []),
        *result_columns,
    )


def to_bird(table: pl.DataFrame, result: Result) -> pl.LazyFrame:
    """Return the ID, median, interval and P(regulatory) of each tested variant, on the scale of θ."""
    is_tested = _require_columns(table, "BIRD's own output", [*_EFFECT_COLUMNS, "prob_regulatory"])
    keys = table.select(pl.col("variant", "^condition$").filter(is_tested))
    if keys.n_unique() > keys["variant"].n_unique():
        raise InvalidInputError(
            "BIRD's own output has no column for the condition, and this result has several."
        )
    thetas = (pl.lit(2.0).pow(pl.col(name)).alias(name) for name in _EFFECT_COLUMNS)
    return table.lazy().filter(is_tested).select("variant", *thetas, "prob_regulatory")


def to_igvf(table: pl.DataFrame, result: Result) -> pl.LazyFrame:
    """Return IGVF's reporter variant table. Its schema has no nulls, so untested variants are omitted."""
    required = [*_EFFECT_COLUMNS, "prob_regulatory", "p_value", "q_value"]
    is_tested = _require_columns(table, "IGVF's table", required)
    spdi = _get_spdi(table, is_tested)
    counts_per_million = _compute_counts_per_million(result)
    others = table.lazy().drop(counts_per_million.collect_schema().names(), strict=False)
    tested = pl.concat([others, counts_per_million], how="horizontal").filter(is_tested)
    ref, alt = (spdi.str.split(":").list.get(index).str.to_uppercase().replace("", "0") for index in (2, 3))
    offset = next(
        (pl.col(name) for name in table.columns if normalize_name(name) == "variantpos"), pl.lit(-1)
    )
    return tested.select(
        variant_id=spdi,
        log2FoldChange="log2_effect",
        inputCountRef="dna_ref",
        outputCountRef="rna_ref",
        inputCountAlt="dna_alt",
        outputCountAlt="rna_alt",
        minusLog10PValue=pl.col("p_value").clip(_MIN_PROBABILITY).log10().abs(),
        minusLog10QValue=pl.col("q_value").clip(_MIN_PROBABILITY).log10().abs(),
        postProbEffect="prob_regulatory",
        CI_lower_95="log2_low",
        CI_upper_95="log2_high",
        variantPos=offset.cast(pl.Int64, strict=False).fill_null(-1).clip(-1),
        refAllele=ref,
        altAllele=alt,
    )


def _require_columns(table: pl.DataFrame, title: str, required: list[str]) -> pl.Expr:
    """Raise if a `required` column is all null; return a mask of the rows that have all of them."""
    if missing := [name for name in required if table[name].null_count() == len(table)]:
        raise InvalidInputError(
            f"{title} needs {format_list(missing)}, which this result lacks. The method `bird` reports them."
        )
    return pl.all_horizontal(pl.col(required).is_not_null())


def _get_spdi(table: pl.DataFrame, is_tested: pl.Expr) -> pl.Expr:
    """Return the column named SPDI, or else the IDs. Positions alone do not identify the assembly."""
    column = next((name for name in table.columns if normalize_name(name) == "spdi"), "variant")
    spdi = get_text(column).fill_null("")
    invalid = (
        table.lazy().filter(is_tested & ~spdi.str.contains(_SPDI_PATTERN)).select(spdi).head(1).collect()
    )
    if len(invalid):
        raise InvalidInputError(
            f"IGVF's table needs SPDI IDs such as NC_000001.11:10449199:G:A, and '{invalid.item()}' is not "
            "one. Use them as the variant IDs, or add a column named SPDI to the input."
        )
    return spdi


def _compute_counts_per_million(result: Result[Any]) -> pl.LazyFrame:
    """Return each allele's counts per million of the whole library, averaged over replicates."""
    means = {}
    sizes = {
        name: n
        for source in result.summary.get("inputs", [])
        for name, n in source.get("library_sizes", {}).items()
    }
    for material in ("DNA", "RNA"):
        samples = [s for s in result.summary["samples"] if s["material"] == material and s["reads"]]
        for allele in ("ref", "alt"):
            scaled = (
                pl.col(f"{sample['name']}_{allele}") * (1e6 / sizes.get(sample["name"], sample["reads"]))
                for sample in samples
            )
            means[f"{material.lower()}_{allele}"] = pl.mean_horizontal(scaled)
    return result.lazy_tables["replicates"].lazy().select(**means)
