"""The empirical null of summed counts: its centre, and the barcode variance that replicates do not show.

A barcode's effect is the same in every replicate, so it appears only as scatter between variants. Where the
null majority scatters more than its replicates predict, each variant gets a further Student's t error. True
effects can only add scatter, so the estimate errs towards fewer calls.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from birdbin.models.bird.empirical_bayes.centring import estimate_library_shift, estimate_robust_mean
from birdbin.models.bird.empirical_bayes.contrasts import AnyContrast, Contrast
from birdbin.models.bird.empirical_bayes.covariates import Covariates
from birdbin.models.bird.empirical_bayes.effect_likelihood import EffectLikelihood
from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.empirical_bayes.null_scale import estimate_null_scale
from birdbin.models.bird.empirical_bayes.training_subset import (
    MAX_SCAN_SIZE,
    TrainingSubset,
    take_systematic_sample,
)
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.models.bird.posterior import integrate_posterior
from birdbin.numerics.arrays import Bools, Floats
from birdbin.options.effects import EffectTest

_T_MEDIAN_RATIO = 1.25  # the median square of Student's t on 4 df over the normal's, rounded up
_LOG_MEDIAN_SD = 1.17  # times 1 / sqrt(n), the standard error of the log median of n absolute normal values
_SLOPE_PRIOR_MEANS = (0.5, 0.25, 0.5)  # in the order of the columns of `_build_design_matrix`
_SLOPE_PRECISION = 10.0
_ITERATION_COUNT = 15
_CHUNK_SIZE = 20_000  # bounds the memory of the arrays that a contrast caches


@dataclass(frozen=True)
class EmpiricalNull:
    """The null distribution of the natural log of an effect, apart from the variation between replicates.

    Attributes
    ----------
    centre, centre_variance
        Its mean. The variance of that mean is 0 unless negative controls estimated it.
    barcode_variance
        The squared scale of the median variant's barcode error.
    """

    centre: float = 0.0
    centre_variance: float = 0.0
    barcode_variance: float = 0.0


@dataclass(frozen=True)
class _BarcodeError:
    """The barcode error, given a log-linear trend in the total variance of a null variant's estimate."""

    coefficients: Floats
    fraction: float  # of the total variance, in the median variant
    df: float

    def compute_variance(self, design_matrix: Floats) -> Floats:
        """Return each variant's squared scale. It is at least the part of the trend that replicates lack."""
        total, replicate_variance = np.exp(design_matrix @ self.coefficients), np.exp(design_matrix[:, 1])
        variance: Floats = np.maximum(self.fraction * total, total - replicate_variance) / _T_MEDIAN_RATIO
        return variance


def add_empirical_null(
    likelihood: EffectLikelihood, covariates: Covariates, subset: TrainingSubset, test: EffectTest
) -> tuple[EffectLikelihood, EmpiricalNull]:
    """Estimate the empirical null, and return `likelihood` centred and with the barcode error added."""
    rows, controls = take_systematic_sample(subset.variants, MAX_SCAN_SIZE), subset.controls
    centre = centre_variance = barcode_variance = 0.0
    is_centred_on_controls = test.center == "auto" and len(controls) > 0
    if is_centred_on_controls:
        centre, _ = estimate_robust_mean(likelihood.take(controls).estimates)
    elif test.center == "auto":
        centre = estimate_library_shift(likelihood.take(rows).estimates)

    error, contrast = None, likelihood.contrast  # barcode-level estimates have no contrast, and need no error
    rows = controls if test.barcodes == "none" else np.append(controls, rows[~np.isin(rows, controls)])
    if contrast and len(rows):
        is_control = np.arange(len(rows)) < len(controls)
        error = _estimate_barcode_error(contrast.take(rows), covariates.take(rows), is_control, centre)
    if contrast and error:
        variance = np.concatenate(
            [
                error.compute_variance(_build_design_matrix(contrast.take(chunk), covariates.take(chunk)))
                for start in range(0, len(subset.testable), _CHUNK_SIZE)
                for chunk in [slice(start, start + _CHUNK_SIZE)]
            ]
        )
        barcode_variance = float(np.median(variance[subset.variants]))
        barcode_term = Estimates.from_effects(np.zeros(len(variance)), variance, error.df)
        likelihood = replace(likelihood, barcode_term=barcode_term)
    if is_centred_on_controls:
        centre, centre_variance = estimate_robust_mean(likelihood.take(controls).estimates)
    if centre or centre_variance:
        offset = Estimates.from_effects(np.full(len(subset.testable), centre), centre_variance)
        likelihood = replace(likelihood, barcode_term=likelihood.barcode_term.subtract(offset))
    return likelihood, EmpiricalNull(centre, centre_variance, barcode_variance)


