"""The variance model of the regression, estimated from all rows' residuals.

Sample ``j`` of row ``i`` has variance ``s_i² φ_j (v_ij + τ_i)``, where ``v_ij`` is its known sampling
variance. ``φ_j`` is a sample quality factor (Ritchie et al. 2006), ``τ_i`` an overdispersion that follows
depth, and ``s_i²`` has a scaled inverse chi-squared prior (Smyth 2004) that also follows depth.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaln

from birdbin.models.glm.least_squares import LeastSquaresFit
from birdbin.numerics.arrays import Floats, Ints, sum_rows

_ROWS_PER_STRATUM = 400  # With one residual df each, they give the prior's scale to 7%.
_MAX_STRATUM_COUNT = 10
_ITERATION_COUNT = 6
_MAX_SQUARED_RESIDUAL = 16  # Four standard deviations: only the prior's tail should see an outlier.
_SAMPLE_FACTOR_PRIOR_DF = 20  # Shrinks φ towards 1 where rows are few.
_PRIOR_DF_GRID = np.append(np.geomspace(1, 100, 21), 1000)
_MAX_NEWTON_STEPS = 20
_MIN_PRIOR_VARIANCE = 1e-3


@dataclass(frozen=True)
class VarianceModel:
    """The hyperparameters of the variance.

    Attributes
    ----------
    sample_factors
        φ, with shape ``(sample_count,)`` and geometric mean 1.
    log_depths
        The knots between which the other arrays are interpolated. Depth is the mean of ``1 / v_ij``.
    overdispersions, prior_variances, prior_dfs
        τ, and the scale and degrees of freedom of the prior on ``s²``, at each knot.
    """

    sample_factors: Floats
    log_depths: Floats
    overdispersions: Floats
    prior_variances: Floats
    prior_dfs: Floats

    @classmethod
    def from_residuals(cls, response: Floats, variances: Floats, matrix: Floats) -> Self:
        """Fit the model to the residuals of `response` on the design `matrix`.

        `variances` are the sampling variances, infinite for a missing sample. Where no row has a residual,
        they are taken as the whole variance.
        """
        fit = LeastSquaresFit(response, 1 / variances, matrix)
        has_residual, factors = fit.residual_df > 0, np.ones(len(matrix))
        if not has_residual.any():
            return cls(factors, np.zeros(1), np.zeros(1), np.ones(1), _PRIOR_DF_GRID[-1:])
        response, variances = response[has_residual], variances[has_residual]
        depths = _compute_log_depths(variances)
        stratum_count = int(np.clip(len(depths) // _ROWS_PER_STRATUM, 1, _MAX_STRATUM_COUNT))
        strata = np.array_split(np.argsort(depths, kind="stable"), stratum_count)
        knots = np.array([np.median(depths[rows]) for rows in strata])
        overdispersions = np.zeros(stratum_count)
        for iteration in range(_ITERATION_COUNT + 1):
            weights = 1 / (factors * (variances + np.interp(depths, knots, overdispersions)[:, None]))
            fit = LeastSquaresFit(response, weights, matrix)
            if iteration < _ITERATION_COUNT:
                # Scaling every variance by a stratum's mean squared residual, at its median depth.
                scales = np.array([_estimate_scale(fit, rows) for rows in strata])
                overdispersions = np.maximum((overdispersions + np.exp(-knots)) * scales - np.exp(-knots), 0)
                factors = factors * _estimate_sample_scales(fit, np.interp(depths, knots, scales))
                factors /= np.exp(np.log(factors).mean())
        sums, dfs = sum_rows(fit.squared_residuals), fit.residual_df
        prior_variances, prior_dfs = np.transpose([fit_variance_prior(sums[r], dfs[r]) for r in strata])
        return cls(factors, knots, overdispersions, prior_variances, prior_dfs)

    def compute_weights(self, variances: Floats) -> Floats:
        """Return the regression weights of rows with the sampling `variances`."""
        overdispersions = np.interp(_compute_log_depths(variances), self.log_depths, self.overdispersions)
        return 1 / (self.sample_factors * (variances + overdispersions[:, None]))

    def predict_mean_variances(self, information: Floats) -> Floats:
        """Return the prior variance of each row's weighted mean, given each sample's ``1 / v_ij``."""
        variances = np.divide(1, information, out=np.full(information.shape, np.inf), where=information > 0)
        scales = np.interp(_compute_log_depths(variances), self.log_depths, self.prior_variances)
        return scales / sum_rows(self.compute_weights(variances))

    def predict_variances(self, variances: Floats) -> Floats:
        """Return the prior variance of a typical sample with each of the sampling `variances`."""
        overdispersions, scales = (
            np.interp(-np.log(variances), self.log_depths, knots)
            for knots in (self.overdispersions, self.prior_variances)
        )
        return scales * (variances + overdispersions)

    def moderate(self, fit: LeastSquaresFit, variances: Floats) -> tuple[Floats, Floats]:
        """Return the posterior ``s²`` of each row of `fit`, and its degrees of freedom."""
        depths = _compute_log_depths(variances)
        prior_variances = np.interp(depths, self.log_depths, self.prior_variances)
        prior_dfs = 1 / np.interp(depths, self.log_depths, 1 / self.prior_dfs)
        dfs = prior_dfs + fit.residual_df
        return (prior_dfs * prior_variances + sum_rows(fit.squared_residuals)) / dfs, dfs


def fit_variance_prior(sums_of_squares: Floats, dfs: Floats) -> tuple[float, float]:
    """Return the maximum likelihood scale and df of the scaled inverse chi-squared prior on variances.

    Unlike moments of the log variance, the likelihood admits a sum of 0, which small counts often give. The
    prior's df is at most the sum of `dfs`, from which its scale was estimated.
    """
    prior_dfs = np.minimum(_PRIOR_DF_GRID, max(dfs.sum(), _PRIOR_DF_GRID[0]))[:, None]
    variances = np.full(prior_dfs.shape, max(np.median(sums_of_squares / dfs), _MIN_PRIOR_VARIANCE))
    for _ in range(_MAX_NEWTON_STEPS):  # The log-likelihood is concave in the log scale, at every df.
        fractions = sums_of_squares / (sums_of_squares + prior_dfs * variances)
        terms = (dfs + prior_dfs) * fractions
        steps = np.clip((sum_rows(terms) - dfs.sum()) / (sum_rows(terms * (1 - fractions)) + 1e-12), -1, 1)
        variances = np.maximum(variances * np.exp(steps)[:, None], _MIN_PRIOR_VARIANCE)
        if np.abs(steps).max() < 1e-3:
            break
    distinct, counts = np.unique(dfs, return_counts=True)
    log_likelihoods = (
        -betaln(distinct / 2, prior_dfs / 2) @ counts
        - dfs.sum() / 2 * np.log(prior_dfs * variances)[:, 0]
        - sum_rows((dfs + prior_dfs) / 2 * np.log1p(sums_of_squares / (prior_dfs * variances)))
    )
    best = np.argmax(log_likelihoods)
    return float(variances[best, 0]), float(prior_dfs[best, 0])


def _compute_log_depths(variances: Floats) -> Floats:
    depths = sum_rows(1 / variances) / np.maximum(np.isfinite(variances).sum(axis=1), 1)
    log_depths: Floats = np.log(np.maximum(depths, np.finfo(float).tiny))
    return log_depths


def _estimate_scale(fit: LeastSquaresFit, rows: Ints) -> float:
    sample_df = fit.sample_df[rows]
    squares = np.minimum(fit.squared_residuals[rows], _MAX_SQUARED_RESIDUAL * sample_df)
    return float(squares.sum() / sample_df.sum())


def _estimate_sample_scales(fit: LeastSquaresFit, row_scales: Floats) -> Floats:
    relative = fit.squared_residuals / np.maximum(row_scales, _MIN_PRIOR_VARIANCE)[:, None]
    squares, dfs = np.minimum(relative, _MAX_SQUARED_RESIDUAL * fit.sample_df).sum(0), fit.sample_df.sum(0)
    mean = max(squares.sum() / dfs.sum(), _MIN_PRIOR_VARIANCE)
    scales: Floats = (squares / mean + _SAMPLE_FACTOR_PRIOR_DF) / (dfs + _SAMPLE_FACTOR_PRIOR_DF)
    return scales
