"""The test of each site for imbalance in one direction across individuals, and its pooled effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from birdbin.models.cohort.mixture import Pattern, PatternSet, UnitTests, score_units
from birdbin.models.cohort.observations import (
    MAGNITUDES,
    Observations,
    compute_likelihood_ratios,
    find_offsets,
    repeat_units,
    split_units,
)
from birdbin.numerics.arrays import Floats, Ints

SITE_PATTERNS = PatternSet(
    [
        Pattern(None, 0, 0, is_null=True),
        # A shared shift of 51:49 is within the error of the reference bias.
        Pattern(0, 1, 0, is_null=True),
        Pattern(0, 0, 1, is_null=True),
        *(Pattern(None, rate, rate, is_null=True) for rate in (0.05, 0.2, 0.5)),
        *(
            Pattern(index, up, down, is_null=up == down)
            for index in range(1, len(MAGNITUDES))
            for up, down in ((0.15, 0.15), (0.5, 0.5), (1, 0), (0, 1), (0.6, 0.1), (0.1, 0.6))
        ),
    ]
)
"""Under the null both directions are equally probable. Uneven patterns are sites linked to a causal one."""

_POOLING_ITERATIONS = 6
_HUBER_THRESHOLD = 2.0  # in standard deviations: 99% efficient at the normal distribution
_EFFECT_PRIOR_VARIANCE = 2.5**2  # keeps a monoallelic site finite (Gelman et al. 2008)


class PooledEffects(NamedTuple):
    """Random-effects estimates in log odds, with Higgins and Thompson's I² as `heterogeneity`."""

    effect: Floats
    standard_error: Floats
    heterogeneity: Floats


@dataclass(frozen=True)
class CohortFit:
    """The results of the tested `sites`, which are in ascending order."""

    sites: Ints
    tests: UnitTests
    pooled: PooledEffects


def fit_sites(
    individuals: Sequence[Observations], sites: Sequence[Ints], min_individuals: int = 2
) -> CohortFit | None:
    """Test the sites with `min_individuals` or more, if there are any.

    `sites` holds, for each of `individuals`, the site index of each of its observations.
    """
    site = np.concatenate(sites)
    order = np.argsort(site, kind="stable")
    order = order[np.bincount(site)[site[order]] >= min_individuals]
    if not len(order):
        return None
    observations, offsets = Observations.concatenate(individuals, order), find_offsets(site[order])

    def compute_ratios(rows: slice | Ints) -> Floats:
        chunk = observations.take(rows)
        return compute_likelihood_ratios(chunk.compute_likelihood(), chunk.outlier_rate)

    tests = score_units(SITE_PATTERNS, compute_ratios, offsets, np.empty((len(SITE_PATTERNS.patterns), 0)))
    chunks = (pool_effects(observations.take(rows), starts) for rows, starts in split_units(offsets))
    pooled = PooledEffects(*map(np.concatenate, zip(*chunks, strict=True)))
    return CohortFit(site[order[offsets[:-1]]], tests, pooled)


def pool_effects(observations: Observations, starts: Ints) -> PooledEffects:
    """Solve each site's quasi-likelihood equation, with Huber weights and DerSimonian and Laird's variance.

    The observations of a site are consecutive, and begin at `starts`.
    """
    read_weights = observations.compute_read_weights().astype(np.float64)
    alt, total = read_weights * observations.alt, read_weights * (observations.alt + observations.ref)
    inclusion = 1 - observations.homozygous_probability

    def sum_sites(values: Floats) -> Floats:
        return np.add.reduceat(values, starts)

    def repeat_sites(values: Floats) -> Floats:
        return repeat_units(values, starts, len(observations))

    effect, dfs = np.zeros(len(starts)), np.maximum(sum_sites(inclusion) - 1, 0)
    for _ in range(_POOLING_ITERATIONS):
        first, second = (
            repeat_sites(effect) + offset for offset in (observations.offset, observations.mirrored_offset)
        )
        first_probability = expit(
            alt * (first - second) - total * np.log((1 + np.exp(first)) / (1 + np.exp(second)))
        )
        fraction = expit(second + first_probability * (first - second))
        information = total * fraction * (1 - fraction)
        residuals, fixed = (alt - total * fraction) / information, inclusion * information
        fixed_sum = sum_sites(fixed) + 1e-12
        cochran = sum_sites(fixed * residuals**2) - sum_sites(fixed * residuals) ** 2 / fixed_sum
        excess = np.maximum(cochran - dfs, 0) * (dfs > 0)
        between = excess / np.maximum(fixed_sum - sum_sites(fixed**2) / fixed_sum, 1e-6)
        variances = 1 / information + repeat_sites(np.minimum(between, _EFFECT_PRIOR_VARIANCE))
        huber = 1 / np.maximum(np.abs(residuals) / np.sqrt(variances) / _HUBER_THRESHOLD, 1)
        weights = inclusion * huber / variances
        precision = sum_sites(weights) + 1 / _EFFECT_PRIOR_VARIANCE
        step = (sum_sites(weights * residuals) - effect / _EFFECT_PRIOR_VARIANCE) / precision
        effect = effect + np.clip(step, -1.5, 1.5)
    return PooledEffects(effect, precision**-0.5, excess / np.maximum(cochran, 1e-12))