def _estimate_barcode_error(
    contrast: AnyContrast, covariates: Covariates, is_control: Bools, centre: float
) -> _BarcodeError | None:
    """Return None if neither the scatter of these variants nor their barcode numbers indicate an error."""
    inverse_counts = covariates.inverse_barcode_count
    requires_evidence = inverse_counts is None and not is_control.any()
    if requires_evidence and len(is_control) < Tuning.MIN_NULL_VARIANTS:
        return None
    effect, variance, _ = contrast.estimates
    effect, design_matrix = effect - centre, _build_design_matrix(contrast, covariates)
    # The z-scores of variants with very few reads are near 0 whatever their barcodes do.
    log_variance = design_matrix[:, 1]
    max_log_variance = max(np.quantile(log_variance, Tuning.PRECISE_FRACTION), 2 * np.log(Tuning.PRECISE_SE))
    is_precise = (log_variance <= max_log_variance) | is_control
    rows = np.flatnonzero(is_precise)
    is_reference = _select_reference(effect, covariates.log_activity) | is_control
    reference = np.flatnonzero(is_reference & is_precise)
    if requires_evidence and _is_scatter_negligible(effect[reference], variance[reference]):
        return None

    coefficients = _fit_variance_trend(effect[is_reference], design_matrix[is_reference])
    effect, variance = effect[rows], variance[rows]
    is_control, is_reference = is_control[rows], is_reference[rows]
    trend = np.exp(design_matrix[rows] @ coefficients)
    trend_ratio = float(np.median(trend / variance))
    scale = estimate_null_scale(effect / np.sqrt(variance), is_control)
    if not scale.has_excess(Tuning.MIN_CLOSED_FORM_EXCESS, Tuning.MIN_CLOSED_FORM_GAIN):
        variance = _compute_equivalent_variance(contrast.take(rows), centre)
        z_scores = effect / np.sqrt(variance)
        is_symmetric = _select_symmetric_scores(z_scores) | is_control
        scale = estimate_null_scale(z_scores[is_symmetric], is_control[is_symmetric])
    if requires_evidence and not scale.is_inflated:
        return None

    prior_median = None
    if inverse_counts is not None:
        prior_median = Tuning.PRIOR_BARCODE_SD**2 * float(np.median(inverse_counts[rows] / variance))
    excess, df = scale.estimate_excess(prior_median), Tuning.BARCODE_DF
    if scale.is_inflated or is_control.any():
        # The mixture assigns the null's tails to effects, and the median assigns effects to the null.
        mask = is_reference if scale.is_inflated else is_control
        median_excess = _match_median(*(item[mask] for item in (effect, variance, trend / trend_ratio)))
        min_excess = Tuning.MIN_NULL_EXCESS if scale.is_inflated and not is_reference.all() else excess
        excess = float(np.clip(median_excess, min_excess, Tuning.MAX_TAIL_RATIO * excess))
    if not scale.is_inflated:
        if _lacks_replicates(contrast) and not is_control.all():  # barcodes="none" passes only the controls
            # The dispersion has absorbed the scale of the barcode error, but not all of its tails.
            excess = max(excess, Tuning.UNREPLICATED_EXCESS)
        else:
            # A small error is a sum over many barcodes, so it is nearly normal.
            barcode_variance = excess * np.median(trend) / trend_ratio
            df = max(df, Tuning.NORMAL_BARCODE_SD**2 / barcode_variance, Tuning.NORMAL_EXCESS / excess)
    coefficients[0] += np.log((1 + excess) / trend_ratio)
    return _BarcodeError(coefficients, excess / (1 + excess), float(min(df, 100)))


def _is_scatter_negligible(effect: Floats, variance: Floats) -> bool:
    """Return whether even the median's upper bound on the excess variance is immaterial."""
    max_excess = np.clip(Tuning.NEGLIGIBLE_SD**2 / np.median(variance), Tuning.MIN_NULL_EXCESS, 1)
    return not len(effect) or bool(_match_median(effect, variance, variance) < max_excess)


def _lacks_replicates(contrast: AnyContrast) -> bool:
    return isinstance(contrast, Contrast) and not contrast.numerator.dispersion.replicated


