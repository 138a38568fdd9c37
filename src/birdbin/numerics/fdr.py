"""q-values from p-values and from local false discovery rates. NaN marks an untested row, and stays NaN."""

import numpy as np

from birdbin.numerics.arrays import Floats, Ints


def adjust_benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjust one-dimensional `p_values` by the step-up procedure of Benjamini and Hochberg (1995)."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q_values = np.full(len(p_values), np.nan)
    q_values[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1)
    return q_values


def compute_cumulative_fdr(lfdr: Floats, multiplicities: Ints | None = None) -> Floats:
    """Return each row's q-value: the mean of all values of `lfdr` at or below its own.

    `multiplicities` is the number of tests that each row represents; 1 by default.
    """
    is_tested = ~np.isnan(lfdr)
    levels, level_index = np.unique(lfdr[is_tested], return_inverse=True)
    tie_counts = np.bincount(level_index, None if multiplicities is None else multiplicities[is_tested])
    q_values = np.full(len(lfdr), np.nan)
    q_values[is_tested] = np.minimum(np.cumsum(levels * tie_counts) / np.cumsum(tie_counts), 1)[level_index]
    return q_values
