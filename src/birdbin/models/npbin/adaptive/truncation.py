"""Truncation: inputs that were filtered to sites with a minimum count of each allele."""

import numpy as np

from birdbin.numerics.arrays import Floats

_MAX_THRESHOLD = 30


def detect_truncation_threshold(alt: Floats, ref: Floats) -> int:
    """Return the highest minor allele count with 20 times as many sites as all lower counts, or 0."""
    minor = np.minimum(np.minimum(alt, ref), _MAX_THRESHOLD + 1).astype(np.int64)
    site_counts = np.bincount(minor, minlength=_MAX_THRESHOLD + 2)
    below = np.cumsum(site_counts) - site_counts
    return int(np.flatnonzero((site_counts >= 20 * np.maximum(below, 1))[:-1]).max(initial=0))
