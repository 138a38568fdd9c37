"""Dispersion estimation from the variation between replicates."""

from dataclasses import replace

import numpy as np

from birdbin.models.bird.empirical_bayes.dispersion import (
    GRID_SPACING,
    LOG_SCALE_GRID,
    CountModel,
    DispersionParameters,
)
from birdbin.models.bird.empirical_bayes.outliers import flag_outlier_variants
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.models.bird.likelihood import compute_concentration_log_likelihood
from birdbin.numerics.arrays import Bools, Floats, sum_rows
from birdbin.numerics.mixture import fit_mixture_from_logs

_SCALE_PSEUDO_COUNTS = GRID_SPACING * np.exp(-np.abs(LOG_SCALE_GRID) / 1.5)
_SCALE_PSEUDO_COUNTS *= 3 / _SCALE_PSEUDO_COUNTS.sum()  # a broad hyperprior with the weight of 3 variants
_MAX_ITERATIONS = 30


def estimate_replicated_dispersion(model: CountModel) -> DispersionParameters:
    """Estimate the trend, the outlier parameters and the prior on the variance scale.

    Returns ``model.dispersion`` unchanged if most variants have effectively one replicate.
    """
    if np.mean(model.df > 0) < 0.5:
        return model.dispersion
    fitted = with_fitted_trend(model)
    if np.median(_compute_effective_df(fitted.take(model.df > 0))) < Tuning.MIN_EFFECTIVE_DF:
        return model.dispersion
    fitted = flag_outlier_variants(fitted)
    if fitted.dispersion.outlier_rate:  # the flagged variants biased the first trend
        fitted = flag_outlier_variants(with_fitted_trend(fitted))

    informative = fitted.take(fitted.is_informative)
    log_evidence = compute_concentration_log_likelihood(
        informative.weighted_reads, informative.log_concentration
    )
    log_evidence = log_evidence - informative.log_prior_correction

    def fit_weights(rows: Bools) -> list[float]:
        weights: list[float] = fit_mixture_from_logs(
            log_evidence[rows], _SCALE_PSEUDO_COUNTS
        ).weights.tolist()
        return weights

    dispersion = replace(
        fitted.dispersion,
        replicated=True,
        dispersion_prior_weights=fit_weights(~informative.is_flagged),
        outlier_prior_weights=fit_weights(informative.is_flagged) if fitted.dispersion.outlier_rate else [],
    )
    return model.with_dispersion(dispersion).dispersion


def with_fitted_trend(model: CountModel) -> CountModel:
    """Return `model` with a trend and replicate factors fitted to its replicated, unflagged variants."""
    training = model.take((model.df * model.minor_count > 0) & ~model.is_flagged)
    return replace(model, dispersion=_fit_trend(training))


def _compute_effective_df(model: CountModel) -> Floats:
    """Return the degrees of freedom for the variance of the pooled replicates.

    They are near 0 if one replicate is much deeper, since the others' sampling error hides its dispersion.
    """
    precision = model.reads.total / model.variance_inflation
    weight = precision / precision.sum(1, keepdims=True)
    squares, cubes = (weight**2).sum(1), (weight**3).sum(1)
    df: Floats = 1 + (squares - 2 * cubes) / squares**2
    return df


def _fit_trend(model: CountModel) -> DispersionParameters:
    """Maximize the penalised restricted likelihood of the trend and the log factors by Fisher scoring."""
    covariates, replicate_count = model.covariates, model.reads.ref.shape[1]
    covariate_means = covariates.sum(0) / max(len(covariates), 1) * [0, 1, 1]
    covariates = covariates - covariate_means
    precision = np.append(Tuning.TREND_PRECISION, np.full(replicate_count, Tuning.FACTOR_PRECISION))
    values = prior_mean = np.append(Tuning.TREND_INTERCEPT_MEAN, np.zeros(2 + replicate_count))
    bound = np.concatenate(
        [[np.inf, Tuning.MAX_TREND_SLOPE, Tuning.MAX_TREND_SLOPE], np.full(replicate_count, np.inf)]
    )

    def to_parameters(values: Floats) -> DispersionParameters:
        trend, log_factors = values[:3], values[3:]
        intercept = trend[0] - trend @ covariate_means + log_factors.min()
        factors = np.exp(log_factors - log_factors.min())
        return DispersionParameters([float(intercept), *trend[1:].tolist()], factors.tolist())

    for _ in range(_MAX_ITERATIONS):
        gradient, information = _compute_score(replace(model, dispersion=to_parameters(values)), covariates)
        gradient -= precision * (values - prior_mean)
        is_constrained = (np.abs(values) >= bound) & (gradient * values > 0)
        step = np.linalg.solve(information + np.diag(precision + 1e12 * is_constrained), gradient)
        values, previous = np.clip(values + step / max(np.abs(step).max(), 1), -bound, bound), values
        if np.abs(values - previous).max() < 3e-3:
            break
    return to_parameters(values)


def _compute_score(model: CountModel, covariates: Floats) -> tuple[Floats, Floats]:
    """Return the score vector and the Fisher information, with discordant variants downweighted."""
    precision = model.reads.total / model.variance_inflation
    leverage = precision / sum_rows(precision)[:, None]
    residual_df = (precision > 0) - leverage
    excess_fraction = 1 - 1 / model.variance_inflation  # of each replicate's variance
    total_df = Tuning.TREND_DF + model.df
    # The first factor corrects the bias in the mean square that downweighting causes.
    robust_weight = (1 + 2 * Tuning.TREND_DF / total_df**2) * total_df / (Tuning.TREND_DF + model.chi_square)
    # Low counts are bursty and usually look underdispersed. Weighting by the count removes that bias.
    weight = np.minimum(model.minor_count / Tuning.FULL_WEIGHT_COUNT, 1)[:, None] * excess_fraction / 2
    score = weight * (model.residuals**2 * robust_weight[:, None] - residual_df)

    # A variant's information is diagonal, plus rank-one terms for its mean and (negative) its variance scale.
    diagonal = weight * excess_fraction * (1 - 2 * leverage)
    left = np.stack([weight * leverage, -weight * residual_df / (total_df + 2)[:, None]])
    right = np.stack([excess_fraction * leverage, excess_fraction * residual_df])
    factor_block = np.diag(sum_rows(diagonal.T)) + (left.transpose(0, 2, 1) @ right).sum(0)
    by_replicate = diagonal + np.einsum("kij,ki->ij", left, sum_rows(right))
    cross_block, trend_block = covariates.T @ by_replicate, covariates.T * sum_rows(by_replicate) @ covariates
    gradient = np.append(covariates.T @ sum_rows(score), sum_rows(score.T))
    return gradient, np.block([[trend_block, cross_block], [cross_block.T, factor_block]])
