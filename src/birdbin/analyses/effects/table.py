"""The tables of a reporter assay's result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from birdbin.analyses.labels import build_labels, label_calls, merge_statuses
from birdbin.data.datasets import ReporterDataset
from birdbin.data.variants import ReporterCounts
from birdbin.io.passthrough import join_results
from birdbin.models.bird.posterior import Z_95
from birdbin.models.registry import EFFECT_METHODS
from birdbin.numerics.arrays import Bools, Columns, Floats, Ints
from birdbin.numerics.two_by_two import has_both_alleles
from birdbin.options.effects import EffectTest

type TableColumns = Mapping[str, NDArray[Any] | pl.Series]

ESTIMATE_COLUMNS = (
    *("log2_effect", "log2_low", "log2_high", "prob_down", "prob_up", "prob_regulatory"),
    *("p_value", "q_value", "log2_ratio", "log2_ratio_se"),
)


def build_result_table(
    dataset: ReporterDataset, columns: Columns, test: EffectTest, extra_columns: TableColumns
) -> pl.DataFrame:
    """Join the fixed columns, `extra_columns`, the method's other `columns` and the passthrough columns.

    A fixed column that the method does not compute is null.
    """
    totals, reader_status = dataset.counts.totals, dataset.rows["status"]
    missing = np.full(len(totals), np.nan)
    estimates, calls = (
        {name: columns.get(name, missing) for name in ESTIMATE_COLUMNS},
        columns.get("call", missing),
    )
    is_tested = np.logical_or.reduce([~np.isnan(values) for values in estimates.values()])
    test_status = build_labels({"ok": is_tested, **flag_missing_reads(totals), "too_few_reads": ~is_tested})
    results: dict[str, NDArray[Any] | pl.Series] = {
        "status": merge_statuses(reader_status, test_status),
        "call": label_calls(calls),
        **estimates,
        **_compute_activities(totals, is_counted=(reader_status != "duplicate").to_numpy()),
        **get_read_columns(totals),
        "verdict": _label_verdicts(calls, estimates, test),
        **extra_columns,
        **{name: values for name, values in columns.items() if name not in (*estimates, "call", "draws")},
    }
    if EFFECT_METHODS[test.method].requires_stan:
        results["divergences"] = pl.Series(columns["divergences"], nan_to_null=True).cast(pl.Int64)
    return join_results(dataset.rows, results)


def get_read_columns(totals: Ints) -> Columns:
    """Return the columns of `ReporterCounts.totals` by name."""
    dna_alt, dna_ref, rna_alt, rna_ref = totals.T
    return {"dna_ref": dna_ref, "dna_alt": dna_alt, "rna_ref": rna_ref, "rna_alt": rna_alt}


def build_replicates_table(variants: pl.Series, *libraries: ReporterCounts) -> pl.LazyFrame:
    """Return ``<sample>_ref`` and ``<sample>_alt`` for each sample. They widen to 64 bits when collected."""
    columns = {
        f"{name}_{allele}": reads[:, index]
        for counts in libraries
        for matrix in (counts.dna, counts.rna)
        for index, name in enumerate(matrix.names)
        for allele, reads in (("ref", matrix.compact_ref_counts), ("alt", matrix.compact_alt_counts))
    }
    return pl.LazyFrame({"variant": variants, **columns}).cast(dict.fromkeys(columns, pl.Int64))


def build_draws_table(variants: pl.Series, draws: Floats) -> pl.DataFrame:
    """Unpivot `draws`, with shape ``(variant_count, draw_count)`` and NaN for untested variants."""
    rows, indices = np.nonzero(~np.isnan(draws))
    return pl.DataFrame({"variant": variants[rows], "draw": indices + 1, "log2_effect": draws[rows, indices]})


def flag_missing_reads(totals: Ints) -> dict[str, Bools]:
    """Return the mask of each status that denotes missing reads, from `ReporterCounts.totals`."""
    return {
        "no_dna_reads": totals[:, 0] + totals[:, 1] == 0,
        "no_rna_reads": totals[:, 2] + totals[:, 3] == 0,
        "one_allele_only": ~has_both_alleles(totals),
    }


def _label_verdicts(calls: Floats, estimates: Columns, test: EffectTest) -> pl.Series:
    """Label an uncalled variant ``no_effect`` if its 95% interval lies within ``regulatory_effect``.

    The interval is unshrunk where the method has one, since a narrow prior is no evidence about a variant.
    """
    if "threshold" in EFFECT_METHODS[test.method].accepted_options:
        upper_bound = np.maximum(-estimates["log2_low"], estimates["log2_high"])
    else:
        upper_bound = np.abs(estimates["log2_ratio"]) + Z_95 * estimates["log2_ratio_se"]
    is_small = upper_bound <= np.log2(test.regulatory_effect)
    return build_labels(
        {"effect": np.abs(calls) == 1, "no_effect": (calls == 0) & is_small, "undecided": calls == 0}
    )


def _compute_activities(totals: Ints, is_counted: Bools) -> Columns:
    """Return each allele's log2(RNA / DNA), normalized by the library sizes of the rows in `is_counted`.

    An allele without RNA gets a pseudo-count of 0.5. One without DNA gets NaN.
    """
    dna_alt, dna_ref, rna_alt, rna_ref = totals.T
    size_ratio = (rna_alt + rna_ref) @ is_counted / ((dna_alt + dna_ref) @ is_counted)
    return {
        f"log2_activity_{allele}": np.log2(np.maximum(rna, 0.5) / np.where(dna > 0, dna, np.nan) / size_ratio)
        for allele, dna, rna in (("ref", dna_ref, rna_ref), ("alt", dna_alt, rna_alt))
    }
