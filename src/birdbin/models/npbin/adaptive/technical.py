"""Technical overdispersion: each read duplicates the previous one with a probability r.

Geometric numbers of copies of each molecule give that Markov chain. It multiplies the binomial variance of a
deep site by the inflation (1 + r)/(1 − r), and that of a shallow site by less.
"""

import math

import numpy as np
from scipy.optimize import minimize

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.numerics.arrays import Floats, sum_rows

# Pearson's statistic is far from its expectation where an allele has few reads.
_MIN_ALLELE_READS, _MIN_ALLELE_FRACTION, _MIN_SITES = 5, 0.2, 20


def compute_site_inflation(total: Floats, inflation: float) -> Floats:
    """Return the variance of a count of `total` reads over the binomial variance."""
    rate, total = (inflation - 1) / (inflation + 1), np.maximum(total, 1)
    # The floor avoids underflow, which is slow. The power is then far below rounding.
    power = np.exp(np.maximum(total * math.log(rate), -50)) if rate > 0 else 0.0
    site_inflation: Floats = inflation - 2 * rate / (1 - rate) ** 2 * (1 - power) / total
    return site_inflation


def compute_read_correlation(total: Floats, inflation: float) -> Floats:
    """Return the mean correlation between two of `total` reads, which is a beta-binomial's overdispersion."""
    total = np.maximum(total, 2)
    return (compute_site_inflation(total, inflation) - 1) / (total - 1)


def estimate_replicate_inflation(reads: AlleleCountMatrix) -> float:
    """Estimate the inflation from Pearson's χ² between replicates. Return 1 if they cannot show it.

    The statistic's mean also has a term in proportion to depth, for true differences between replicates.
    """
    if len(reads.names) < 2:
        return 1.0
    alt, total = sum_rows(reads.alt), sum_rows(reads.total)
    min_minor = np.maximum(_MIN_ALLELE_FRACTION * total, _MIN_ALLELE_READS)
    replicate_count = np.count_nonzero(reads.total, axis=1)
    usable = (np.minimum(alt, total - alt) >= min_minor) & (replicate_count > 1)
    if usable.sum() < _MIN_SITES:
        return 1.0
    reads, total, replicate_count = reads.take(usable), total[usable], replicate_count[usable]
    fraction = alt[usable] / total
    residuals = (reads.alt - fraction[:, None] * reads.total) ** 2 / np.maximum(reads.total, 1)
    statistic = sum_rows(residuals) / (fraction * (1 - fraction)) * (1 - 1 / total)
    degrees = replicate_count - 1.0
    depth = (total - sum_rows(reads.total.astype(np.float64) ** 2) / total) / degrees

    stratum = np.unique(np.rint(2 * np.log(depth)), return_inverse=True)[1]
    depth, statistic, degrees = (np.bincount(stratum, each) for each in (depth * degrees, statistic, degrees))
    depth = depth / degrees

    def compute_loss(parameters: Floats) -> float:
        mean = compute_site_inflation(depth, np.exp(parameters[0])) + parameters[1] * depth / depth.max()
        return float((statistic / mean + degrees * np.log(mean)).sum() / degrees.sum())

    # Duplicates alone give log depth a variance of inflation / depth, and raise a site's statistic with its
    # depth. If that is most of the variation in depth, it says nothing about the second term.
    has_varied_depth = np.log(total).var() > 2 * statistic.sum() / degrees.sum() / total.mean()
    bounds = [(0, 5), (0, None if has_varied_depth else 0)]
    return float(np.exp(minimize(compute_loss, np.array([0.5, 0.0]), bounds=bounds).x[0]))
