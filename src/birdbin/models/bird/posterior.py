"""Posterior probabilities, quantiles and moments of the log effect t = log θ, by quadrature."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from birdbin.models.bird.log_density_grid import (
    CENTRE_NODE,
    MIN_LOG_DENSITY,
    NODE_COUNT,
    LogDensityGrid,
    compute_node_offsets,
    find_support,
    fit_cubics,
    interpolate_row,
)
from birdbin.numerics import special
from birdbin.numerics.arrays import Columns, Floats
from birdbin.numerics.compiled import compile_kernel, compile_subroutine

LOG_2 = math.log(2)
Z_95 = NormalDist().inv_cdf(0.975)
_QUANTILE_LEVELS = np.array([0.025, 0.5, 0.975])
_EXTRAPOLATED_NODE_COUNT = 3  # beyond the computed ones, since a heavy tail has mass there
_FLAT_PRIOR = LogDensityGrid.allocate(0)


class Posterior(NamedTuple):
    """Posterior summaries of t, in natural log units, with a row for each variant.

    Attributes
    ----------
    masses
        The probability below the first cut, between cuts and above the last, with shape
        ``(variant_count, cut_count + 1)``. Small probabilities keep their relative accuracy.
    low, median, high
        The 2.5%, 50% and 97.5% quantiles.
    mean, sd
        The mean and standard deviation.
    """

    masses: Floats
    low: Floats
    median: Floats
    high: Floats
    mean: Floats
    sd: Floats


def integrate_posterior(
    likelihood: LogDensityGrid, prior: LogDensityGrid | None = None, cuts: ArrayLike = (0.0,)
) -> Posterior:
    """Integrate `likelihood` times `prior` between the ascending `cuts` of t.

    `prior` has one row for all variants or one for each. None is the flat prior.
    """
    edges = np.array(cuts, float)
    masses = np.zeros((len(likelihood.centre), len(edges) + 1))
    summaries = np.empty((len(masses), len(_QUANTILE_LEVELS) + 2))
    _integrate_rows(*likelihood, *(_FLAT_PRIOR if prior is None else prior), edges, masses, summaries)
    return Posterior(masses, *summaries.T)


def compute_posterior_columns(
    likelihood: LogDensityGrid, prior: LogDensityGrid | None, regulatory_effect: float
) -> Columns:
    """Return the posterior median and 95% interval of log2 θ, and its tail probabilities.

    ``prob_regulatory`` is the larger of P(θ > `regulatory_effect`) and P(θ < 1 / `regulatory_effect`).
    """
    bound = math.log(regulatory_effect)
    posterior = integrate_posterior(likelihood, prior, [-bound, 0, bound])
    lower_tail, negative, positive, upper_tail = posterior.masses.T
    return {
        "log2_effect": posterior.median / LOG_2,
        "log2_low": posterior.low / LOG_2,
        "log2_high": posterior.high / LOG_2,
        "prob_down": np.minimum(lower_tail + negative, 1),
        "prob_up": np.minimum(upper_tail + positive, 1),
        "prob_regulatory": np.maximum(lower_tail, upper_tail),
    }


def bin_posterior_density(
    likelihood: LogDensityGrid, prior: LogDensityGrid | None, bin_count: int = 240
) -> tuple[Floats, Floats]:
    """Return bin centres in log2 θ and one variant's mean posterior density in each bin, for plotting."""
    posterior = integrate_posterior(likelihood, prior)
    margin = (posterior.high[0] - posterior.low[0]) / 2
    edges = np.linspace(posterior.low[0] - margin, posterior.high[0] + margin, bin_count + 1)
    masses = integrate_posterior(likelihood, prior, edges).masses[0, 1:-1]
    return (edges[1:] + edges[:-1]) / (2 * LOG_2), masses * LOG_2 / np.diff(edges)


