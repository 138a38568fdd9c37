"""Ranks without scipy.stats, which takes a second to import."""

import numpy as np

from birdbin.numerics.arrays import Floats


def compute_midranks(values: Floats) -> Floats:
    """Return 1-based ranks in the shape of `values`. Ties get the mean of their ranks."""
    _, level_index, tie_counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(tie_counts) - (tie_counts - 1) / 2)[level_index]
    return ranks
