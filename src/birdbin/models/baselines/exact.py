"""Exact two-sided tests of 2 × 2 tables, in microseconds at any depth.

A table is (a, b, k, m): DNA alt, DNA ref, RNA alt, RNA ref. Fisher's test and the beta-binomial test both
order tables by their hypergeometric probability. They differ in the sample space: for each read that moves
from m to k, Fisher's test moves one from a to b, and the beta-binomial test holds the DNA counts fixed.
The kernels' `dna_step` is that number of DNA reads, 1 or 0.
"""

import math

import numpy as np

from birdbin.numerics.arrays import Floats, Ints
from birdbin.numerics.compiled import compile_kernel

_TIE_TOLERANCE = 1e-9  # log probabilities this close are equal to within rounding
# A tail is integrated, not summed, if its variance is large and its log terms fall slowly.
_MIN_INTEGRATED_VARIANCE, _MAX_INTEGRATED_GRADIENT = 2500.0, 0.05
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(20)


def compute_fisher_p_values(tables: Ints) -> Floats:
    """Return the p-values of Fisher's exact test, for `tables` with shape ``(variant_count, 4)``."""
    return _compute_two_sided_p_values(np.array(tables, float, order="C"), 1.0)


def compute_beta_binomial_p_values(tables: Ints) -> Floats:
    """Return the p-values of k under BetaBinomial(k + m, a + 1, b + 1), for each row of `tables`."""
    return _compute_two_sided_p_values(np.array(tables, float, order="C"), 0.0)


@compile_kernel
def _compute_two_sided_p_values(tables: Floats, dna_step: float) -> Floats:
    """Return the total probability of the outcomes that are no more probable than the observed one."""
    p_values = np.ones(len(tables))
    for row in range(len(tables)):
        a, b, k, m = tables[row, 0], tables[row, 1], tables[row, 2], tables[row, 3]
        if k * (a + b) > a * (k + m):  # swap the alleles so that k is in the lower tail
            a, b, k, m = b, a, m, k
        mode_shift = _find_mode(a, b, k, m, dna_step) - k
        threshold = _log_probability(a, b, k, m) + _TIE_TOLERANCE
        if mode_shift <= 0 or _log_shifted_probability(mode_shift, a, b, k, m, dna_step) <= threshold:
            continue

        # Bisect for the shift of k at which the upper tail starts.
        max_shift = min(a, m) if dna_step else m
        low, high = mode_shift, max_shift + 1
        while high - low > 1:
            middle = (low + high) // 2
            if _log_shifted_probability(middle, a, b, k, m, dna_step) <= threshold:
                high = middle
            else:
                low = middle

        # A beta-binomial tail equals the hypergeometric tail of the table with one more DNA read.
        extra, dna_shift = 1 - dna_step, high * dna_step
        total = _compute_lower_tail(a + extra, b, k, m)
        if high <= max_shift:
            total += _compute_lower_tail(b + dna_shift + extra, a - dna_shift, m - high, k + high)
        p_values[row] = min(total, 1.0)
    return p_values


@compile_kernel
def _find_mode(a: float, b: float, k: float, m: float, dna_step: float) -> float:
    if dna_step:
        return (k + m + 1) * (a + k + 1) // (a + b + k + m + 2)
    return min((k + m + 1) * a // (a + b), k + m)


@compile_kernel
def _compute_lower_tail(a: float, b: float, k: float, m: float) -> float:
    """Return the hypergeometric probability of k or fewer."""
    if k * b > (a + 1) * (m + 1):  # k is above the mode, so the complement has the decreasing terms
        return 1 - _sum_decreasing_tail(b + 1, a - 1, m - 1, k + 1) if min(a, m) > 0 else 1.0
    return _sum_decreasing_tail(a, b, k, m)


@compile_kernel
def _sum_decreasing_tail(a: float, b: float, k: float, m: float) -> float:
    if min(k, b) > 0:
        gradient = math.log((a + 0.5) * (m + 0.5) / ((k + 0.5) * (b + 0.5)))
        variance = 1 / (1 / (a + 1) + 1 / b + 1 / k + 1 / (m + 1))
        if variance > _MIN_INTEGRATED_VARIANCE and gradient < _MAX_INTEGRATED_GRADIENT:
            return _integrate_tail(a, b, k, m, variance)
    first_term = math.exp(_log_probability(a, b, k, m))
    term = total = 1.0
    while term > 1e-13 * total:
        term *= k * b / ((a + 1) * (m + 1))
        total += term
        a, b, k, m = a + 1, b - 1, k - 1, m + 1
    return first_term * total


@compile_kernel
def _integrate_tail(a: float, b: float, k: float, m: float, variance: float) -> float:
    """Approximate the sum by a Gauss–Legendre integral up to k + ½, with the first Euler–Maclaurin term."""
    gradient = math.log(a * m / ((k + 1) * (b + 1)))
    span = variance * (math.sqrt(gradient**2 + 60 / variance) - gradient)  # the terms fall by e^30 over it
    total = 0.0
    for node in range(len(_NODES)):
        shift = 0.5 - span * (_NODES[node] + 1) / 2
        total += _WEIGHTS[node] * span / 2 * math.exp(_log_shifted_probability(shift, a, b, k, m, 1.0))
    return total - gradient / 24 * math.exp(_log_shifted_probability(0.5, a, b, k, m, 1.0))


@compile_kernel
def _log_shifted_probability(shift: float, a: float, b: float, k: float, m: float, dna_step: float) -> float:
    return _log_probability(a - shift * dna_step, b + shift * dna_step, k + shift, m - shift)


@compile_kernel
def _log_probability(a: float, b: float, k: float, m: float) -> float:
    """Use residuals from the expected table, since log-factorials of 10^9 would cancel catastrophically."""
    dna, rna, alt, ref, reads = a + b, k + m, a + k, b + m, a + b + k + m
    excess = (k * b - a * m) / reads
    total = _log_remainder(dna) + _log_remainder(rna) + _log_remainder(alt) + _log_remainder(ref)
    total -= _log_remainder(reads)
    for count, residual in ((a, -excess), (b, excess), (k, excess), (m, -excess)):
        if count > 0:
            total += count * math.log1p(-residual / count) - _log_remainder(count)
    return total


@compile_kernel
def _log_remainder(x: float) -> float:
    """Return log x! − (x log x − x), by Stirling's series from x = 16."""
    if x < 16:
        return math.lgamma(x + 1) - x * math.log(x) + x if x > 0 else 0.0
    inverse_square = 1 / (x * x)
    series = 1 / 12 - inverse_square * (1 / 360 - inverse_square * (1 / 1260 - inverse_square / 1680))
    return 0.5 * math.log(2 * math.pi * x) + series / x
