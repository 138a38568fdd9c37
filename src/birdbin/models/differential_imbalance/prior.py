"""Local false discovery rates of changes, under a prior on their size that is estimated from all rows."""

import numpy as np

from birdbin.numerics.arrays import Floats
from birdbin.numerics.mixture import COARSE_TOLERANCE, fit_mixture_weights

EFFECT_SDS = np.array([0.4, 0.8, 1.6, 3.2])
"""Of the normal components, in log odds. A narrower one could not be told from an error in the variance."""
# Pseudo-counts of no change, as in ashr (Stephens 2017), and of each component.
_NULL_COUNT, _COMPONENT_COUNT = 10, 0.1
_MAX_TRAINING_ROWS = 50_000


def compute_lfdr(statistics: Floats, dfs: Floats, variances: Floats, contrast_count: int) -> Floats:
    """Return the posterior probability of no change, given F `statistics` and the estimates' `variances`.

    A change scales the statistic's distribution, so an outlier's Bayes factor is bounded (Smyth 2004).
    """
    scales = 1 + np.r_[0, EFFECT_SDS] ** 2 / variances[:, None]
    ratios, exponents = (contrast_count * statistics / dfs)[:, None], (dfs[:, None] + contrast_count) / 2
    logs = -contrast_count / 2 * np.log(scales) - exponents * np.log1p(ratios / scales)
    likelihood = np.exp(np.maximum(logs - logs.max(1, keepdims=True), -600))
    training = likelihood[:: -(-len(likelihood) // _MAX_TRAINING_ROWS)]
    pseudo_counts = np.r_[_NULL_COUNT, np.full(len(EFFECT_SDS), _COMPONENT_COUNT)]
    weights = fit_mixture_weights(training, pseudo_counts, tolerance=COARSE_TOLERANCE).weights
    counts = weights * (len(training) + pseudo_counts.sum())
    # A row's own contribution is left out of the non-null counts, so that it cannot support itself.
    others = np.maximum(counts - likelihood * counts / (likelihood @ counts)[:, None], pseudo_counts)
    null = likelihood[:, 0] * counts[0]
    lfdr: Floats = null / (null + np.vecdot(likelihood[:, 1:], others[:, 1:]))
    return lfdr
