"""One variant's beta-binomial log-likelihood, as a function of the allele frequency q and concentration c.

The beta shapes are α = q(c − 2s) + s and β = c − α, so q is the mean if s is 0, and the mode if s is 1. Over
all replicates the log-likelihood is F(α) + G(β) − H(c), each a sum of log rising factorials. F and G are
smooth in log(α + 1 − s) and its twin, so a short Chebyshev series of each serves the whole surface, at a cost
that does not depend on the number of replicates.
"""

import math
from typing import NamedTuple

import numpy as np

from birdbin.numerics import chebyshev, special
from birdbin.numerics.arrays import Floats
from birdbin.numerics.compiled import compile_inline, compile_subroutine

ALT, REF, TOTAL = range(3)  # the rows of `counts`
# Times the read count, this bounds the series' relative error. The bound omits a factor of about 1 / n², so
# the error in the log-likelihood is near 1e-3, and varies slowly.
_SERIES_TOLERANCE = 0.03
_VECTOR_WIDTH = 16  # padding a loop to a multiple of this is faster than a scalar remainder loop


class Surface(NamedTuple):
    """The work arrays of the surface, reused for each variant.

    Attributes
    ----------
    shape_offset
        s.
    bases
        From `chebyshev.build_bases`.
    coefficients
        The series of F and of G.
    points
        For each point to evaluate: α − s, β − s and the value, then three rows of scratch.
    """

    shape_offset: float
    bases: Floats
    coefficients: Floats
    points: Floats


class Series(NamedTuple):
    """How `fit_surface` expanded one variant.

    Attributes
    ----------
    term_count, log_range
        The length of each series, and the upper end of its variable, whose lower end is 0.
    alt_power, ref_power
        If s is 0, each nonzero count has a factor α = qc, which the series omit. These count the factors.
    """

    term_count: int
    log_range: float
    alt_power: int
    ref_power: int


_BASES = chebyshev.build_bases()


def allocate_surface(shape_offset: float, point_count: int) -> Surface:
    """Return a surface that can evaluate `point_count` points at once."""
    points = np.ones((6, max(point_count, chebyshev.MAX_TERM_COUNT) + _VECTOR_WIDTH))
    return Surface(shape_offset, _BASES, np.empty((2, chebyshev.MAX_TERM_COUNT)), points)


@compile_subroutine
def _add_log_rising_factorials(counts: Floats, reduction: float, x: Floats, sign: float, out: Floats) -> int:
    """Add sign · Σ log(Γ(count − `reduction` + x) / Γ(x)) to `out`, and return the number of terms.

    The sum is over the nonzero `counts`. A count below `reduction` is not reduced. A constant is subtracted
    from each term to preserve precision.
    """
    nonzero_count = 0
    for count in counts:
        if count > 0:
            nonzero_count += 1
            reduced = count - reduction if count >= reduction else count
            if reduced >= 2:
                constant = special.log_gamma(reduced)
                for node in range(len(x)):
                    out[node] += sign * (special.log_gamma(reduced + x[node]) - constant)
            else:
                for node in range(len(x)):
                    out[node] += sign * special.log_gamma_small(reduced + x[node])
    for node in range(len(x)):
        out[node] -= sign * nonzero_count * special.log_gamma_small(x[node])
    return nonzero_count


@compile_subroutine
def fit_surface(surface: Surface, counts: Floats, c: Floats, c_terms: Floats) -> Series:
    """Expand F and G for concentrations up to those in `c`, and fill `c_terms` with the terms in c alone.

    `counts` has shape ``(3, replicate_count)``.
    """
    reduction, read_count = 1 - surface.shape_offset, 1.0
    for total in counts[TOTAL]:
        read_count += total
    log_range = 1.0
    for concentration in c:
        log_range = max(log_range, concentration)
    log_range = math.log(log_range + 1)
    # The poles of Γ are on the negative axis, at distance π from the real line of the logarithm.
    level, term_count = chebyshev.choose_term_count(2 * math.pi / log_range, _SERIES_TOLERANCE / read_count)
    basis, x, values = surface.bases[level], surface.points[0, :term_count], surface.points[1, :term_count]
    for node in range(term_count):
        x[node] = special.exp((basis[node, 1] + 1) * log_range / 2)
    alt_power = ref_power = 0
    for allele in (ALT, REF):
        for node in range(term_count):
            values[node] = 0
        nonzero_count = _add_log_rising_factorials(counts[allele], reduction, x, 1.0, values)
        alt_power, ref_power = ref_power, nonzero_count * int(reduction)
        chebyshev.fit_series(basis, values, surface.coefficients[allele])
    for node in range(len(c)):
        c_terms[node] = (alt_power + ref_power) * special.log(c[node])
    _add_log_rising_factorials(counts[TOTAL], 0.0, c, -1.0, c_terms)
    return Series(term_count, log_range, alt_power, ref_power)


@compile_inline
def pad_size(size: int | np.int64) -> int | np.int64:
    """Round `size` up to whole vector registers."""
    return (size + _VECTOR_WIDTH - 1) // _VECTOR_WIDTH * _VECTOR_WIDTH


@compile_subroutine
def evaluate_surface(surface: Surface, series: Series, counts: Floats, size: int | np.int64) -> None:
    """Add F and G, less the powers in `series`, to the values of the first `size` points."""
    points, size, factor = surface.points, pad_size(size), 2 / series.log_range
    values, x = points[2], points[3, :size]
    for allele in (ALT, REF):
        shapes = points[allele]
        for point in range(size):
            x[point] = min(factor * special.log(shapes[point] + 1) - 1, 1.0)
        coefficients = surface.coefficients[allele, : series.term_count]
        chebyshev.add_series(coefficients, x, values, points[4], points[5])
        for count in counts[allele]:
            if 0 < count < 1 - surface.shape_offset:  # a weighted count, whose pole is too near for a series
                for point in range(size):
                    values[point] -= special.log(count + shapes[point])
