"""Integrals of each site's binomial likelihood against densities of its allele fraction.

Densities are tabulated on one fine grid of log odds, so that copy number and reference bias are index shifts.
The quadrature nodes of a site are evenly spaced grid points where its likelihood has mass, and the trapezoid
rule on them converges geometrically.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from birdbin.numerics import special
from birdbin.numerics.arrays import Columns, Floats, Ints, Rows
from birdbin.numerics.compiled import compile_inline, compile_kernel, compile_subroutine
from birdbin.numerics.unique_rows import find_unique_rows

GRID_STEP = 1 / 512
CENTER_INDEX = 24 * 512
LOG_ODDS = np.arange(-CENTER_INDEX, CENTER_INDEX + 1) * GRID_STEP
FRACTIONS = 1 / (1 + np.exp(-LOG_ODDS))
JACOBIAN = FRACTIONS * FRACTIONS[::-1]
"""p(1 − p), which converts a density of the fraction p to a density of its log odds."""

MAX_READS = 500_000
"""The greatest depth whose likelihood the grid resolves. The counts of deeper sites are scaled down to it."""

_LOG_FRACTIONS = -np.logaddexp(0, -LOG_ODDS)
_LAST_INDEX = 2 * CENTER_INDEX
_MAX_SCALE = 4.0
_LOG_LIKELIHOOD_RANGE = 18.0  # nodes further below the mode are negligible


class ShiftedCounts(NamedTuple):
    """Counts of sites, and the transformation of a density centred on log odds 0 to each site's density.

    Attributes
    ----------
    alt, ref
        Effective read counts. Every field has shape ``(site_count,)``.
    low_shift, high_shift
        Two equally probable shifts, in grid steps. They are equal where the direction is known.
    scale
        The factor by which the density is stretched before it is shifted.
    """

    alt: Floats
    ref: Floats
    low_shift: Ints
    high_shift: Ints
    scale: Floats

    @classmethod
    def from_counts(cls, alt: Ints, total: Ints) -> Self:
        """Return the counts with shift 0 and scale 1."""
        zeros = np.zeros(len(alt), np.int64)
        return cls(alt.astype(np.float64), (total - alt).astype(np.float64), zeros, zeros, np.ones(len(alt)))

    def take(self, rows: Rows) -> Self:
        """Return the sites `rows`."""
        return type(self)(
            self.alt[rows], self.ref[rows], self.low_shift[rows], self.high_shift[rows], self.scale[rows]
        )

    def deduplicate(self) -> tuple[Self, Ints]:
        """Return the unique rows, comparing counts to 0.01 reads, and the index of each site's row."""
        keys = (np.rint(self.alt * 100), np.rint(self.ref * 100), self.low_shift, self.high_shift)
        representatives, inverse, _ = find_unique_rows(*(key.astype(np.int64) for key in keys))
        return self.take(representatives), inverse

    def shift(self, steps: int) -> Self:
        """Return the sites with `steps` added to both shifts."""
        return self._replace(low_shift=self.low_shift + steps, high_shift=self.high_shift + steps)


class DensityTable(NamedTuple):
    """Densities of the log odds on the grid, stored as a banded matrix.

    Attributes
    ----------
    values
        Shape ``(grid_size, bandwidth)``. Densities outside the band are 0.
    band_start
        The index of the first stored density at each grid point.
    density_count
        The number of densities.
    resolution
        The node spacing, in log odds, that resolves every density.
    """

    values: Floats
    band_start: Ints
    density_count: int
    resolution: float

    @classmethod
    def from_dense(cls, densities: Floats, resolution: float) -> Self:
        """Convert `densities` with shape ``(density_count, grid_size)``."""
        band_start = np.zeros(len(LOG_ODDS), np.int64)
        return cls(np.ascontiguousarray(densities.T), band_start, len(densities), resolution)

    def combine(self, weights: Floats) -> Floats:
        """Return the sum of the densities with these `weights`, with shape ``(grid_size,)``."""
        mixture = np.zeros(len(LOG_ODDS))
        for offset, values in enumerate(self.values.T):
            mixture += values * weights[self.band_start + offset]
        return mixture


