"""NPBin with the settings of Zhang and Keleş (2018).

A site has x ~ Binomial(m, p), and p has the density g = π₀g₀ + (1 − π₀)g₁. f and f₀ are the marginal
likelihoods of the counts under g and g₀. Each unique pair (x, m) is computed once.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln, digamma, rel_entr

from birdbin.data.sites import SiteCounts
from birdbin.models.fits import ImbalanceFit
from birdbin.models.npbin.hyperparameters import DENSITY_DECIMALS, DENSITY_GRID, BetaNull, SplineEstimate
from birdbin.models.npbin.quadrature import ShiftedCounts, compute_marginals, compute_posterior_fractions
from birdbin.models.npbin.splines import PUBLISHED_INTERVALS, build_spline_mixture, tabulate_splines
from birdbin.numerics.arrays import Columns, Floats, Ints
from birdbin.numerics.beta_binomial import log_beta_binomial
from birdbin.numerics.fdr import compute_cumulative_fdr
from birdbin.numerics.unique_rows import CountPairs, find_unique_pairs
from birdbin.options.imbalance import ImbalanceTest

LOG_SHAPE_BOUNDS = (0.0, float(np.log(1e4)))
_MAX_EM_ITERATIONS, _EM_TOLERANCE = 200, 0.001
_NULL_FIT_GRID = np.arange(1, 10_000) / 10_000


def fit(counts: SiteCounts, options: ImbalanceTest) -> ImbalanceFit[SplineEstimate]:
    """Estimate g as a spline mixture, g₀ as the Beta that matches it, and π₀ from a quantile of f₀/f."""
    pairs = find_unique_pairs(counts.reads.alt, counts.reads.total)
    likelihood = compute_spline_likelihood(pairs, options.intervals or PUBLISHED_INTERVALS)
    weights = fit_spline_weights(likelihood, pairs.alt / pairs.total, pairs.site_counts)
    marginal = likelihood @ weights
    alpha, beta = _fit_null_shapes(weights)
    ratio = _compute_null_ratio(pairs, marginal, alpha, beta)
    pi0 = 1 / max(1.0, float(np.quantile(np.repeat(ratio, pairs.site_counts), 0.975)))
    return score_sites(pairs, weights, marginal, BetaNull(alpha, beta, pi0))


def compute_spline_likelihood(pairs: CountPairs, intervals: int) -> Floats:
    """Return P(x | m) under each spline density, with shape ``(pair_count, intervals + 1)``."""
    sites = ShiftedCounts.from_counts(pairs.alt, pairs.total)
    return compute_marginals(sites, tabulate_splines(intervals)) / (pairs.total[:, None] + 1)


def fit_spline_weights(likelihood: Floats, fractions: Floats, site_counts: Ints) -> Floats:
    """Fit the weight of each spline by EM. The published calls depend on its stopping before convergence.

    Parameters
    ----------
    likelihood
        Shape ``(row_count, spline_count)``.
    fractions
        The allele fraction of each row. Their histogram is the starting point.
    site_counts
        The number of sites that each row represents.
    """
    likelihood, spline_count = np.asfortranarray(likelihood), likelihood.shape[1]
    bins = np.searchsorted(np.arange(1, spline_count) / spline_count, fractions)
    proportions = site_counts / site_counts.sum()
    weights = np.bincount(bins, proportions, spline_count).astype(np.float64)
    site_count, min_gain, previous = site_counts.sum(), np.inf, np.ones(len(proportions))
    for _ in range(_MAX_EM_ITERATIONS):
        marginal = likelihood @ weights + 1e-300
        if min_gain < _EM_TOLERANCE and site_counts @ np.log(marginal / previous) < _EM_TOLERANCE:
            break
        updated = weights * ((proportions / marginal) @ likelihood)
        # The gain of EM's surrogate bounds that of the log-likelihood, and needs no logarithm for each row.
        min_gain = site_count * rel_entr(updated, weights).sum()
        weights, previous = updated, marginal
    return weights


def score_sites(
    pairs: CountPairs, weights: Floats, marginal: Floats, null: BetaNull
) -> ImbalanceFit[SplineEstimate]:
    """Compute posterior fractions and lfdr = π₀f₀/f, from the spline `weights` and each pair's f."""
    alpha, beta, intervals = null.alpha, null.beta, len(weights) - 1
    splines, sites = tabulate_splines(intervals), ShiftedCounts.from_counts(pairs.alt, pairs.total)
    posterior = compute_posterior_fractions(sites, splines.combine(weights), splines.resolution)
    lfdr = null.pi0 * _compute_null_ratio(pairs, marginal, alpha, beta)
    posterior |= {
        "background": np.full(len(lfdr), alpha / (alpha + beta)),
        "lfdr": np.minimum(lfdr, 1),
        "q_value": compute_cumulative_fdr(lfdr, pairs.site_counts),
    }
    columns: Columns = {name: values[pairs.pair_index] for name, values in posterior.items()}
    log_null = (alpha - 1) * np.log(DENSITY_GRID) + (beta - 1) * np.log1p(-DENSITY_GRID) - betaln(alpha, beta)
    estimate = SplineEstimate(
        **vars(null),
        density=build_spline_mixture(weights)(DENSITY_GRID).round(DENSITY_DECIMALS),
        null_density=np.exp(log_null).round(DENSITY_DECIMALS),
        intervals=intervals,
        log_likelihood=float(pairs.site_counts @ np.log(marginal + 1e-300)),
    )
    return ImbalanceFit(columns, hyperparameters=estimate)


