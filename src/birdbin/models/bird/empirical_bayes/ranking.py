"""q-values that allocate the false discovery rate to the variants with power to detect the fitted effects.

Variants are ranked by their Bayes factor under the fitted prior. The threshold depends only on the null
distribution of that rank, so a misspecified prior reduces sensitivity and does not inflate the FDR.
"""

import numpy as np
from scipy.special import log_ndtr

from birdbin.models.bird.empirical_bayes.prior import EffectPrior, StratifiedPrior
from birdbin.models.bird.posterior import LOG_2
from birdbin.numerics.arrays import Columns, Floats, Ints
from birdbin.numerics.fdr import adjust_benjamini_hochberg

_Z_GRID = np.linspace(0, np.sqrt(38), 200) ** 2
_LEVEL_COUNT = 2_000
_STRATUM_WIDTH = 0.2  # in log standard error


def compute_q_values(prior: StratifiedPrior, columns: Columns) -> Floats:
    """Return Storey's q-values (λ = 0.5) of the Bayes factors, from ``p_value`` and ``log2_expected_se``.

    With several priors, ``activity_stratum`` selects one for each variant.
    A q-value is at least its p-value, which bounds the rate of sign errors. Untested variants get NaN.
    """
    p_values = columns["p_value"]
    tested = ~np.isnan(p_values)
    ranks = np.full(len(p_values), np.nan)
    if not tested.any():
        return ranks
    prior_indices = columns["activity_stratum"][tested].astype(np.int64) if prior.edges else 0
    errors = columns["log2_expected_se"][tested] * LOG_2
    ranks[tested] = _compute_null_ranks(prior.priors, prior_indices, p_values[tested], errors)
    null_fraction = min((np.count_nonzero(p_values > 0.5) + 1) / (0.5 * tested.sum()), 1)
    return np.maximum(null_fraction * adjust_benjamini_hochberg(ranks), p_values)


def _compute_null_ranks(
    priors: list[EffectPrior], prior_indices: Ints | int, p_values: Floats, standard_errors: Floats
) -> Floats:
    """Return, for each variant, the fraction of an all-null library with posterior odds at least as large."""
    error_bins = np.rint(np.log(np.clip(standard_errors, 1e-3, 10)) / _STRATUM_WIDTH).astype(np.int64)
    lowest, bin_count = error_bins.min(), np.ptp(error_bins) + 1
    strata = prior_indices * bin_count + error_bins - lowest
    sizes = np.bincount(strata)
    occupied = np.flatnonzero(sizes)
    errors = np.exp((occupied % bin_count + lowest) * _STRATUM_WIDTH)[:, None]
    log_factors = np.concatenate(
        [
            _compute_log_bayes_factors(prior, errors[occupied // bin_count == index])
            for index, prior in enumerate(priors)
        ]
    )
    # One table over the pooled quantiles of the factors keeps the cost linear in the number of strata.
    levels = np.sort(log_factors, axis=None)[:: max(log_factors.size // _LEVEL_COUNT, 1)]
    log_tails = np.log(2) + log_ndtr(-_Z_GRID)
    log_terms = [np.interp(levels, log_factor, log_tails) for log_factor in log_factors]
    level_ranks = np.log(sizes[occupied] / len(strata) @ np.exp(log_terms) + 1e-320)

    log_p, ranks = np.log(np.maximum(p_values, 1e-300)), np.empty(len(p_values))
    for stratum, log_rank in zip(occupied, np.interp(log_factors, levels, level_ranks), strict=True):
        rows = strata == stratum
        ranks[rows] = np.exp(np.interp(-log_p[rows], -log_tails, log_rank))
    return ranks


def _compute_log_bayes_factors(prior: EffectPrior, errors: Floats) -> Floats:
    """Return two-sided log Bayes factors at each |z|, omitting the prior's narrowest (null) component."""
    non_null = EffectPrior(prior.weights[1:], prior.means[1:], prior.sds[1:])
    log_densities = (non_null.compute_log_density(sign * _Z_GRID * errors, errors**2) for sign in (-1, 1))
    log_factors: Floats = np.logaddexp(*log_densities) + np.log(errors) + _Z_GRID**2 / 2
    return log_factors