def to_grid_steps(log_odds: Floats | float) -> Ints:
    """Round `log_odds` to a number of grid steps."""
    return np.asarray(np.rint(log_odds / GRID_STEP), np.int64)


def compute_scale(shift: Ints) -> Floats:
    """Return cosh(b/2), at most 4, where b is `shift` (in grid steps) as log odds.

    Away from a fraction of 0.5, the same dispersion spans more log odds. So scaled, a shifted Beta keeps its
    concentration.
    """
    scale: Floats = np.minimum(np.cosh(shift * GRID_STEP / 2), _MAX_SCALE)
    return scale


def compute_marginals(sites: ShiftedCounts, densities: DensityTable) -> Floats:
    """Compute (m + 1) ∫ Binomial(x | m, p) g(p) dp for each site (x of m reads) and density g.

    Parameters
    ----------
    sites, densities
        The counts, and the densities before each site's scale and shift.

    Returns
    -------
    Floats
        Marginal likelihoods relative to a uniform fraction, with shape ``(site_count, density_count)``.
    """
    out = np.zeros((len(sites.alt), densities.density_count))
    max_stride = _to_stride(densities.resolution)
    _integrate(*sites, densities.values, densities.band_start, max_stride, _LOG_FRACTIONS, out)
    return out


def compute_posterior_fractions(sites: ShiftedCounts, density: Floats, resolution: float) -> Columns:
    """Compute the posterior mean and the central 95% interval of each site's allele fraction.

    `density` is the prior of the log odds, with shape ``(grid_size,)``, and `resolution` is as in
    `DensityTable`. The columns are ``fraction``, ``fraction_low`` and ``fraction_high``.
    """
    out = np.empty((3, len(sites.alt)))
    _summarize_posteriors(*sites, density, _to_stride(resolution), _LOG_FRACTIONS, FRACTIONS, out)
    return {"fraction": out[0], "fraction_low": out[1], "fraction_high": out[2]}


def _to_stride(resolution: float) -> int:
    return max(1, int(resolution / GRID_STEP))


@compile_inline
def _invert_shift(index: int, shift: int, inverse_scale: float) -> int:
    return min(max(int(CENTER_INDEX + 0.5 + (index - CENTER_INDEX - shift) * inverse_scale), 0), _LAST_INDEX)


@compile_subroutine
def _count_nodes_below(alt: float, ref: float, mode: int, stride: int, log_fractions: Floats) -> int:
    """Count by bisection the strides from the index `mode` down to a negligible likelihood."""
    threshold = alt * log_fractions[mode] + ref * log_fractions[_LAST_INDEX - mode] - _LOG_LIKELIHOOD_RANGE
    inside, outside = 0, mode // stride
    while outside - inside > 1:
        middle = (inside + outside) >> 1
        index = mode - middle * stride
        is_inside = alt * log_fractions[index] + ref * log_fractions[_LAST_INDEX - index] > threshold
        inside, outside = (middle, outside) if is_inside else (inside, middle)
    return outside