def _compute_null_ratio(pairs: CountPairs, marginal: Floats, alpha: float, beta: float) -> Floats:
    """Return f₀/f for each pair, where `marginal` is f."""
    ratio: Floats = np.exp(log_beta_binomial(pairs.alt, pairs.total, alpha, beta)) / (marginal + 1e-300)
    return ratio


def _fit_null_shapes(weights: Floats) -> tuple[float, float]:
    """Find the Beta g₀ with the flattest ratio to the splines g: minimize mean (g·g₀′ − g′·g₀)² / g³."""
    spline, grid = build_spline_mixture(weights), _NULL_FIT_GRID
    density = np.maximum(spline(grid), 1e-30)
    log_density_gradient = spline(grid, nu=1) / density
    logs, log_gradients = np.stack([np.log(grid), np.log1p(-grid)]), np.stack([1 / grid, -1 / (1 - grid)])

    inverse_density = 1 / density

    def compute_residuals(shapes: Floats) -> tuple[Floats, Floats]:
        """Return g₀, and g₀′ − g₀·g′/g."""
        null = np.exp(np.maximum((shapes - 1) @ logs - betaln(*shapes), -100))
        return null, null * ((shapes - 1) @ log_gradients - log_density_gradient)

    def compute_loss(log_shapes: Floats) -> float:
        return float(compute_residuals(np.exp(log_shapes))[1] ** 2 @ inverse_density)

    def compute_log_loss_and_gradient(log_shapes: Floats) -> tuple[float, Floats]:
        shapes = np.exp(log_shapes)
        null, residual = compute_residuals(shapes)
        weighted = residual * inverse_density
        loss = float(residual @ weighted) + 1e-300
        gradient = (logs @ (residual * weighted) + log_gradients @ (null * weighted)) / loss
        return float(np.log(loss)), 2 * shapes * (gradient + digamma(shapes.sum()) - digamma(shapes))

    start = min(np.linspace(*LOG_SHAPE_BOUNDS, 24)[:, None] * np.ones(2), key=compute_loss)
    bounds = [LOG_SHAPE_BOUNDS] * 2
    optimum = minimize(compute_log_loss_and_gradient, start, method="L-BFGS-B", jac=True, bounds=bounds)
    alpha, beta = np.exp(optimum.x)
    return float(alpha), float(beta)
