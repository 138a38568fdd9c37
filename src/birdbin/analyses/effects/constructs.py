"""The tables ``interactions`` and ``combined``, which relate the constructs that carry a variant."""

import numpy as np
import polars as pl

from birdbin.analyses.labels import label_calls
from birdbin.data.datasets import ReporterDataset
from birdbin.io.detection.constructs import list_construct_variants
from birdbin.models.calling import call_at_fdr
from birdbin.models.haplotypes import combine_windows, estimate_interactions
from birdbin.numerics.arrays import Columns
from birdbin.numerics.fdr import adjust_benjamini_hochberg

_REFERENCE = ["dna_ref", "rna_ref"]  # Constructs with one reference oligo have the same reference reads.


def build_construct_tables(
    dataset: ReporterDataset, table: pl.DataFrame, fdr: float
) -> dict[str, pl.DataFrame]:
    """Return whichever of the two tables the library and the method of the result `table` support."""
    if not table["p_value"].is_not_null().any() or not dataset.rows["variant"].str.contains("[,;+@:]").any():
        return {}
    sizes = dataset.counts.barcodes_per_allele
    ref, alt = (dataset.counts.totals[:, [1, 0]] if sizes is None else sizes).T + 0.5
    constructs = table.select(
        "variant",
        "p_value",
        *_REFERENCE,
        effect="log2_ratio",
        se="log2_ratio_se",
        names=list_construct_variants(dataset.rows),
        ref_fraction=pl.Series(alt / (ref + alt)),
    ).filter(table["status"] != "duplicate")
    singles = constructs.filter(pl.col("names").list.len() == 1).with_columns(pl.col("names").list.first())
    tables = {
        "interactions": _build_interactions(constructs.filter(pl.col("names").list.len() > 1), singles, fdr),
        "combined": _build_combined(singles, fdr),
    }
    return {name: frame for name, frame in tables.items() if frame is not None}


def _build_interactions(haplotypes: pl.DataFrame, singles: pl.DataFrame, fdr: float) -> pl.DataFrame | None:
    haplotypes = haplotypes.with_row_index("group")
    members = haplotypes.select("group", "names", *_REFERENCE).explode("names", empty_as_null=False)
    keys = ["names", *_REFERENCE]
    members = members.join(singles.unique(keys, keep="none"), on=keys, how="left", maintain_order="left")
    if members["variant"].is_null().all():
        return None
    values = ["group", "effect", "se", "ref_fraction"]
    parts = pl.concat([haplotypes.select(*values, is_whole=1.0), members.select(*values, is_whole=0.0)])
    columns = estimate_interactions(
        parts["group"].cast(pl.Int64).to_numpy(),
        *(parts[name].to_numpy() for name in ("is_whole", *values[1:])),
    )
    is_complete = np.bincount(members["group"], members["variant"].is_null()) == 0
    status = np.select(
        [~is_complete, np.isnan(columns["p_value"])], ["missing_variant", "too_few_reads"], "ok"
    )
    labels = haplotypes.select(
        haplotype="variant", status=pl.Series(status), variant_count=pl.col("names").list.len()
    )
    return _add_calls(labels, columns, fdr)


def _build_combined(singles: pl.DataFrame, fdr: float) -> pl.DataFrame | None:
    if not singles["names"].is_duplicated().any():
        return None
    tested = singles.drop_nulls(["p_value", "effect", "se"])
    labels = tested.group_by(variant="names", maintain_order=True).agg(
        status=pl.lit("ok"), construct_count=pl.len()
    )
    group = tested["names"].replace_strict(labels["variant"], range(len(labels)), return_dtype=pl.Int64)
    columns = combine_windows(
        group.to_numpy(), *(tested[name].to_numpy() for name in ("effect", "se", "p_value"))
    )
    variants = singles.select(variant=pl.col("names").unique(maintain_order=True))
    combined = variants.join(
        _add_calls(labels, columns, fdr), on="variant", how="left", maintain_order="left"
    )
    return combined.with_columns(
        pl.col("status").fill_null("too_few_reads"), pl.col("construct_count").fill_null(0)
    )


def _add_calls(labels: pl.DataFrame, columns: Columns, fdr: float) -> pl.DataFrame:
    direction, q_values = columns.pop("direction"), adjust_benjamini_hochberg(columns["p_value"])
    numbers = pl.DataFrame(columns | {"q_value": q_values}, nan_to_null=True)
    calls = label_calls(call_at_fdr(q_values, direction, fdr))
    return pl.DataFrame([*labels[:, :2], calls, *numbers, *labels[:, 2:]])
