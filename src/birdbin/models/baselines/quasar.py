"""QuASAR-MPRA (Kalita et al. 2018): a beta-binomial test of pooled RNA against the DNA allele fraction."""

from dataclasses import dataclass
from functools import partial
from typing import TypedDict

import numpy as np
from scipy.special import digamma, erfc, expit, gammaln, logit

from birdbin.data.variants import ReporterCounts
from birdbin.execution import map_on_threads
from birdbin.models.baselines.pooled import adjust_p_values
from birdbin.models.fits import EffectFit
from birdbin.numerics.arrays import Bools, Columns, Floats
from birdbin.options.effects import EffectTest

MIN_CELL_COUNT = 5
MIN_DNA_READS = 100
BASE_ERROR_RATE = 0.001
CONCENTRATION_GRID = np.exp(np.arange(501) / 50)
MAX_ABSOLUTE_LOGIT = 5.0
MAX_ITERATIONS = 50


class SerializedDepthBins(TypedDict, closed=True):
    """The stored form of `DepthBins`."""

    rna_reads_up_to: list[float]
    concentration: list[float]


@dataclass(frozen=True)
class DepthBins:
    """The upper bound of each non-empty decile of RNA depth, and its beta-binomial concentration."""

    max_rna_reads: Floats
    concentrations: Floats

    def serialize(self) -> SerializedDepthBins:
        """Return the JSON form that a summary stores."""
        return {"rna_reads_up_to": self.max_rna_reads.tolist(), "concentration": self.concentrations.tolist()}


def fit(counts: ReporterCounts, options: EffectTest, controls: Bools) -> EffectFit[DepthBins]:
    """Estimate a concentration for each decile of RNA depth, and return the likelihood-ratio test's tasks.

    A variant is tested if it has `MIN_CELL_COUNT` reads in each cell of its table, and `MIN_DNA_READS`.
    """
    tables = counts.totals.astype(float)
    is_tested = (tables.min(axis=1) >= MIN_CELL_COUNT) & (tables[:, 0] + tables[:, 1] >= MIN_DNA_READS)
    concentration, bins = np.full(len(tables), np.nan), None
    if is_tested.any():
        depth = tables[:, 2] + tables[:, 3]
        deciles = np.unique(np.quantile(depth[is_tested], np.arange(1, 11) / 10))
        bin_index = np.where(is_tested, np.searchsorted(deciles, depth), -1)
        occupied = np.unique(bin_index[is_tested])
        estimates = map_on_threads(
            lambda index: _estimate_concentration(tables[bin_index == index]), list(occupied), "Fitting"
        )
        bins = DepthBins(deciles[occupied], np.array(estimates))
        concentration[is_tested] = bins.concentrations[np.searchsorted(occupied, bin_index[is_tested])]
    return EffectFit(
        lambda rows: partial(_score_tables, tables[rows], concentration[rows]),
        adjust_p_values,
        hyperparameters=bins,
    )


def _estimate_concentration(tables: Floats) -> float:
    """Maximise the null likelihood over `CONCENTRATION_GRID`, by bisection on the sign of its gradient."""
    dna_alt, dna_ref, alt, ref = tables.T
    fraction = _add_base_errors(dna_ref / (dna_alt + dna_ref))

    def sum_log_likelihood(index: int) -> float:
        c = CONCENTRATION_GRID[index]
        return float(np.sum(_log_likelihood(fraction, c, ref, alt) + gammaln(c) - gammaln(alt + ref + c)))

    low, high = 0, len(CONCENTRATION_GRID) - 1
    while low < high:
        middle = (low + high) // 2
        is_increasing = sum_log_likelihood(middle + 1) > sum_log_likelihood(middle)
        low, high = (middle + 1, high) if is_increasing else (low, middle)
    return float(CONCENTRATION_GRID[low])


def _score_tables(tables: Floats, concentration: Floats) -> Columns:
    """Test each row. An untested row has a `concentration` of NaN, which propagates to all of its columns."""
    dna_alt, dna_ref, alt, ref = tables.T
    null_fraction = dna_ref / (dna_alt + dna_ref)
    estimate, information = _estimate_logit(concentration, ref, alt)
    alternative, null = (
        _log_likelihood(_add_base_errors(fraction), concentration, ref, alt)
        for fraction in (expit(estimate), null_fraction)
    )
    return {
        "p_value": erfc(np.sqrt(np.maximum(alternative - null, 0))),  # χ² with one degree of freedom
        "log2_ratio": (logit(null_fraction) - estimate) / np.log(2),
        "log2_ratio_se": 1 / np.sqrt(information) / np.log(2),
    }


def _estimate_logit(concentration: Floats, ref: Floats, alt: Floats) -> tuple[Floats, Floats]:
    """Return the maximum-likelihood logit of the ref fraction, by Newton's method, and its information."""

    def compute_gradient(logits: Floats) -> Floats:
        alpha, beta = expit(logits) * concentration, expit(-logits) * concentration
        return digamma(ref + alpha) - digamma(alpha) - digamma(alt + beta) + digamma(beta)

    estimate = np.clip(np.log((ref + 0.5) / (alt + 0.5)), -MAX_ABSOLUTE_LOGIT, MAX_ABSOLUTE_LOGIT)
    is_active = np.ones(len(ref), bool)
    for _ in range(MAX_ITERATIONS):
        gradient = compute_gradient(estimate)
        curvature = (gradient - compute_gradient(estimate + 1e-5)) / 1e-5
        updated = np.clip(
            estimate + np.clip(gradient / curvature, -1, 1), -MAX_ABSOLUTE_LOGIT, MAX_ABSOLUTE_LOGIT
        )
        # Each row converges on its own, so that its estimate is independent of the other rows in its task.
        has_moved = np.abs(updated - estimate) > 1e-6
        estimate, is_active = np.where(is_active, updated, estimate), is_active & has_moved
        if not is_active.any():
            break
    return estimate, curvature * concentration * expit(estimate) * expit(-estimate)


def _log_likelihood(fraction: Floats, concentration: Floats | float, ref: Floats, alt: Floats) -> Floats:
    """Return only the terms that depend on `fraction`: four log-gammas, where `log_beta_ratio` takes six."""
    alpha, beta = fraction * concentration, (1 - fraction) * concentration
    return gammaln(ref + alpha) - gammaln(alpha) + gammaln(alt + beta) - gammaln(beta)


def _add_base_errors(fraction: Floats) -> Floats:
    return fraction * (1 - BASE_ERROR_RATE) + (1 - fraction) * BASE_ERROR_RATE
