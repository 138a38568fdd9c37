"""Penalised maximum-likelihood weights of a mixture with fixed components."""

from typing import NamedTuple

import numpy as np

from birdbin.numerics.arrays import Floats, Ints

_MIN_LIKELIHOOD = 1e-300  # prevents NaN for a row that has zero likelihood under every component
_EM_ITERATIONS, _MAX_NEWTON_ITERATIONS = 8, 60
# The Hessian dominates the cost, so it is reused until a row's likelihood changes by this fraction.
_HESSIAN_UPDATE_THRESHOLD = 0.4

COARSE_TOLERANCE = 0.01
"""A tolerance for fits that are only compared or averaged."""


class MixtureFit(NamedTuple):
    """Mixture weights, their log-likelihood without the pseudo-counts, and the Newton iterations taken."""

    weights: Floats
    log_likelihood: float
    iteration_count: int


def fit_mixture_weights(
    likelihood: Floats,
    pseudo_counts: Floats,
    row_weights: Floats | Ints | None = None,
    tolerance: float = 1e-13,
) -> MixtureFit:
    """Maximise Σ row_weights · log(likelihood @ weights) + Σ pseudo_counts · log(weights) on the simplex.

    A few EM iterations approach the optimum, and a primal-dual interior-point Newton method refines it.

    Parameters
    ----------
    likelihood
        Shape ``(row_count, component_count)``. Each row may have any scale.
    pseudo_counts
        Shape ``(component_count,)``. Positive values keep the optimum off the boundary.
    row_weights
        Shape ``(row_count,)``; 1 by default.
    tolerance
        Iteration stops when the objective gains less than this.
    """
    row_count, component_count = likelihood.shape
    likelihood = np.asfortranarray(likelihood)
    counts = np.ones(row_count) if row_weights is None else row_weights.astype(np.float64)
    root_counts, total = np.sqrt(counts), counts.sum() + pseudo_counts.sum()
    weights = np.full(component_count, 1 / component_count)
    for _ in range(_EM_ITERATIONS):
        marginal = likelihood @ weights + _MIN_LIKELIHOOD
        weights = (counts / marginal @ likelihood * weights + pseudo_counts + 1) / total
    slack = (pseudo_counts + 1) / weights
    hessian, hessian_marginal = np.zeros((component_count, component_count)), np.zeros(row_count)
    iteration_count, gain = 0, np.inf
    while iteration_count < _MAX_NEWTON_ITERATIONS and gain > tolerance:
        marginal = likelihood @ weights + _MIN_LIKELIHOOD
        if np.any(np.abs(marginal - hessian_marginal) > _HESSIAN_UPDATE_THRESHOLD * marginal):
            scores = likelihood * (root_counts / marginal)[:, None]
            hessian, hessian_marginal = scores.T @ scores, marginal
        barrier = np.maximum(pseudo_counts, 0.1 * (weights @ slack - pseudo_counts.sum()) / component_count)
        gradient = counts / marginal @ likelihood + barrier / weights - total
        step = np.linalg.solve(hessian + np.diag(slack / weights), gradient)
        slack = _take_feasible_step(slack, (barrier - slack * step) / weights - slack)
        weights = _take_feasible_step(weights, step)
        iteration_count, gain = iteration_count + 1, gradient @ step + (barrier - pseudo_counts).sum()
    weights /= weights.sum()
    log_likelihood = float(counts @ np.log(likelihood @ weights + _MIN_LIKELIHOOD))
    return MixtureFit(weights, log_likelihood, iteration_count)


def fit_mixture_from_logs(log_likelihood: Floats, pseudo_counts: Floats) -> MixtureFit:
    """Apply `fit_mixture_weights` to a `log_likelihood` with shape ``(row_count, component_count)``."""
    row_maxima = log_likelihood.max(1, keepdims=True)
    fit = fit_mixture_weights(np.exp(np.maximum(log_likelihood - row_maxima, -100)), pseudo_counts)
    return fit._replace(log_likelihood=fit.log_likelihood + float(row_maxima.sum()))


def _take_feasible_step(values: Floats, step: Floats) -> Floats:
    """Add `step`, shortened so that each of the positive `values` keeps at least 1% of its size."""
    return values + step / max(1.0, float((step / values).min()) / -0.99)