@compile_kernel
def _integrate_rows(
    centre: Floats,
    scale: Floats,
    log_density: Floats,
    prior_centre: Floats,
    prior_scale: Floats,
    prior: Floats,
    cuts: Floats,
    masses: Floats,
    summaries: Floats,
) -> None:
    scratch = np.empty((6, 2 * (2 * NODE_COUNT + len(cuts))))
    fixed_edges, prior_cubics = cuts, scratch
    for variant in range(len(centre)):
        prior_row = variant if len(prior_centre) > 1 else 0
        # Cells end at every node of the likelihood, every second node of the prior, and every cut, and are
        # then halved.
        if len(prior_centre) > 0 and prior_row == variant:
            nodes = _list_nodes(prior_centre[variant], prior_scale[variant], prior[variant], 2, scratch[0])
            fixed_edges, prior_cubics = _merge_sorted(nodes, cuts, scratch[5]), fit_cubics(prior[variant])
        nodes = _list_nodes(centre[variant], scale[variant], log_density[variant], 1, scratch[0])
        edges = _merge_sorted(nodes, fixed_edges, scratch[3])
        size = 2 * len(edges) - 1
        t, log_posterior, log_prior = scratch[0, :size], scratch[1, :size], scratch[2, :size]
        for edge in range(len(edges) - 1):
            t[2 * edge], t[2 * edge + 1] = edges[edge], (edges[edge] + edges[edge + 1]) / 2
        t[-1], offset = edges[-1], centre[variant]
        for point in range(size):
            log_posterior[point] = t[point] - offset
        interpolate_row(scale[variant], fit_cubics(log_density[variant]), log_posterior)
        if len(prior_centre) > 0:
            offset = prior_centre[prior_row]
            for point in range(size):
                log_prior[point] = t[point] - offset
            interpolate_row(prior_scale[prior_row], prior_cubics, log_prior)
            for point in range(size):
                log_posterior[point] += log_prior[point]
        mass = scratch[4, : size - 1]
        _integrate_half_cells(t, log_posterior, mass)
        _summarise_masses(t, log_posterior, mass, cuts, masses[variant], summaries[variant])


@compile_subroutine
def _list_nodes(centre: float, scale: float, log_density: Floats, stride: int, out: Floats) -> Floats:
    """Return the nodes of the support at a `stride` of 1 or 2 from the centre."""
    start, stop = find_support(scale, log_density)
    if log_density[start] > MIN_LOG_DENSITY:
        start = max(start - _EXTRAPOLATED_NODE_COUNT, 1)
    if log_density[stop - 1] > MIN_LOG_DENSITY:
        stop = min(stop + _EXTRAPOLATED_NODE_COUNT, NODE_COUNT - 1)
    offsets, size = compute_node_offsets(scale), 0
    for node in range(start, stop):
        out[size] = centre + offsets[node]
        size += (node - CENTRE_NODE) & (stride - 1) == 0
    return out[:size]


@compile_subroutine
def _merge_sorted(first: Floats, second: Floats, out: Floats) -> Floats:
    i = j = 0
    for index in range(len(first) + len(second)):
        if j == len(second) or (i < len(first) and first[i] <= second[j]):
            out[index] = first[i]
            i += 1
        else:
            out[index] = second[j]
            j += 1
    return out[: len(first) + len(second)]


@compile_subroutine
def _integrate_half_cells(t: Floats, log_density: Floats, mass: Floats) -> None:
    """Integrate each half cell exactly as an exponential, corrected for the curvature of the whole cell."""
    for cell in range(0, len(mass), 2):
        curvature = log_density[cell + 1] - (log_density[cell] + log_density[cell + 2]) / 2
        mass[cell] = mass[cell + 1] = min(max(curvature, -2.0), 2.0) / 6
    for half in range(len(mass)):
        left, right = log_density[half], log_density[half + 1]
        drop = abs(right - left) + 1e-4
        mean_density = special.exp(max(left, right) + mass[half] + 5e-5) * (1 - special.exp(-drop)) / drop
        mass[half] = (t[half + 1] - t[half]) * mean_density


@compile_subroutine
def _summarise_masses(
    t: Floats, log_density: Floats, mass: Floats, cuts: Floats, interval_masses: Floats, summary: Floats
) -> None:
    """Accumulate `interval_masses` between `cuts`, and fill `summary` with the quantiles, mean and SD."""
    total = moment = 0.0
    for half in range(len(mass)):
        total += mass[half]
        moment += mass[half] * (t[half] + t[half + 1]) / 2
    mean = moment / total
    cut = level = 0
    cumulative = variance = 0.0
    for half in range(len(mass)):
        probability, width = mass[half] * (1 / total), t[half + 1] - t[half]
        while cut < len(cuts) and t[half] >= cuts[cut]:
            cut += 1
        interval_masses[cut] += probability
        # The last term is Sheppard's correction.
        variance += probability * ((t[half] + width / 2 - mean) ** 2 - width * width / 12)
        while level < len(_QUANTILE_LEVELS) and cumulative + probability >= _QUANTILE_LEVELS[level]:
            fraction = (_QUANTILE_LEVELS[level] - cumulative) / probability
            rise = log_density[half + 1] - log_density[half]
            if abs(rise) > 1e-6:
                fraction = math.log1p(fraction * math.expm1(rise)) / rise
            summary[level] = t[half] + width * fraction
            level += 1
        cumulative += probability
    summary[-2], summary[-1] = mean, math.sqrt(variance)
    for cut in range(len(interval_masses)):
        interval_masses[cut] = min(interval_masses[cut], 1.0)
