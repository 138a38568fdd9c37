"""The empirical Bayes comparators of Zhang and Keleş (2018), which fit g and g₀ to fractions."""

from typing import Protocol

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, betaln

from birdbin.data.sites import SiteCounts
from birdbin.models.fits import ImbalanceFit
from birdbin.models.npbin import published
from birdbin.models.npbin.hyperparameters import BetaNull, SplineEstimate
from birdbin.models.npbin.splines import PUBLISHED_INTERVALS, evaluate_splines
from birdbin.numerics.arrays import Floats, Ints
from birdbin.numerics.unique_rows import CountPairs, find_unique_pairs
from birdbin.options.imbalance import ImbalanceTest

_EPSILON = 1e-12


class Truth(Protocol):
    """The simulated values that the oracle reads."""

    @property
    def fraction(self) -> Floats:
        """The true allele fraction of each site."""

    @property
    def null_fraction(self) -> float:
        """The true π₀."""


def fit_oracle(counts: SiteCounts, options: ImbalanceTest, truth: Truth) -> ImbalanceFit[SplineEstimate]:
    """Fit EBO, which uses the true allele fractions."""
    pairs = find_unique_pairs(counts.reads.alt, counts.reads.total)
    fractions = np.clip(truth.fraction, _EPSILON, 1 - _EPSILON)
    half_width = 0.4 if truth.null_fraction < 0.9 else 0.45
    return _fit_fractions(pairs, fractions, np.ones(len(counts), np.int64), half_width, options)


def fit_estimated(counts: SiteCounts, options: ImbalanceTest) -> ImbalanceFit[SplineEstimate]:
    """Fit EBE, which uses the observed allele fractions."""
    pairs = find_unique_pairs(counts.reads.alt, counts.reads.total)
    margin = min(max(float(pairs.total.max()) ** -3, _EPSILON), 0.01)
    fractions = np.clip(pairs.alt / pairs.total, margin, 1 - margin)
    # A central range that included 0 or 1 would flatten the null. That many such sites also imply π₀ < 0.9.
    monoallelic_count = max(
        pairs.site_counts[pairs.alt == 0].sum(), pairs.site_counts[pairs.alt == pairs.total].sum()
    )
    half_width = 0.4 if monoallelic_count >= 0.04 * len(counts) else 0.45
    return _fit_fractions(pairs, fractions, pairs.site_counts, half_width, options)


def _fit_fractions(
    pairs: CountPairs, fractions: Floats, site_counts: Ints, half_width: float, options: ImbalanceTest
) -> ImbalanceFit[SplineEstimate]:
    intervals = options.intervals or PUBLISHED_INTERVALS
    weights = published.fit_spline_weights(evaluate_splines(fractions, intervals), fractions, site_counts)
    null = _fit_central_null(np.repeat(fractions, site_counts), half_width)
    marginal = published.compute_spline_likelihood(pairs, intervals) @ weights
    return published.score_sites(pairs, weights, marginal, null)


def _fit_central_null(fractions: Floats, half_width: float) -> BetaNull:
    """Maximize the likelihood, assuming that all `fractions` within quantiles 0.5 ± `half_width` are null."""
    bounds = np.quantile(fractions, [0.5 - half_width, 0.5 + half_width], method="inverted_cdf")
    central = fractions[(fractions >= bounds[0]) & (fractions <= bounds[1])]
    proportion = len(central) / len(fractions)
    mean_logs = np.array([np.log(central).mean(), np.log1p(-central).mean()])

    def compute_mass_and_pi0(shapes: Floats) -> tuple[float, float]:
        mass = max(float(np.diff(betainc(shapes[0], shapes[1], bounds))[0]), _EPSILON)
        return mass, min(1.0, proportion / mass)

    def compute_loss(log_shapes: Floats) -> float:
        shapes = np.exp(log_shapes)
        mass, pi0 = compute_mass_and_pi0(shapes)
        inside = np.log(pi0) + (shapes - 1) @ mean_logs - betaln(*shapes)
        return -float(proportion * inside + (1 - proportion) * np.log(max(1 - pi0 * mass, _EPSILON)))

    optimum = minimize(
        compute_loss, [2.0, 2.0], method="Nelder-Mead", bounds=[published.LOG_SHAPE_BOUNDS] * 2
    )
    shapes = np.exp(optimum.x)
    return BetaNull(float(shapes[0]), float(shapes[1]), compute_mass_and_pi0(shapes)[1])
