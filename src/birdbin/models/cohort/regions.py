"""The test of each gene or peak for imbalance in some individuals, in either direction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from birdbin.models.cohort.mixture import Pattern, PatternSet, UnitTests, score_units
from birdbin.models.cohort.observations import (
    DOWN,
    MAGNITUDES,
    UP,
    Observations,
    compute_likelihood_ratios,
    find_offsets,
    repeat_units,
)
from birdbin.models.haplotype_blocks import HaplotypeBlocks
from birdbin.numerics.arrays import Floats, Ints

_MIN_MAGNITUDE = 0.4  # 60:40. Less cannot be told from a region's own overdispersion.
_PREVALENCES = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1)
REGION_PATTERNS = PatternSet(
    [
        *(Pattern(None, rate / 2, rate / 2, is_null=True) for rate in (0, 0.03, 0.1)),
        *(
            Pattern(int(index), 0.5, 0.5, is_null=True)
            for index in np.flatnonzero(MAGNITUDES < _MIN_MAGNITUDE)
        ),
        *(
            Pattern(int(index), prevalence / 2, prevalence / 2, is_null=False)
            for index in np.flatnonzero(MAGNITUDES >= _MIN_MAGNITUDE)
            for prevalence in _PREVALENCES
        ),
    ]
)
"""The null allows sporadic deviations of any size. Under the alternative, a deviation of one size recurs."""


class RegionLikelihood(NamedTuple):
    """One individual's `regions`, with the likelihood of each of `NODES` and its outlier rate."""

    regions: Ints
    likelihood: Floats


@dataclass(frozen=True)
class RegionFit:
    """The results of the tested `regions`. The estimates assume that the region is non-null.

    Attributes
    ----------
    magnitude, magnitude_sd
        The posterior mean and standard deviation of the major haplotype's log odds.
    prevalence
        The posterior mean fraction of individuals that are imbalanced.
    """

    regions: Ints
    tests: UnitTests
    magnitude: Floats
    magnitude_sd: Floats
    prevalence: Floats


def compute_region_likelihood(observations: Observations, blocks: HaplotypeBlocks) -> RegionLikelihood:
    """Multiply the likelihoods of one individual's sites, averaging each block over both orientations."""
    sites, block_starts = observations.take(blocks.site), np.flatnonzero(blocks.starts_block)
    starts = find_offsets(blocks.region)[:-1]
    # The null's variance may be common to a region's sites, so more sites do not average it out.
    region_totals = repeat_units(np.add.reduceat(sites.alt + sites.ref, starts), starts, len(sites))
    logs = np.log(sites.compute_likelihood(sites.compute_read_weights(region_totals)))
    logs[blocks.is_flipped] = _mirror_nodes(logs[blocks.is_flipped])
    logs = np.add.reduceat(logs, block_starts)
    logs = np.add.reduceat(np.logaddexp(logs, _mirror_nodes(logs)), np.searchsorted(block_starts, starts))
    return RegionLikelihood(blocks.region[starts], np.exp(np.maximum(logs - logs.max(1, keepdims=True), -30)))


def fit_regions(
    individuals: Sequence[RegionLikelihood], outlier_rates: Sequence[float], min_individuals: int = 2
) -> RegionFit | None:
    """Test the regions with `min_individuals` or more, if there are any."""
    region = np.concatenate([individual.regions for individual in individuals])
    order = np.argsort(region, kind="stable")
    order = order[np.bincount(region)[region[order]] >= min_individuals]
    if not len(order):
        return None
    likelihood = np.concatenate([individual.likelihood for individual in individuals])
    rates = np.repeat(
        np.array(outlier_rates, likelihood.dtype), [len(individual.regions) for individual in individuals]
    )
    magnitudes = MAGNITUDES[[pattern.magnitude_index or 0 for pattern in REGION_PATTERNS.patterns]]
    features = np.c_[magnitudes, magnitudes**2, [2 * pattern.up for pattern in REGION_PATTERNS.patterns]]
    offsets = find_offsets(region[order])
    tests = score_units(
        REGION_PATTERNS,
        lambda rows: compute_likelihood_ratios(likelihood[order[rows]], rates[order[rows]]),
        offsets,
        features,
    )
    mean, square, prevalence = tests.posterior_means.T
    # A node stands for a uniform interval as wide as the grid's spacing.
    variance = (
        np.maximum(square - mean**2, 0) + np.interp(mean, MAGNITUDES, np.gradient(MAGNITUDES)) ** 2 / 12
    )
    return RegionFit(region[order[offsets[:-1]]], tests, mean, np.sqrt(variance), prevalence)


def _mirror_nodes(values: Floats) -> Floats:
    return np.concatenate([values[:, :1], values[:, DOWN], values[:, UP]], axis=1)
