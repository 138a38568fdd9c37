"""Simulators of heterozygous sites in several individuals: a cohort, and paired conditions."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.sites import SiteCounts
from birdbin.numerics.arrays import Bools, Floats, Ints

DEPTH_SD = 0.4
"""Of an individual's log depth: 95% of libraries are within a factor of 2.2 of the median."""
_BIAS_MEAN, _BIAS_SD = -0.06, 0.05  # in log odds: a reference fraction of 0.515 ± 0.012
_SITE_SPACING = 10_000  # bases, so that no two sites share a read
_SEQUENCING_ERROR = 0.002
_GENOTYPE_ERROR_RATE, _REFERENCE_ERROR_FRACTION = 0.02, 0.8
_OUTLIER_PERIOD, _OUTLIER_SITE_FRACTION, _OUTLIER_DEPTH_FACTOR = 10, 0.2, 5


@dataclass(frozen=True)
class PanelDesign:
    """Sites in several individuals. The fields are named as the options; `sites` is ``variants``.

    Attributes
    ----------
    depth
        The mean reads at a site in one sample.
    heterozygosity
        The probability that an individual is heterozygous at a site. One individual alone is at all of them.
    relative_depths
        Equally frequent factors of the depth of a site.
    """

    sites: int
    individuals: int
    depth: float = 30
    null_fraction: float = 0.9
    null_shape: float = 20
    strength: float = 0.15
    heterozygosity: float = 0.4
    replicates: int = 1
    relative_depths: tuple[float, ...] = (1,)
    misspecified: bool = False
    gained_fraction: float = 0


@dataclass(frozen=True)
class SimulatedIndividual:
    """The indices of one individual's heterozygous `sites`, and `counts` with one column for each sample."""

    sites: Ints
    counts: SiteCounts


def simulate_cohort(
    design: PanelDesign, rng: np.random.Generator
) -> tuple[list[SimulatedIndividual], Floats]:
    """Return individuals with one sample each, and each site's shared deviation in log odds."""
    effects = _draw_effects(design, rng)
    return _draw_individuals(design, effects[:, None], np.ones(1, bool), rng), effects


def simulate_conditions(
    design: PanelDesign, rng: np.random.Generator
) -> tuple[list[SimulatedIndividual], Floats]:
    """Return individuals with control and then treated replicates, and each site's change in log odds."""
    effects, is_treated = _draw_effects(design, rng), np.repeat([False, True], design.replicates)
    return _draw_individuals(design, np.outer(effects, is_treated), is_treated, rng), effects


def _draw_effects(design: PanelDesign, rng: np.random.Generator) -> Floats:
    is_non_null = rng.random(design.sites) >= design.null_fraction
    effects: Floats = is_non_null * rng.choice([-1, 1], design.sites) * logit(0.5 + design.strength)
    return effects


def _draw_individuals(
    design: PanelDesign, effects: Floats, has_gain: Bools, rng: np.random.Generator
) -> list[SimulatedIndividual]:
    """Draw beta-binomial counts about `effects`, with shape ``(site_count, sample_count)``.

    The samples of `has_gain` have the design's copy gain. In a misspecified design some sites are homozygous,
    and every tenth individual is deep and has many large deviations of its own.
    """
    site_depths = design.depth * rng.choice(design.relative_depths, design.sites)
    names, individuals = tuple(f"sample{index + 1}" for index in range(len(has_gain))), []
    for index in range(design.individuals):
        heterozygosity = design.heterozygosity if design.individuals > 1 else 1
        sites = np.flatnonzero(rng.random(design.sites) < heterozygosity)
        shape, depth_factor = (len(sites), len(has_gain)), 1.0
        if design.individuals > 1:
            depth_factor = rng.lognormal(-(DEPTH_SD**2) / 2, DEPTH_SD)
        is_gained = sites >= design.sites * (1 - design.gained_fraction)
        gain = np.outer(is_gained * rng.choice([-1, 1], len(sites)) * np.log(2), has_gain)
        log_odds = effects[sites] + gain + rng.normal(_BIAS_MEAN, _BIAS_SD, len(has_gain))
        if design.misspecified and index % _OUTLIER_PERIOD == 0:
            is_outlier = rng.random((len(sites), 1)) < _OUTLIER_SITE_FRACTION
            log_odds += is_outlier * rng.normal(0, 2, (len(sites), 1))
            depth_factor *= _OUTLIER_DEPTH_FACTOR
        means = expit(log_odds)
        fractions = rng.beta(2 * design.null_shape * means, 2 * design.null_shape * (1 - means))
        if design.misspecified:
            is_homozygous = rng.random(len(sites)) < _GENOTYPE_ERROR_RATE
            is_reference = rng.random((is_homozygous.sum(), 1)) < _REFERENCE_ERROR_FRACTION
            fractions[is_homozygous] = np.where(is_reference, _SEQUENCING_ERROR, 1 - _SEQUENCING_ERROR)
        total = rng.poisson(depth_factor * site_depths[sites, None], shape)
        alt, has_reads = rng.binomial(total, fractions), total.any(1)
        counts = SiteCounts(
            AlleleCountMatrix(total - alt, alt, names), np.zeros_like(sites), _SITE_SPACING * (sites + 1)
        )
        individuals.append(SimulatedIndividual(sites[has_reads], counts.take(has_reads)))
    return individuals
