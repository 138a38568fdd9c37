"""The mixture's likelihood for sites, and its estimation from them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import override

import numpy as np
from scipy.optimize import brentq
from scipy.special import logit

from birdbin.models.npbin.adaptive.likelihood import BetaBinomialRows, SiteRows
from birdbin.models.npbin.adaptive.mixture import (
    Mixture,
    Structure,
    TermCache,
    Terms,
    compute_depth_factor,
    compute_depth_scores,
    compute_squared_skew,
    fit_mixture,
)
from birdbin.models.npbin.adaptive.technical import compute_read_correlation
from birdbin.numerics.arrays import Floats

_MAX_ROWS = 4_000
_DEEP_QUANTILE = 0.975
_LOG_INFLATION_STEP = 0.2
_MEDIAN_CHI_SQUARED = 0.455
_MIN_INITIAL_SD = 0.1


class SiteObservations:
    """Weighted rows of sites that have at least `threshold` reads of each allele."""

    def __init__(self, rows: SiteRows, weights: Floats, threshold: int = 0) -> None:
        self.rows, self.weights, self.threshold = rows, weights, threshold
        self._total, self._squared_skew = rows.total, compute_squared_skew(rows.high_skew)
        self._depth_scores = compute_depth_scores(self._total, weights)
        self._likelihood, self._cache = BetaBinomialRows.from_rows(rows, threshold), TermCache()
        self._skewless_likelihood = self._likelihood.drop_backgrounds()
        self._has_skew = bool(rows.high_skew.any())

    def compute_terms(self, mixture: Mixture) -> Terms:
        """Return the likelihoods of the rows."""
        scalars, inflation, cache = mixture.scalars, mixture.inflation, self._cache
        null_key = inflation, scalars.center, mixture.null_sd, scalars.log_skew_sd * self._has_skew
        imbalanced_key = inflation, mixture.structure.origin, mixture.imbalanced_odds.tobytes()
        return Terms(
            cache.get(self._compute_null, null_key, mixture),
            mixture.homozygous_odds @ self.compute_homozygous(mixture),
            cache.get(self._compute_imbalanced, imbalanced_key, mixture),
            cache.get(self._compute_depth_factor, scalars.depth_shift, mixture),
        )

    def list_tables(self, mixture: Mixture) -> Sequence[tuple[float, Floats]]:
        """Return the alternative's only table, with the coefficient 1."""
        key = mixture.inflation, mixture.structure.origin
        return [(1.0, self._cache.get(self._compute_components, key, mixture))]

    def compute_homozygous(self, mixture: Mixture) -> Floats:
        """Return `BetaBinomialRows.tabulate` for the homozygotes without, and with, the counted allele."""
        key = mixture.inflation, mixture.scalars.logit_error_rate
        return self._cache.get(self._compute_homozygous, key, mixture)

    def _get_technical(self, mixture: Mixture) -> Floats:
        return self._cache.get(self._compute_technical, mixture.inflation, mixture)

    def _compute_technical(self, mixture: Mixture) -> Floats:
        return compute_read_correlation(self._total, mixture.inflation)

    def _compute_depth_factor(self, mixture: Mixture) -> Floats:
        return compute_depth_factor(self._depth_scores, mixture)

    def _compute_null(self, mixture: Mixture) -> Floats:
        biological = mixture.compute_null_correlation(self._squared_skew)
        correlation = 1 - (1 - self._get_technical(mixture)) * (1 - biological)
        return self._likelihood.tabulate(correlation, np.array([mixture.scalars.center]), np.zeros(1))[:, 0]

    def _compute_imbalanced(self, mixture: Mixture) -> Floats:
        odds = mixture.imbalanced_odds
        return reduce(
            np.add, (coefficient * odds @ table for coefficient, table in self.list_tables(mixture))
        )

    def _compute_components(self, mixture: Mixture) -> Floats:
        return self._likelihood.tabulate(self._get_technical(mixture), *mixture.structure.components)

    def _compute_homozygous(self, mixture: Mixture) -> Floats:
        error_rate = mixture.error_rate
        return self._skewless_likelihood.tabulate(
            self._get_technical(mixture),
            logit(error_rate) * np.array([1.0, -1.0]),
            np.full(2, error_rate / 2),  # the error rate varies between sites, as a Gamma of shape 2
        )


