"""Cubic B-spline densities on equal intervals of [0, 1], one centred on each knot."""

from functools import lru_cache

import numpy as np
from scipy.interpolate import BSpline

from birdbin.models.npbin.quadrature import FRACTIONS, JACOBIAN, DensityTable
from birdbin.numerics.arrays import Floats

PUBLISHED_INTERVALS = 10


def evaluate_splines(fractions: Floats, intervals: int) -> Floats:
    """Return each spline density at `fractions`, with shape ``(len(fractions), intervals + 1)``."""
    return _build_basis(intervals)(fractions)


def build_spline_mixture(weights: Floats) -> BSpline[np.float64]:
    """Return the sum of the spline densities with `weights`, which has one entry for each knot."""
    basis = _build_basis(len(weights) - 1)
    return BSpline(basis.t, basis.c @ weights, basis.k)


@lru_cache(maxsize=4)
def tabulate_splines(intervals: int) -> DensityTable:
    """Return the spline densities on the log-odds grid. At most four are nonzero at a grid point."""
    band_start = np.clip((FRACTIONS * intervals).astype(np.int64) - 1, 0, intervals - 3)
    band = band_start[:, None] + np.arange(4)
    values = np.take_along_axis(evaluate_splines(FRACTIONS, intervals), band, axis=1)
    return DensityTable(values * JACOBIAN[:, None], band_start, intervals + 1, 1 / intervals)


@lru_cache(maxsize=16)
def _build_basis(intervals: int) -> BSpline[np.float64]:
    """Drop the two splines centred outside [0, 1], and normalize the others to integrate to 1 within it."""
    knots, coefficients = np.arange(-3, intervals + 4) / intervals, np.eye(intervals + 3)[:, 1:-1]
    return BSpline(knots, coefficients / BSpline(knots, coefficients, 3).integrate(0, 1), 3)
