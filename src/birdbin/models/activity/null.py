"""The distribution of the estimates of inactive elements.

An inactive element has an activity of its own, so an estimate with error variance ``v`` is
``μ + sqrt(τ² + κv) Z``. ``Z`` has median 0, and is Student's t on ν df after a skewing transformation with
parameter ε (Jones and Pewsey 2009). P-values average over the uncertainty of all five parameters.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import betaln, expit, log_expit, ndtri, softmax, stdtr, stdtrit

from birdbin.numerics.arrays import Floats

MIN_CONTROL_COUNT = 8
"""Fewer controls give their standard deviation to no better than 27%, and the library gives it instead."""

_MAX_CONTROL_COUNT = 5000
_MAX_REFINED_COUNT = 150  # With more controls, the posterior is close to normal about its mode.
_DRAW_COUNT, _IMPORTANCE_DRAW_COUNT, _PROPOSAL_DF = 32, 1024, 6
_MAX_ITERATION_COUNT = 50
# Normal priors on logit(κv / (τ² + κv)) at the controls' median v, ε, log ν and log κ.
_PRIOR_MEANS = np.array([0, 0, np.log(15), 0])
_PRIOR_SDS = np.array([3, 0.25, 0.8, 0.5])
_ASINH_GRID = np.linspace(-7, 7, 113)  # to 550 scale units
_VARIANCE_KNOT_COUNT = 8
_MIN_VARIANCE = 1e-8
_MAD_TO_SD = 1.4826
_WELSCH_WIDTH = 2.0  # standard errors; 85% efficient for normal errors


@dataclass(frozen=True)
class NullDistribution:
    """Posterior draws of μ, τ², κ, ε and ν, each with shape ``(draw_count,)``, in natural logarithms."""

    centers: Floats
    spreads: Floats
    error_scales: Floats
    skews: Floats
    dfs: Floats

    @property
    def center(self) -> float:
        """The posterior mean of μ."""
        return float(self.centers.mean())

    @property
    def log2_sd(self) -> float:
        """The posterior median of τ, in log2."""
        return float(np.sqrt(np.median(self.spreads)) / np.log(2))

    @classmethod
    def from_controls(cls, estimates: Floats, variances: Floats) -> Self:
        """Fit the controls' `estimates`, and draw from the normal approximation to the posterior."""
        order = np.argsort(estimates)[:: -(-len(estimates) // _MAX_CONTROL_COUNT)]
        estimates, variances = estimates[order], np.maximum(variances[order], _MIN_VARIANCE)
        typical = float(np.median(variances))
        total = max(float(_MAD_TO_SD * np.median(np.abs(estimates - np.median(estimates)))) ** 2, typical)
        fraction = min(typical / total, 0.9)
        start = [np.median(estimates), np.log(total), np.log(fraction / (1 - fraction)), *_PRIOR_MEANS[1:3]]
        posterior = _ControlPosterior(estimates, variances, typical)
        mean, covariance = posterior.find_mode(np.array(start))
        if len(estimates) <= _MAX_REFINED_COUNT:
            mean, covariance = posterior.estimate_moments(*posterior.estimate_moments(mean, covariance))
        return cls._from_parameters(mean + _get_normal_draws() @ np.linalg.cholesky(covariance).T, typical)

    @classmethod
    def _from_parameters(cls, parameters: Floats, typical_variance: float) -> Self:
        centers, log_totals, logits, skews, log_dfs = parameters.T
        spreads, errors = np.exp(log_totals) * expit([-logits, logits])
        return cls(centers, spreads, errors / typical_variance, skews, np.exp(log_dfs))

    @classmethod
    def from_library(cls, estimates: Floats, variances: Floats) -> Self:
        """Center on the library's inactive mode, with the spread of the elements below it.

        Active elements are mostly above the mode. The median distance below it resists silencers.
        """
        center, df = find_inactive_mode(estimates), float(np.exp(_PRIOR_MEANS[2]))
        is_below = estimates <= center
        excesses = ((estimates[is_below] - center) / stdtrit(df, 0.75)) ** 2 - variances[is_below]
        spread = max(float(np.median(excesses)), 0.0) if is_below.any() else 0.0
        # A median absolute deviation is 37% efficient, so that its variance is that of 0.37 n df.
        df = 1 / (1 / df + 1 / (0.37 * max(int(is_below.sum()), 1)))
        return cls(*(np.full(1, value, float) for value in (center, spread, 1, 0, df)))

    @classmethod
    def from_replicates(cls, estimates: Floats, variances: Floats) -> Self:
        """Return the point null of a change, centred on the unchanged majority."""
        null = cls(*(np.full(1, value, float) for value in (np.median(estimates), 0, 1, 0, np.inf)))
        center = null.center
        for _ in range(_MAX_ITERATION_COUNT):
            # Welsch's redescending M-estimate, which a one-sided minority of changes does not shift.
            squares = (estimates - center) ** 2 / variances
            scale = max(1, float(np.quantile(squares, 0.25) / ndtri(0.625) ** 2))
            weights = np.exp(-squares / (_WELSCH_WIDTH**2 * scale)) / variances
            center = float(np.average(estimates, weights=weights))
        return replace(null, centers=np.full(1, center))

    def center_on(self, estimates: Floats, variances: Floats) -> Self:
        """Move a null of one draw to the weighted mean of a few controls, with that mean's uncertainty."""
        weights = self.compute_scales(variances)[0] ** -2
        centers = np.average(estimates, weights=weights) + _get_normal_draws()[:, 0] / np.sqrt(weights.sum())
        others = (self.spreads, self.error_scales, self.skews, self.dfs)
        return type(self)(centers, *(np.repeat(values, len(centers)) for values in others))

    def compute_scales(self, variances: Floats) -> Floats:
        """Return ``sqrt(τ² + κv)`` for each draw and each of `variances`."""
        return np.sqrt(
            self.spreads[:, None] + self.error_scales[:, None] * np.maximum(variances, _MIN_VARIANCE)
        )

    def standardize(self, estimates: Floats, variances: Floats) -> tuple[Floats, Floats, Floats]:
        """Return Student's t for each draw and estimate, its derivative by the score, and the scale."""
        scales, skews = self.compute_scales(variances), self.skews[:, None]
        scores = (estimates - self.centers[:, None]) / scales
        roots = np.sqrt(1 + scores**2)
        statistics = scores * np.cosh(skews) - (roots - 1) * np.sinh(skews)
        return statistics, np.cosh(skews) - scores / roots * np.sinh(skews), scales

    def compute_p_values(self, estimates: Floats, variances: Floats) -> Floats:
        """Return twice the predictive tail beyond each of `estimates`, interpolated from a table."""
        typical = float(np.median(self.spreads / self.error_scales)) + _MIN_VARIANCE
        log_scales = np.log(typical + variances) / 2
        knots = np.linspace(log_scales.min(), log_scales.max() + 1e-6, _VARIANCE_KNOT_COUNT)
        unit = np.sqrt(np.median(self.error_scales))
        positions = np.arcsinh((estimates - self.center) / (unit * np.exp(log_scales)))
        log_p_values = np.zeros(len(estimates))
        for knot in knots:
            grid = self.center + unit * np.exp(knot) * np.sinh(_ASINH_GRID)
            statistics, *_ = self.standardize(grid, np.full(len(grid), np.exp(2 * knot) - typical))
            tails = stdtr(self.dfs[:, None], -np.sign(_ASINH_GRID) * statistics).mean(axis=0)
            weights = np.maximum(1 - np.abs(log_scales - knot) / (knots[1] - knots[0]), 0)
            log_p_values += weights * np.interp(positions, _ASINH_GRID, np.log(np.clip(2 * tails, 1e-300, 1)))
        return np.exp(log_p_values)


@dataclass(frozen=True)
class _ControlPosterior:
    """The posterior of μ, log(τ² + κv), logit(κv / (τ² + κv)), ε and log ν, at v = `typical_variance`."""

    estimates: Floats
    variances: Floats
    typical_variance: float

    def compute_log_densities(self, parameters: Floats) -> Floats:
        """Return the log density of each control under each row of `parameters`."""
        null = NullDistribution._from_parameters(parameters, self.typical_variance)
        statistics, slopes, scales = null.standardize(self.estimates, self.variances)
        dfs = null.dfs[:, None]
        constants = -betaln(dfs / 2, 0.5) - np.log(dfs) / 2
        densities: Floats = (
            constants + np.log(slopes / scales) - (dfs + 1) / 2 * np.log1p(statistics**2 / dfs)
        )
        return densities

    def compute_prior_scores(self, parameters: Floats) -> Floats:
        """Return the standard score of each row of `parameters` under each normal prior."""
        log_error_scales = parameters[:, 1] + log_expit(parameters[:, 2]) - np.log(self.typical_variance)
        scores: Floats = (np.column_stack([parameters[:, 2:], log_error_scales]) - _PRIOR_MEANS) / _PRIOR_SDS
        return scores

    def compute_log_posterior(self, parameters: Floats) -> Floats:
        """Return the unnormalized log posterior density of each row of `parameters`."""
        penalties = (self.compute_prior_scores(parameters) ** 2).sum(axis=1) / 2
        log_posterior: Floats = self.compute_log_densities(parameters).sum(axis=1) - penalties
        return log_posterior

    def find_mode(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the mode and the covariance, by scoring with the outer product of gradients."""
        step, lengths = 1e-6, 0.5 ** np.arange(6)
        # The information of two normal observations, which holds where the controls' gradients are all alike.
        floor = np.diag([1 / np.exp(parameters[1]), 0.5, 0, 0, 0])
        for _ in range(_MAX_ITERATION_COUNT):
            points = parameters + step * np.eye(6, 5, -1)
            densities, scores = self.compute_log_densities(points), self.compute_prior_scores(points)
            gradients, slopes = (densities[1:] - densities[0]) / step, (scores[1:] - scores[0]) / step
            covariance = np.linalg.inv(gradients @ gradients.T + slopes @ slopes.T + floor).astype(float)
            direction = covariance @ (gradients.sum(axis=1) - slopes @ scores[0])
            candidates = parameters + np.append(lengths, 0)[:, None] * direction / max(1, *np.abs(direction))
            values = self.compute_log_posterior(candidates)
            parameters = candidates[np.argmax(values)]
            if values.max() - values[-1] < 1e-4:
                break
        return parameters, covariance

    def estimate_moments(self, mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """Return the posterior mean and covariance, by importance sampling from a t about the given ones."""
        generator = np.random.default_rng(0)
        scores = generator.standard_normal((_IMPORTANCE_DRAW_COUNT // 2, 5))
        scores /= np.sqrt(generator.chisquare(_PROPOSAL_DF, (len(scores), 1)) / _PROPOSAL_DF)
        scores = np.vstack([scores, -scores])
        draws = mean + scores @ np.linalg.cholesky(covariance).T
        log_proposals = -(_PROPOSAL_DF + 5) / 2 * np.log1p((scores**2).sum(axis=1) / _PROPOSAL_DF)
        with np.errstate(all="ignore"):  # The farthest draws may overflow, and have no weight.
            weights = softmax(np.nan_to_num(self.compute_log_posterior(draws) - log_proposals, nan=-np.inf))
        deviations = draws - weights @ draws
        # The proposal's covariance counts as one draw, so that degenerate weights leave it positive definite.
        return weights @ draws, (deviations.T * weights) @ deviations + (weights**2).sum() * covariance


def _get_normal_draws() -> Floats:
    """Return fixed antithetic draws of five standard normals, with exact means and covariances."""
    quantiles = ndtri(0.5 + (np.arange(_DRAW_COUNT // 2) + 0.5) / _DRAW_COUNT)
    generator = np.random.default_rng(0)
    half = np.column_stack([generator.permutation(quantiles) for _ in range(5)])
    half *= generator.choice([-1, 1], half.shape)
    left, _, right = np.linalg.svd(half, full_matrices=False)
    draws: Floats = np.sqrt(len(half)) * np.vstack([left @ right, -left @ right])
    return draws


def find_inactive_mode(estimates: Floats) -> float:
    """Return the lowest mode of `estimates` that has half the greatest density."""
    values = np.sort(estimates)
    # The shortest interval with a quarter of a normal is 0.64 SD. With a bandwidth of a third of an SD,
    # the mode has 12 times the variance of a mean; with Silverman's, 40 times among 1,000 values.
    count = max(len(values) // 4, 1) if len(values) > 1 else 0
    width = (values[count:] - values[: len(values) - count]).min() / 0.64
    bandwidth = max(width / 3, 1e-3)
    edges = np.arange(values[0] - 4 * bandwidth, values[-1] + 4.1 * bandwidth, bandwidth / 16)
    kernel = np.exp(-(np.linspace(-4, 4, 129) ** 2) / 2)
    density = np.convolve(np.histogram(values, edges)[0], kernel, "same")
    is_mode = (density[:-1] > density[1:]) & (density[:-1] >= density.max() / 2)
    return float(edges[np.argmax(is_mode)] + bandwidth / 32)
