"""A test of each gene or peak, whose sites share one deviation from their backgrounds."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from birdbin.data.sites import SiteCounts
from birdbin.execution import report_progress
from birdbin.models.npbin.adaptive.backgrounds import build_input_sites
from birdbin.models.npbin.adaptive.constants import DEFAULTS
from birdbin.models.npbin.adaptive.densities import (
    HAT_BASIS,
    NODES,
    compute_beta_masses,
    compute_group_masses,
)
from birdbin.models.npbin.adaptive.mixture import (
    Mixture,
    Structure,
    TermCache,
    Terms,
    compute_capped_depth_factor,
    compute_depth_factor,
    compute_depth_scores,
    fit_mixture,
)
from birdbin.models.npbin.adaptive.scoring import compute_q_values
from birdbin.models.npbin.adaptive.site_clusters import cluster_sites, get_phases
from birdbin.models.npbin.adaptive.technical import compute_site_inflation
from birdbin.models.npbin.hyperparameters import MIN_SITES
from birdbin.models.npbin.quadrature import (
    GRID_STEP,
    ShiftedCounts,
    compute_marginals,
    compute_scale,
    to_grid_steps,
)
from birdbin.numerics.arrays import Bools, Columns, Floats, Ints
from birdbin.numerics.compiled import compile_kernel, compile_subroutine

_MAX_REGIONS = 10_000  # in the training subset, and in memory at once


class _RegionSites(NamedTuple):
    """Sites that share no reads, grouped by region. A block is a set of sites with known relative phase."""

    sites: ShiftedCounts
    direction: Ints  # +1 where the counted allele is on the same haplotype as that of its block's first site
    starts_block: Bools
    offsets: Ints  # the index of each region's first site, which is its deepest; then the number of sites

    def compute_likelihood(self, regions: Ints) -> Floats:
        """Return shape ``(regions, nodes)``, for the deviation of the allele counted at the deepest site."""
        sizes = self.offsets[regions + 1] - self.offsets[regions]
        offsets = np.r_[0, np.cumsum(sizes)]
        rows = np.repeat(self.offsets[regions] - offsets[:-1], sizes) + np.arange(offsets[-1])
        unique, inverse = self.sites.take(rows).deduplicate()
        likelihood = compute_marginals(unique, HAT_BASIS)
        rates = DEFAULTS.site_outlier_rate, DEFAULTS.region_outlier_rate
        return _combine_sites(
            likelihood, inverse, self.direction[rows], self.starts_block[rows], offsets, *rates
        )


class _RegionObservations:
    """The likelihood of each region at `NODES`, for `fit_mixture`. Regions have no homozygous component."""

    def __init__(self, likelihood: Floats, depth_scores: Floats, structure: Structure) -> None:
        self.weights = np.ones(len(likelihood))
        self._likelihood, self._depth_scores, self._cache = likelihood, depth_scores, TermCache()
        components = compute_beta_masses(*structure.components) @ likelihood.T
        self._components = np.stack([components, np.ones_like(components)])

    def compute_terms(self, mixture: Mixture) -> Terms:
        null = self._cache.get(self._compute_null, (mixture.scalars.center, mixture.null_sd), mixture)
        imbalanced = mixture.imbalanced_odds @ self._components
        return Terms(null, 0 * null, imbalanced, compute_depth_factor(self._depth_scores, mixture))

    def compute_homozygous(self, mixture: Mixture) -> Floats:
        return np.zeros((2, 2, len(self.weights)))

    def list_tables(self, mixture: Mixture) -> list[tuple[float, Floats]]:
        return [(1.0, self._components)]

    def _compute_null(self, mixture: Mixture) -> Floats:
        masses = compute_group_masses(mixture)[0]
        return np.stack([self._likelihood @ masses / masses.sum(), self.weights])


def score_regions(
    counts: SiteCounts, region: Ints, background: Floats, shape: float, discount: float = 1.0
) -> Columns:
    """Compute the posterior fraction, lfdr and q-value of each region.

    Parameters
    ----------
    counts, region, background
        The counts, region index and null fraction of each site. Indices are consecutive from 0, and a site in
        two regions occurs twice.
    shape
        The shape of the sites' null. All of its variance may be shared within a region, so the regions' null
        is never narrower.
    discount
        The technical variance inflation of the sites.
    """
    used, grouped = _select_independent_sites(counts, region, background, discount)
    starts = grouped.offsets[:-1]
    region_count, leads = len(starts), used[starts]
    depth = np.add.reduceat(counts.reads.total.sum(1)[used], starts).astype(np.float64)
    depth_scores = compute_depth_scores(depth, np.ones(region_count))
    structure = Structure(DEFAULTS, min_null_sd=math.sqrt(2 / shape), has_inflation=False)
    mixture = Mixture(structure, structure.prior[0])
    if region_count < MIN_SITES:
        mixture = mixture.with_scalars(log_null_sd=-np.inf).with_pi0(DEFAULTS.fixed_pi0)
    else:
        subset = np.lexsort((grouped.sites.alt[starts], depth))[:: -(-region_count // _MAX_REGIONS)]
        observations = _RegionObservations(
            grouped.compute_likelihood(subset), depth_scores[subset], structure
        )
        mixture = fit_mixture(observations, mixture.with_scalars(log_null_sd=math.log(structure.min_null_sd)))

    batches = list(_score_batches(grouped, compute_group_masses(mixture)))
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    null, imbalanced = columns.pop("null"), columns.pop("imbalanced")
    imbalanced *= compute_capped_depth_factor(depth_scores, mixture)
    lfdr = null / (null + imbalanced + 1e-300)
    block_counts = np.add.reduceat(grouped.starts_block.astype(np.int64), starts)
    return columns | {
        "background": background[leads],
        "lfdr": lfdr,
        "q_value": compute_q_values(lfdr),
        "lead": leads,
        "sites_used": np.diff(grouped.offsets),
        "phased": (block_counts == 1) & (get_phases(counts)[0][leads] != 0),
    }


def _select_independent_sites(
    counts: SiteCounts, region: Ints, background: Floats, discount: float
) -> tuple[Ints, _RegionSites]:
    """Select the deepest site of each fragment-length cluster or, without positions, of each region."""
    total = counts.reads.total.sum(1)
    chromosome = np.zeros_like(region) if counts.chromosome is None else counts.chromosome
    position = np.zeros_like(region) if counts.position is None else counts.position
    group = np.unique(region * (chromosome.max() + 1) + chromosome, return_inverse=True)[1]
    used = cluster_sites(group, position, counts, DEFAULTS.fragment_length)[2]

    used = used[np.lexsort((-total[used], region[used]))]
    haplotype, phase_set = (values[used] for values in get_phases(counts))
    _, block_start, block = np.unique(
        np.where(haplotype == 0, -1 - np.arange(len(used)), group[used] * (phase_set.max() + 1) + phase_set),
        return_index=True,
        return_inverse=True,
    )
    order = np.argsort(block_start[block], kind="stable")
    direction = np.where(haplotype == 0, 1, haplotype * haplotype[block_start[block]])[order]
    used = used[order]

    rows = build_input_sites(counts.take(used)).rows
    weight = 1 / (
        compute_site_inflation(rows.total, discount) + (rows.total - 1) * rows.background_correlation
    )
    shift = to_grid_steps(logit(background[used]))
    sites = ShiftedCounts(rows.alt * weight, rows.ref * weight, shift, shift, compute_scale(shift))
    offsets = np.flatnonzero(np.diff(region[used], prepend=-1, append=-1))
    return used, _RegionSites(sites, direction, np.diff(block[order], prepend=-1) != 0, offsets)


def _score_batches(grouped: _RegionSites, masses: Floats) -> Iterator[Columns]:
    region_count = len(grouped.offsets) - 1
    for start, stop in pairwise([*range(0, region_count, _MAX_REGIONS), region_count]):
        report_progress("Testing regions", start / region_count)
        likelihood = grouped.compute_likelihood(np.arange(start, stop))
        leads = grouped.sites.take(grouped.offsets[start:stop])
        posterior = likelihood * masses.sum(0) + 1e-300
        posterior /= posterior.sum(1, keepdims=True)
        fractions = expit(leads.high_shift[:, None] * GRID_STEP + leads.scale[:, None] * NODES)
        yield {
            "null": likelihood @ masses[0],
            "imbalanced": likelihood @ masses[1],
            "fraction": (posterior * fractions).sum(1),
            "fraction_low": _interpolate_quantile(posterior, fractions, 0.025),
            "fraction_high": _interpolate_quantile(posterior, fractions, 0.975),
        }


def _interpolate_quantile(masses: Floats, values: Floats, level: float) -> Floats:
    cdf = np.cumsum(masses, axis=1) - masses / 2
    rows, left = np.arange(len(masses)), np.clip((cdf < level).sum(1) - 1, 0, masses.shape[1] - 2)
    offset = np.clip((level - cdf[rows, left]) / (cdf[rows, left + 1] - cdf[rows, left]), 0, 1)
    quantile: Floats = values[rows, left] + offset * (values[rows, left + 1] - values[rows, left])
    return quantile


@compile_kernel
def _combine_sites(
    likelihood: Floats,
    rows: Ints,
    direction: Ints,
    starts_block: Bools,
    offsets: Ints,
    site_outlier_rate: float,
    region_outlier_rate: float,
) -> Floats:
    """Multiply the likelihoods of each region's sites, up to a constant.

    Every block but the first is averaged over both orientations. An outlier site has a uniform fraction, and
    so a relative likelihood of 1.
    """
    node_count = likelihood.shape[1]
    out, block = np.ones((len(offsets) - 1, node_count)), np.ones(node_count)
    for region in range(len(offsets) - 1):
        start, stop, product = offsets[region], offsets[region + 1], out[region]
        outlier_rate, flip, log_scale = site_outlier_rate if stop - start > 1 else 0.0, 0.0, 0.0
        for site in range(start, stop):
            for node in range(node_count):
                value = likelihood[rows[site], node if direction[site] > 0 else node_count - 1 - node]
                block[node] *= (1 - outlier_rate) * value + outlier_rate
            log_scale += _normalize(block)
            if site + 1 == stop or starts_block[site + 1]:
                for node in range(node_count):
                    product[node] *= (1 - flip) * block[node] + flip * block[node_count - 1 - node] + 1e-150
                log_scale += _normalize(product)
                block[:], flip = 1.0, 0.5
        if stop - start > 1:
            product += region_outlier_rate * np.exp(min(-log_scale, 50))
    return out


@compile_subroutine
def _normalize(values: Floats) -> float:
    """Scale `values` in place to sum to 1, and return the log of their previous sum."""
    total = values.sum()
    values *= 1 / total
    return math.log(total)
