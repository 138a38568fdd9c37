"""The details of one variant: its row, its counts in each replicate, and its posterior density."""

from collections.abc import Iterable
from math import sqrt
from typing import Any, TypedDict, cast

import numpy as np

from birdbin.analyses.effects.summary import EffectsSummary, SampleSummary
from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.samples import Material
from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.empirical_bayes.assay import restore_posterior
from birdbin.models.bird.empirical_bayes.hyperparameters import SerializedHyperparameters
from birdbin.models.bird.posterior import Z_95
from birdbin.models.bird.published import compute_published_density
from birdbin.models.registry import EFFECT_METHODS
from birdbin.numerics.arrays import Floats
from birdbin.results.result import Result

type TableRow = dict[str, Any]
"""A serialized row of a result table. Its columns depend on the method and the input."""


class ReplicateDetail(TypedDict, closed=True):
    """One sample's counts, and its alt fraction with the 95% Wilson interval, or None without reads."""

    name: str
    material: Material | None
    condition: str | None
    ref: int
    alt: int
    fraction: float | None
    low: float | None
    high: float | None


class PosteriorDensity(TypedDict, closed=True):
    """A density, tabulated on a grid of log2 effects."""

    log2_effect: list[float]
    density: list[float]


class VariantDetail(TypedDict, closed=True):
    """``posterior`` is None for an untested variant, and for a method without a posterior."""

    row: TableRow
    replicates: list[ReplicateDetail]
    posterior: PosteriorDensity | None


def get_variant_detail(result: Result[EffectsSummary], row_index: int) -> VariantDetail:
    """Return the details of the row `row_index` of an ``effects`` result."""
    summary, row = result.summary, result.table.row(row_index, named=True)
    replicates = read_replicates(result, row_index, summary["samples"])
    if row["log2_low"] is None:
        return VariantDetail(row=row, replicates=replicates, posterior=None)
    counts, method = build_variant_counts(replicates), EFFECT_METHODS[summary["method"]["name"]]
    if method.is_adaptive:
        curve = restore_posterior(cast(SerializedHyperparameters, summary["learned"]), counts, row)
    else:
        curve = compute_published_density(method, counts.dna, counts.rna)
    return VariantDetail(row=row, replicates=replicates, posterior=serialize_posterior(*curve))


def read_replicates(
    result: Result[Any], variant_index: int, samples: Iterable[SampleSummary]
) -> list[ReplicateDetail]:
    """Return the counts of `samples`, collecting only the row `variant_index` of the table ``replicates``."""
    counts = result.lazy_tables["replicates"].lazy().slice(variant_index, 1).collect().row(0, named=True)
    replicates = []
    for sample in samples:
        ref, alt = counts[f"{sample['name']}_ref"], counts[f"{sample['name']}_alt"]
        fraction, low, high = _estimate_alt_fraction(ref, alt) if ref + alt else (None, None, None)
        replicates.append(
            ReplicateDetail(
                name=sample["name"],
                material=sample["material"],
                condition=sample.get("condition"),
                ref=ref,
                alt=alt,
                fraction=fraction,
                low=low,
                high=high,
            )
        )
    return replicates


def build_variant_counts(replicates: list[ReplicateDetail], condition: str | None = None) -> ReporterCounts:
    """Return the `replicates` of `condition` as counts with one row."""
    matrices = []
    for material in ("DNA", "RNA"):
        group = [
            item for item in replicates if (item["material"], item["condition"]) == (material, condition)
        ]
        ref = np.array([[replicate["ref"] for replicate in group]], np.int64)
        alt = np.array([[replicate["alt"] for replicate in group]], np.int64)
        matrices.append(AlleleCountMatrix(ref, alt, tuple(replicate["name"] for replicate in group)))
    return ReporterCounts(matrices[0], matrices[1])


def serialize_posterior(grid: Floats, density: Floats) -> PosteriorDensity:
    """Return the JSON form of `density` on `grid`."""
    return PosteriorDensity(log2_effect=grid.tolist(), density=density.tolist())


def _estimate_alt_fraction(ref: int, alt: int) -> tuple[float, float, float]:
    """Return the observed fraction, and the limits of its 95% Wilson score interval."""
    total = ref + alt
    centre, half_width = alt + Z_95**2 / 2, Z_95 * sqrt(ref * alt / total + Z_95**2 / 4)
    scale = total + Z_95**2
    return alt / total, max(centre - half_width, 0) / scale, min((centre + half_width) / scale, 1)
