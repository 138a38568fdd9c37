"""Estimates of each variant's allelic log odds from one library type."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from birdbin.models.bird.empirical_bayes.dispersion import CountModel
from birdbin.models.bird.likelihood import JEFFREYS_PSEUDOCOUNT
from birdbin.numerics.arrays import Floats
from birdbin.numerics.beta_binomial import log_beta_ratio
from birdbin.numerics.mixture import fit_mixture_from_logs

_NARROW_VARIANCE = 0.02  # of the components at three quantiles, relative to the median variant's variance
_WIDE_VARIANCES = 4.0 ** np.arange(-2, 3)  # of the components at the median, relative to the library's
_JEFFREYS_PSEUDO_COUNT, _JEFFREYS_PSEUDO_FRACTION = 20, 0.03  # of variants that may have any frequency


class LogOdds(NamedTuple):
    """The approximate posterior moments of each variant's log odds of the alt allele."""

    mean: Floats
    variance: Floats


def estimate_log_odds(model: CountModel) -> LogOdds:
    """Estimate each variant's log odds under the Jeffreys prior."""
    return _compute_moments(*(model.scaled_counts + JEFFREYS_PSEUDOCOUNT))


def estimate_shrunken_log_odds(model: CountModel) -> LogOdds:
    """Estimate each variant's log odds under a mixture of beta priors fitted to all variants.

    Where frequencies are similar and counts are low, an extreme count is mostly sampling error.
    """
    priors = _build_beta_components(*estimate_log_odds(model))[:, None]
    counts = model.scaled_counts[..., None]
    log_evidence = log_beta_ratio(counts[0], counts[1], priors[0], priors[1])
    pseudo_counts = np.full(log_evidence.shape[1], 0.1)
    pseudo_counts[0] = _JEFFREYS_PSEUDO_COUNT + _JEFFREYS_PSEUDO_FRACTION * len(log_evidence)
    weights = softmax(
        log_evidence + np.log(fit_mixture_from_logs(log_evidence, pseudo_counts).weights), axis=1
    )
    means, variances = _compute_moments(*(counts + priors))
    mean = (weights * means).sum(1)
    return LogOdds(mean, (weights * (variances + (means - mean[:, None]) ** 2)).sum(1))


def _build_beta_components(means: Floats, variances: Floats) -> Floats:
    """Return the ref and alt shape parameters, with shape ``(2, component_count)``. Jeffreys' is first."""
    (low, median, high), median_variance = np.quantile(means, [0.16, 0.5, 0.84]), np.median(variances)
    odds = np.exp([low, median, high, *[median] * len(_WIDE_VARIANCES)])
    library_variance = ((high - low) / 2) ** 2 + median_variance
    component_variances = np.r_[[_NARROW_VARIANCE * median_variance] * 3, _WIDE_VARIANCES * library_variance]
    return np.column_stack(
        [[JEFFREYS_PSEUDOCOUNT] * 2, (1 + np.stack([1 / odds, odds])) / component_variances]
    )


def _compute_moments(ref: Floats, alt: Floats) -> LogOdds:
    return LogOdds(np.log(alt) - np.log(ref), 1 / ref + 1 / alt)
