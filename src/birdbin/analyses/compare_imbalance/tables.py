"""The tables of a comparison of imbalance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from birdbin.analyses.compare_imbalance.testing import AdjustedIndividual
from birdbin.analyses.individuals.tables import build_test_columns, compute_q_values
from birdbin.analyses.labels import build_labels, merge_statuses
from birdbin.data.samples import Sample
from birdbin.io.passthrough import join_results
from birdbin.models.differential_imbalance.regions import combine_individuals
from birdbin.models.differential_imbalance.testing import ChangeEstimates
from birdbin.numerics.arrays import Floats, Ints
from birdbin.numerics.fdr import adjust_benjamini_hochberg

_ROLES = pl.Enum(["control", "treated"])


def build_counts_table(
    individuals: Sequence[AdjustedIndividual], samples: Sequence[Sample], levels: Ints
) -> pl.DataFrame:
    """Return one row for each sample and site with reads. ``row`` is the main table's 1-based row.

    `levels` is 0 for a sample whose ``role`` is the control, 1 for the treated, and -1 for neither.
    """
    columns = [(each, index) for each in individuals for index in range(len(each.reads.names))]
    sample_names = pl.Enum([sample.name for sample in samples])
    individual_names = pl.Enum(list(dict.fromkeys(sample.individual or "" for sample in samples)))
    frames = (
        pl.DataFrame({"row": each.sites + 1}).with_columns(
            sample=pl.lit(sample.name, sample_names),
            individual=pl.lit(sample.individual, individual_names),
            role=pl.lit(None if level < 0 else _ROLES.categories[int(level)], _ROLES),
            ref_count=each.reads.ref[:, index],
            alt_count=each.reads.alt[:, index],
            adjusted_ref=each.adjusted.ref[:, index],
            adjusted_alt=each.adjusted.alt[:, index],
        )
        for (each, index), sample, level in zip(columns, samples, levels, strict=True)
    )
    return pl.concat(frames).filter(pl.col("ref_count") + pl.col("alt_count") > 0)


def build_sites_table(
    labels: pl.DataFrame, counts: pl.DataFrame, changes: ChangeEstimates, fdr: float
) -> pl.DataFrame:
    """Return `labels`, with the test of each site and the totals of its `counts`."""

    def sum_reads(rows: pl.DataFrame) -> tuple[Floats, Floats]:
        alt, ref = (
            np.bincount(rows["row"] - 1, rows[name], len(labels)) for name in ("alt_count", "ref_count")
        )
        return alt.astype(float), (alt + ref).astype(float)

    alt, total = sum_reads(counts)
    is_monoallelic = (total > 0) & ((alt == 0) | (alt == total))
    masks = {"ok": np.isfinite(changes.lfdr), "one_allele_only": is_monoallelic, "too_few_reads": total >= 0}
    by_role = {role: sum_reads(counts.filter(role=role)) for role in _ROLES.categories}
    q_value = compute_q_values(changes.lfdr)
    results: dict[str, NDArray[Any] | pl.Series] = {
        "status": merge_statuses(labels["status"], build_labels(masks)),
        **build_test_columns(changes.effect, changes.margin, changes.p_value, q_value, fdr).to_dict(),
        "lfdr": changes.lfdr,
        **{f"fraction_{role}": a / np.where(n > 0, n, np.nan) for role, (a, n) in by_role.items()},
        "total_reads": total.astype(np.int64),
    }
    return join_results(labels, results)


def build_region_results(
    individuals: Sequence[AdjustedIndividual], id_count: int, fdr: float
) -> pl.DataFrame:
    """Combine the individuals' tests, and return one row for each of `id_count` region IDs."""
    values, individual_count = np.full((3, id_count), np.nan), np.zeros(id_count, np.int64)
    if tests := [each.regions for each in individuals if each.regions]:
        combined, sizes = combine_individuals(tests)
        values[:, combined.regions] = combined.effect, combined.margin, combined.p_value
        individual_count[combined.regions] = sizes
    effect, margin, p_value = values
    columns = {
        "status": build_labels({"ok": np.isfinite(p_value), "too_few_reads": np.isnan(p_value)}),
        **build_test_columns(effect, margin, p_value, adjust_benjamini_hochberg(p_value), fdr).to_dict(),
        "individual_count": individual_count,
    }
    return pl.DataFrame(columns)
