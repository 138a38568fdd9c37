"""The log effect of a null variant: the mean of the negative controls, or a library-wide shift.

Mapping or synthesis bias moves every variant alike. A library of true effects is instead spread out, far
from 0, or accompanied by nulls at 0.
"""

import numpy as np

from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.empirical_bayes.null_scale import MEDIAN_CHI_SQUARE, estimate_null_scale
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.numerics.arrays import Floats

_ITERATION_COUNT = 10


def estimate_robust_mean(estimates: Estimates) -> tuple[float, float]:
    """Return the location of a Student's t fit to `estimates`, and its variance."""
    effect, variance, _ = estimates
    centre = np.median(effect)
    for _iteration in range(_ITERATION_COUNT):
        centre = np.average(effect, weights=1 / (variance + (effect - centre) ** 2 / Tuning.CONTROL_DF))
    return float(centre), float(1 / np.sum(1 / variance))


def estimate_library_shift(estimates: Estimates) -> float:
    """Return the mode of the effects if it is near 0 and shared by nearly all variants, or else 0.

    The mode must be narrow, be a peak between heavy tails, or have the two-sided scatter of barcode effects.
    """
    effect, variance, _ = estimates
    if len(effect) < Tuning.MIN_SHIFT_VARIANTS:
        return 0.0
    shift = float(np.median(effect))
    inflation = max(np.median((effect - shift) ** 2 / variance) / MEDIAN_CHI_SQUARE, 1)
    for _iteration in range(_ITERATION_COUNT):  # mean shift, with a kernel 1.5 times as wide as the errors
        weights = np.exp(-((effect - shift) ** 2) / (4.5 * inflation * variance)) / variance
        shift = float(np.average(effect, weights=weights))

    typical_variance = 1 / np.median(1 / variance)
    standard_error = np.sqrt(inflation / weights.sum())
    max_bias = typical_variance / 2  # of the log of a count
    min_shift = max(3 * standard_error, max_bias, Tuning.MIN_SHIFT_Z * np.sqrt(typical_variance))
    if not min_shift < abs(shift) <= Tuning.MAX_SHIFT:
        return 0.0

    def compute_fraction_at(location: float) -> float:
        return float(np.sqrt(2) * np.mean(np.exp(-((effect - location) ** 2) / (2 * variance))))

    if compute_fraction_at(0) - compute_fraction_at(2 * shift) > Tuning.MAX_UNSHIFTED_FRACTION:
        return 0.0
    z_scores = (effect - shift) / np.sqrt(variance)
    shifted, unshifted = estimate_null_scale(z_scores), estimate_null_scale(effect / np.sqrt(variance))
    if shifted.log_likelihood.max() - unshifted.log_likelihood.max() < Tuning.MIN_SHIFT_GAIN:
        return 0.0
    return shift if _is_bias(shift, z_scores, shifted.estimate_excess(), typical_variance) else 0.0


def _is_bias(shift: float, z_scores: Floats, excess: float, typical_variance: float) -> bool:
    """Return whether the scatter of `z_scores` about `shift` is that of nulls, and not of true effects."""
    spread = np.sqrt(excess * typical_variance)
    narrow_spread, two_sided_spread = np.multiply(Tuning.ONE_SIDED_SPREADS, abs(shift))
    if excess < Tuning.MAX_NARROW_EXCESS or spread < max(narrow_spread, Tuning.NEGLIGIBLE_SD):
        return True
    median, tail = np.quantile(np.abs(z_scores), [0.5, 0.9])
    min_ratio = Tuning.UNIMODAL_TAIL_RATIO if spread > two_sided_spread else Tuning.PEAKED_TAIL_RATIO
    return bool(tail > min_ratio * median)