def _build_design_matrix(contrast: AnyContrast, covariates: Covariates) -> Floats:
    """Return an intercept, then the logs of the replicate variance and of the other predictors."""
    predictors = contrast.expected_variance, covariates.inverse_abundance, covariates.inverse_barcode_count
    logs = [np.log(values) for values in predictors if values is not None]
    return np.column_stack([np.ones(len(logs[0])), *logs])


def _select_reference(effect: Floats, log_activity: Floats) -> Bools:
    """Mask the least active variants if they scatter less than the most active, or else all.

    Barcode errors do not grow with activity, whereas true effects are commonest in active elements.
    """
    low, high = np.quantile(log_activity, [Tuning.INACTIVE_FRACTION, 1 - Tuning.INACTIVE_FRACTION])
    is_inactive: Bools = log_activity < low
    if (count := is_inactive.sum()) >= Tuning.MIN_STRATUM_SIZE:
        inactive, active = (np.median(np.abs(effect[mask])) for mask in (is_inactive, log_activity >= high))
        if inactive < active * np.exp(-2 * _LOG_MEDIAN_SD * np.sqrt(2 / count)):
            return is_inactive
    return np.ones(len(effect), bool)


def _select_symmetric_scores(z_scores: Floats) -> Bools:
    """Return the mask of the sign with less scatter if the two differ significantly, or else of all scores.

    Barcode errors are symmetric in the alleles, so an excess of one sign is due to true effects.
    """
    bounded = z_scores[np.abs(z_scores) < 1.5 * Tuning.MIN_EFFECT_Z_SCORE]  # the mixture separates the others
    asymmetry = bounded.sum() / (np.linalg.norm(bounded) + 1e-9)
    mask: Bools = (abs(asymmetry) < Tuning.MIN_ASYMMETRY_Z) | (z_scores * asymmetry < 0)
    return mask if mask.sum() >= Tuning.MIN_NULL_VARIANTS else np.ones(len(mask), bool)


def _fit_variance_trend(effect: Floats, design_matrix: Floats) -> Floats:
    """Regress the log squared scale of a Student's t distribution on `design_matrix`, by Fisher scoring."""
    means = np.append(0, design_matrix[:, 1:].mean(0))
    centred, df = design_matrix - means, Tuning.BARCODE_DF
    prior_mean = np.array([0, *_SLOPE_PRIOR_MEANS[: len(means) - 1]])
    precision = np.append(0, np.full(len(means) - 1, _SLOPE_PRECISION))
    information = centred.T @ centred * df / (2 * df + 6) + np.diag(precision)
    coefficients = np.append(np.log(np.median(effect**2) + 1e-12), prior_mean[1:])
    for _ in range(_ITERATION_COUNT):
        squares = effect**2 / np.exp(centred @ coefficients)
        # Evident effects would flatten the trend, since they stand out most where the variance is low.
        score = (
            centred.T
            @ np.where(squares < Tuning.MAX_TREND_Z**2, (df + 1) * squares / (df + squares) - 1, 0)
            / 2
        )
        coefficients += np.linalg.solve(information, score - precision * (coefficients - prior_mean)).clip(
            -1, 1
        )
    coefficients[1:] = coefficients[1:].clip(0, 1)
    coefficients[0] -= coefficients @ means
    return coefficients


def _match_median(effect: Floats, variance: Floats, trend: Floats) -> float:
    """Return the multiple of `trend` that, added to `variance`, gives the nulls a normal median |z|."""
    level = min(Tuning.ASSUMED_NULL_FRACTION / 2 + Tuning.MEDIAN_MARGIN / (2 * np.sqrt(len(effect))), 0.75)

    def compute_difference(log_factor: float) -> float:
        squares = effect**2 / (variance + np.exp(log_factor) * trend)
        return float(np.quantile(squares, level) - ndtri(0.75) ** 2)

    return float(np.exp(brentq(compute_difference, -7, 60, xtol=1e-6))) if compute_difference(-7) > 0 else 0.0


def _compute_equivalent_variance(contrast: AnyContrast, centre: float) -> Floats:
    """Return the variances at which the closed-form effects have their exact p-values against `centre`.

    The closed form ignores the uncertainty of dispersion, so its z-scores resemble a slightly wider null. The
    exact ones saturate in the likelihood's heavy tails, which would hide a much wider null.
    """
    effect, variance, _ = contrast.estimates
    tails = integrate_posterior(contrast.likelihood, None, [centre]).masses.min(1)
    z_scores = -ndtri(np.maximum(tails, contrast.min_p_value / 2).clip(1e-300, 0.49))
    equivalent: Floats = np.maximum(((effect - centre) / z_scores) ** 2, variance / 2)
    return equivalent
