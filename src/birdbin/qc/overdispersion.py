"""Variance inflation factors: the variance between replicates, as a multiple of the binomial variance."""

from typing import TypedDict

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.numerics.arrays import Bools, Floats

WINSORIZING_QUANTILE = 0.995  # so that a few outlier variants do not determine a sample's factor
MAX_DEPTH_BINS = 10
MIN_VARIANTS_PER_BIN = 30


class InflationCurve(TypedDict, closed=True):
    """For each bin, the median ``reads`` per replicate and the variance inflation factor (``noise``)."""

    reads: list[float]
    noise: list[float]


def estimate_sample_inflation(reads: AlleleCountMatrix, is_valid: Bools) -> Floats:
    """Estimate each sample's variance inflation factor against the valid samples.

    A sample's expected squared residual is a weighted mean of its own factor and the other samples', with
    weights known from the depths, so the factors solve a linear system. With two samples the system is
    singular, and both get the same factor.

    Parameters
    ----------
    reads
        Replicates of one library type.
    is_valid
        The samples that serve as the reference, with shape ``(sample_count,)``.

    Returns
    -------
    Floats
        At least 1, with shape ``(sample_count,)``. NaN for a sample that has no valid sample to compare with.
    """
    residuals, other_total = compute_squared_residuals(reads, is_valid)
    has_residual = ~np.isnan(residuals)
    is_estimable = has_residual.any(axis=0)
    inflation = np.full(len(is_valid), np.nan)
    if not (is_estimable & is_valid).any():
        return inflation

    own_weight = np.where(has_residual, other_total / np.maximum(other_total + reads.total, 1), 0)
    weights = ((has_residual - own_weight) / np.maximum(other_total, 1)).T @ reads.total * is_valid
    np.fill_diagonal(weights, own_weight.sum(axis=0))
    weights = weights[np.ix_(is_estimable, is_estimable)] / has_residual[:, is_estimable].sum(axis=0)[:, None]
    observed = np.array([_compute_winsorized_mean(column) for column in residuals.T[is_estimable]])
    mean = observed[is_valid[is_estimable]].mean()
    inflation[is_estimable] = mean + np.linalg.lstsq(weights, observed - mean, rcond=1e-6)[0]
    return inflation.clip(min=1)


def estimate_inflation_by_depth(reads: AlleleCountMatrix) -> InflationCurve | None:
    """Estimate the variance inflation factor in quantile bins of depth. Return None without replicates."""
    residuals, _ = compute_squared_residuals(reads, np.ones(len(reads.names), bool))
    has_residual = ~np.isnan(residuals).all(axis=1)
    if not has_residual.any():
        return None
    residuals, total = residuals[has_residual], reads.total[has_residual]
    depth = total.sum(axis=1) / np.count_nonzero(total, axis=1)
    bin_count = int(np.clip(len(depth) // MIN_VARIANTS_PER_BIN, 1, MAX_DEPTH_BINS))
    bin_indices = np.searchsorted(np.quantile(depth, np.arange(1, bin_count) / bin_count), depth)
    masks = [bin_indices == index for index in np.unique(bin_indices)]
    return InflationCurve(
        reads=[float(np.median(depth[mask])) for mask in masks],
        noise=[_compute_winsorized_mean(residuals[mask]) for mask in masks],
    )


def compute_squared_residuals(reads: AlleleCountMatrix, is_valid: Bools) -> tuple[Floats, Floats]:
    """Compare each sample with the pool of the other valid samples.

    Returns
    -------
    residuals, other_total
        Pearson's χ² of the 2×2 table of N reads, times (N − 1) / N, or NaN if a margin is 0; and the pool's
        reads. Both have shape ``(variant_count, sample_count)``.
    """
    alt, total = reads.alt.astype(np.float64), reads.total.astype(np.float64)
    other_alt, other_total = (
        (counts * is_valid).sum(axis=1, keepdims=True) - counts * is_valid for counts in (alt, total)
    )
    pooled_alt, pooled_total = alt + other_alt, total + other_total
    numerator = (alt * other_total - other_alt * total) ** 2 * (pooled_total - 1)
    margins = total * other_total * pooled_alt * (pooled_total - pooled_alt)
    return np.divide(numerator, margins, out=np.full(margins.shape, np.nan), where=margins > 0), other_total


def _compute_winsorized_mean(residuals: Floats) -> float:
    known = residuals[~np.isnan(residuals)]
    return float(np.minimum(known, np.quantile(known, WINSORIZING_QUANTILE, method="higher")).mean())
