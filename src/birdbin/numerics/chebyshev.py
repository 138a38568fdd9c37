"""Chebyshev interpolation on [−1, 1], inside kernels."""

import math

import numpy as np

from birdbin.numerics.arrays import Floats
from birdbin.numerics.compiled import compile_subroutine

_TERM_COUNTS = (12, 16, 20, 24, 32, 48, 64, 128)  # multiples of 4, the terms in one pass of `add_series`
MAX_TERM_COUNT = _TERM_COUNTS[-1]


def build_bases() -> Floats:
    """Return T_k at node j for each term count, indexed ``[level, j, k]``. Column 1 has the nodes."""
    bases = np.zeros((len(_TERM_COUNTS), MAX_TERM_COUNT, MAX_TERM_COUNT))
    for basis, count in zip(bases, _TERM_COUNTS, strict=True):
        basis[:count, :count] = np.cos(np.outer((np.arange(count) + 0.5) * np.pi / count, np.arange(count)))
    return bases


@compile_subroutine
def choose_term_count(strip_width: float, relative_error: float) -> tuple[int, int]:
    """Return the level and term count for a function that is analytic within `strip_width` of the real axis.

    The error falls as ρ^−n, where log ρ = asinh(`strip_width`) (Trefethen 2013, Approximation Theory and
    Approximation Practice, theorem 8.2).
    """
    required = -math.log(relative_error) / math.asinh(strip_width)
    level = 0
    while level < len(_TERM_COUNTS) - 1 and _TERM_COUNTS[level] < required:
        level += 1
    return level, _TERM_COUNTS[level]


@compile_subroutine
def fit_series(basis: Floats, values: Floats, coefficients: Floats) -> None:
    """Fill `coefficients` with the series through `values` at the nodes of `basis`."""
    count = len(values)
    for term in range(count):
        coefficients[term] = 0
    for node in range(count):
        weight, row = 2 * values[node] / count, basis[node]
        for term in range(count):
            coefficients[term] += weight * row[term]
    coefficients[0] /= 2


@compile_subroutine
def add_series(coefficients: Floats, x: Floats, out: Floats, first: Floats, second: Floats) -> None:
    """Add the series at each of `x` to `out`, by Clenshaw's recurrence. `first` and `second` are scratch."""
    for point in range(len(x)):
        first[point] = second[point] = 0
    # Four terms in each pass over the points, so that arithmetic and not memory traffic sets the speed.
    for term in range(len(coefficients) - 4, -1, -4):
        c0, c1 = coefficients[term], coefficients[term + 1]
        c2, c3 = coefficients[term + 2], coefficients[term + 3]
        for point in range(len(x)):
            twice = 2 * x[point]
            b3 = twice * first[point] + (c3 - second[point])
            b2 = twice * b3 + (c2 - first[point])
            b1 = twice * b2 + (c1 - b3)
            first[point], second[point] = twice * b1 + (c0 - b2), b1
    for point in range(len(x)):
        out[point] += first[point] - x[point] * second[point]
