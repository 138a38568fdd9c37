import numba
import numpy as np
import pytest
from numpy.polynomial import chebyshev as reference

from birdbin.numerics import chebyshev

BASES = chebyshev.build_bases()


@numba.njit
def interpolate_softplus(bases, strip_width, tolerance, x):
    level, term_count = chebyshev.choose_term_count(strip_width, tolerance)
    nodes, coefficients = bases[level, :term_count, 1], np.empty(term_count)
    chebyshev.fit_series(bases[level], np.log1p(np.exp(np.pi * nodes / strip_width)), coefficients)
    values = np.zeros(len(x))
    chebyshev.add_series(coefficients, x, values, np.empty(len(x)), np.empty(len(x)))
    return coefficients, values


@pytest.mark.parametrize("strip_width", [0.25, 0.6, 3.0])
@pytest.mark.parametrize("tolerance", [1e-3, 1e-10])
def test_series_matches_numpy_and_meets_its_tolerance(strip_width, tolerance):
    x = np.linspace(-1, 1, 101)
    coefficients, values = interpolate_softplus(BASES, strip_width, tolerance, x)
    assert values == pytest.approx(reference.chebval(x, coefficients), abs=1e-12)
    assert values == pytest.approx(np.logaddexp(0, np.pi * x / strip_width), abs=tolerance)