def estimate_mixture(
    rows: SiteRows, weights: Floats, threshold: int, structure: Structure, previous: Mixture | None = None
) -> Mixture:
    """Estimate the mixture from unique `rows`, each of which represents `weights` sites.

    If the null holds too few sites, the result has a positive ``structure.min_null_sd``.
    """
    observations = _summarize_rows(rows, weights, threshold)
    center, null_sd = _estimate_median_null(observations, structure.constants.center.sd)
    rows, weights = observations.rows, observations.weights / observations.weights.sum()
    structure = replace(
        structure,
        origin=center,
        deep_total=float(np.quantile(rows.total, _DEEP_QUANTILE, weights=weights, method="inverted_cdf")),
        background_variance=float(weights @ (4 * rows.background_correlation)),
        mean_squared_skew=float(weights @ compute_squared_skew(rows.high_skew)),
    )
    start = Mixture(structure, structure.prior[0]).with_scalars(center=center, log_null_sd=np.log(null_sd))
    starts = [start] if previous is None else [start, Mixture(structure, previous.parameters)]
    mixture = fit_mixture(observations, *starts)
    if _estimate_pi0(observations, mixture) >= structure.constants.min_pi0:
        return mixture
    return fit_mixture(observations, Mixture(replace(structure, min_null_sd=null_sd), start.parameters))


def _estimate_pi0(observations: SiteObservations, mixture: Mixture) -> float:
    """Return the expected proportion of null sites among the heterozygous ones of the input."""
    terms = observations.compute_terms(mixture)
    null, imbalanced = terms.null[1], terms.imbalanced[1] * terms.depth_factor
    return float(np.average(null / (null + imbalanced + 1e-300), weights=observations.weights))


class _InterpolatedObservations(SiteObservations):
    """Observations for fitting. The alternative dominates the cost, and depends little on the inflation."""

    def __init__(self, rows: SiteRows, weights: Floats, threshold: int) -> None:
        super().__init__(rows, weights, threshold)
        self._tables: dict[int, Floats] = {}

    @override
    def list_tables(self, mixture: Mixture) -> Sequence[tuple[float, Floats]]:
        index, offset = divmod(math.log(mixture.inflation) / _LOG_INFLATION_STEP, 1)
        low, high = (self._get_table(int(index) + each, mixture.structure) for each in (0, 1))
        return [(1 - offset, low), (offset, high)]

    def _get_table(self, index: int, structure: Structure) -> Floats:
        if index not in self._tables:
            technical = compute_read_correlation(self._total, np.exp(index * _LOG_INFLATION_STEP))
            self._tables[index] = self._likelihood.tabulate(technical, *structure.components)
        return self._tables[index]


def _summarize_rows(rows: SiteRows, weights: Floats, threshold: int) -> SiteObservations:
    """Merge similar `rows`, and take a systematic sample of them if there are still many."""
    passing = np.minimum(rows.alt, rows.ref) >= threshold
    rows, weights, _ = rows.take(passing).merge_similar(weights[passing])
    if len(weights) > _MAX_ROWS:
        stride = weights.sum() / _MAX_ROWS
        weights = np.diff(np.rint(np.cumsum(np.r_[0, weights]) / stride)) * stride
        rows, weights = rows.take(weights > 0), weights[weights > 0]
    return _InterpolatedObservations(rows, weights, threshold)


def _estimate_median_null(observations: SiteObservations, prior_sd: float) -> tuple[float, float]:
    """Return the center and the SD of a null that has the median deviation of the biallelic sites."""
    rows = observations.rows
    alt, ref = rows.alt + 0.5, rows.ref + 0.5
    weights = observations.weights * np.where(np.minimum(alt, ref) > 0.05 * rows.total + 0.5, 1, 1e-3)
    deviations = np.log(alt / ref) - (rows.low_skew + rows.high_skew) / 2
    variances = 1 / alt + 1 / ref + 4 * rows.background_correlation

    def sum_signs(center: float) -> float:
        return (
            float(weights @ np.tanh((deviations - center) / np.sqrt(variances + 0.1))) - center / prior_sd**2
        )

    center = brentq(sum_signs, -50, 50)
    residuals = np.abs(deviations - center) - (rows.high_skew - rows.low_skew) / 2
    excess = residuals**2 / _MEDIAN_CHI_SQUARED - variances
    median = np.quantile(excess, 0.5, weights=weights / (variances + 0.1), method="inverted_cdf")
    return center, float(np.sqrt(np.clip(median, _MIN_INITIAL_SD**2, 4)))