@compile_subroutine
def _tabulate_likelihood(
    alt: float, ref: float, max_stride: int, log_fractions: Floats, out: Floats
) -> tuple[int, int, int]:
    """Fill `out` with likelihood × node spacing.

    Return the first node's grid index, the stride and the number of nodes.
    """
    downscale = min(1.0, MAX_READS / (alt + ref))
    alt, ref = alt * downscale, ref * downscale
    stride = max(1, min(max_stride, int(0.7 * math.sqrt(1 / (alt + 1) + 1 / (ref + 1)) / GRID_STEP)))
    mode = CENTER_INDEX + round((math.log(alt + 1) - math.log(ref + 1)) / GRID_STEP)
    below = _count_nodes_below(alt + 1, ref + 1, mode, stride, log_fractions)
    above = _count_nodes_below(ref + 1, alt + 1, _LAST_INDEX - mode, stride, log_fractions)
    below = min(below, mode // stride)
    above = min(above, (_LAST_INDEX - mode) // stride)
    start, node_count = mode - below * stride, below + above + 1
    constant = math.lgamma(alt + ref + 2) - math.lgamma(alt + 1) - math.lgamma(ref + 1)
    constant += math.log(stride * GRID_STEP)
    for node in range(node_count):
        index = np.uint64(start + node * stride)
        out[node] = (
            alt * log_fractions[index] + ref * log_fractions[np.uint64(_LAST_INDEX) - index] + constant
        )
    for node in range(node_count):
        out[node] = special.exp(out[node])
    return start, stride, node_count


@compile_kernel
def _integrate(
    alt: Floats,
    ref: Floats,
    low_shift: Ints,
    high_shift: Ints,
    scale: Floats,
    values: Floats,
    band_start: Ints,
    max_stride: int,
    log_fractions: Floats,
    out: Floats,
) -> None:
    likelihood = np.empty(_LAST_INDEX + 1)
    for site in range(len(alt)):
        low, high, inverse_scale = low_shift[site], high_shift[site], 1 / scale[site]
        start, stride, node_count = _tabulate_likelihood(
            alt[site], ref[site], max_stride, log_fractions, likelihood
        )
        direction_count = 1 if low == high else 2
        direction_weight = inverse_scale / direction_count
        for direction in range(direction_count):
            shift = high if direction else low
            for node in range(node_count):
                index = np.uint64(_invert_shift(start + node * stride, shift, inverse_scale))
                weight, column = likelihood[node] * direction_weight, np.uint64(band_start[index])
                for offset in range(np.uint64(values.shape[1])):
                    out[site, column + offset] += weight * values[index, offset]


@compile_kernel
def _summarize_posteriors(
    alt: Floats,
    ref: Floats,
    low_shift: Ints,
    high_shift: Ints,
    scale: Floats,
    density: Floats,
    max_stride: int,
    log_fractions: Floats,
    fractions: Floats,
    out: Floats,
) -> None:
    mass = np.empty(_LAST_INDEX + 1)
    for site in range(len(alt)):
        start, stride, node_count = _tabulate_likelihood(
            alt[site], ref[site], max_stride, log_fractions, mass
        )
        inverse_scale, total, moment = 1 / scale[site], 0.0, 0.0
        for node in range(node_count):
            index = start + node * stride
            prior = density[_invert_shift(index, low_shift[site], inverse_scale)]
            prior += density[_invert_shift(index, high_shift[site], inverse_scale)]
            mass[node] *= prior + 1e-200
            total += mass[node]
            moment += mass[node] * fractions[index]
        out[0, site] = moment / total
        lower = _locate_quantile(mass, 0, 1, node_count, 0.025 * total)
        upper = node_count - 1 - _locate_quantile(mass, node_count - 1, -1, node_count, 0.025 * total)
        out[1, site] = 1 / (1 + math.exp((CENTER_INDEX - start - lower * stride) * GRID_STEP))
        out[2, site] = 1 / (1 + math.exp((CENTER_INDEX - start - upper * stride) * GRID_STEP))


@compile_subroutine
def _locate_quantile(mass: Floats, start: int, direction: int, node_count: int, target: float) -> float:
    """Return the distance in nodes from `start` at which the cubic interpolant's integral is `target`."""
    cumulative = 0.0
    for node in range(node_count - 1):
        left, right = mass[start + direction * node], mass[start + direction * (node + 1)]
        before = mass[start + direction * max(node - 1, 0)]
        after = mass[start + direction * min(node + 2, node_count - 1)]
        cell_mass = (13 * (left + right) - before - after) / 24
        if cumulative + cell_mass >= target:
            offset = 0.5
            for iteration in range(1, 13):
                rest = 1 - offset
                partial = offset * (
                    cell_mass * offset * (1 + 2 * rest) + rest * (left * rest - right * offset)
                )
                offset += (0.5 if cumulative + partial < target else -0.5) / (1 << iteration)
            return node + offset
        cumulative += cell_mass
    return node_count - 1.0
