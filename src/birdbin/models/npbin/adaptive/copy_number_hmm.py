"""Segmentation of each chromosome by allelic copy ratio, with a hidden Markov model over site clusters."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from birdbin.models.npbin.adaptive.constants import Hyperparameters
from birdbin.models.npbin.adaptive.hmm_kernels import run_forward_backward, sum_over_states
from birdbin.models.npbin.adaptive.likelihood import BetaBinomialRows, SiteRows
from birdbin.models.npbin.adaptive.mixture import Mixture, compute_squared_skew
from birdbin.models.npbin.adaptive.site_clusters import SiteClusters
from birdbin.models.npbin.adaptive.site_model import SiteObservations
from birdbin.models.npbin.adaptive.technical import compute_read_correlation
from birdbin.numerics.arrays import Bools, Floats, Ints

COPY_RATIOS = np.array([1, 1.15, 4 / 3, 1.5, 1.75, 2, 2.25, 2.5, 3, 3.5, 4, 5, 6, 8, 12, 20])

_SKEWS = np.log(COPY_RATIOS)
_STATES = np.r_[_SKEWS, -_SKEWS]  # the first haplotype's log odds
_CLUSTERS_PER_BLOCK = 200_000


class Segmentation(NamedTuple):
    """The posterior-decoded state of each cluster."""

    level: Ints  # an index into COPY_RATIOS
    masked: Bools  # the cluster is in a run that is too short to be a background

    @property
    def proportions(self) -> Floats:
        """The proportion of clusters at each level."""
        return np.bincount(self.level, minlength=len(COPY_RATIOS)) / len(self.level)


class CopyNumberHMM:
    """An HMM that observes the lead site of each of `clusters`.

    `rows` are counts without backgrounds, truncated at `threshold`, and `site_rows` indexes them.
    """

    def __init__(
        self,
        rows: SiteRows,
        site_rows: Ints,
        clusters: SiteClusters,
        threshold: int,
        constants: Hyperparameters,
    ) -> None:
        self._rows, self._site_rows, self.clusters, self._constants = rows, site_rows, clusters, constants
        merged, weights, merged_rows = rows.merge_similar(np.ones(len(rows.alt)))
        self._leads = SiteObservations(merged, weights, threshold)
        self._emission_rows = merged_rows[site_rows[clusters.lead]]
        self._phases = clusters.haplotype.astype(np.float64) * (1 - 2 * constants.phase_error)
        jumps = -np.expm1(-clusters.gap / constants.segment_length)
        self._jumps = np.maximum(jumps, constants.min_jump_probability)
        self._switches = np.where(clusters.starts_phase_set, 0.5, constants.switch_error)

    def segment(self, mixtures: Sequence[Mixture], previous: Segmentation | None = None) -> Segmentation:
        """Decode the states under each of `mixtures` in turn, while the likelihood increases.

        Runs that are too short are masked and decoded again, so that they take their neighbours' skew.
        """
        unmasked, best = np.zeros(len(self._jumps), bool), -np.inf
        for mixture in mixtures:
            candidate = self._compute_emissions(mixture), _compute_level_prior(mixture, previous)
            decoded, log_likelihood = self._decode(*candidate, unmasked)
            if log_likelihood < best:
                break
            inputs, level, best = candidate, decoded, log_likelihood
        masked = self._flag_short_runs(level)
        if not masked.any():
            return Segmentation(level, masked)
        level, _ = self._decode(*inputs, masked)
        is_short = self._flag_short_runs(level)
        return Segmentation(np.where(is_short, 0, level), masked | is_short)

    def score_sites(self, mixture: Mixture, segmentation: Segmentation) -> tuple[Floats, Ints]:
        """Sum each site's likelihood over the states, given all clusters but its own.

        Returns
        -------
        null
            The likelihood under the null.
        level
            The most probable level, which is negative if the second haplotype is in excess.
        """
        likelihoods = _fold_states(_compute_state_nulls(self._rows, mixture, 0)[0])
        null, level = np.empty(len(self._site_rows)), np.empty_like(self._site_rows)
        # In a genome that is mostly rearranged, even a short skewed run is probably a copy-number change.
        masked = segmentation.masked & (segmentation.proportions[0] > 0.5)
        inputs = self._compute_emissions(mixture), _compute_level_prior(mixture, segmentation), masked
        for block, beliefs, _, _ in self._iter_blocks(*inputs):
            sites = self.clusters.get_sites(block)
            clusters = self.clusters.site_cluster[sites] - block.start
            null[sites], level[sites] = sum_over_states(
                likelihoods, self._site_rows[sites], self._phases[sites], beliefs, clusters
            )
        focal = likelihoods[:, 0] @ _compute_focal_gain_prior(segmentation.proportions, self._constants)
        return null + focal[self._site_rows], level

    def _compute_emissions(self, mixture: Mixture) -> Floats:
        """Return shape ``(row_count + 1, 2, level_count)``. The last row is for masked clusters.

        In a skewed state an imbalanced site has a uniform fraction, which saves shifting every component.
        """
        leads, odds = self._leads, mixture.imbalanced_odds
        terms = leads.compute_terms(mixture)
        passing = np.maximum(1 - 2 * leads.threshold / (leads.rows.total + 1), 0.01)
        uniform = odds.sum() * np.stack([np.ones_like(passing), passing])
        imbalanced = np.where((_STATES == 0)[:, None], terms.imbalanced[:, None], uniform[:, None])
        null = _compute_state_nulls(leads.rows, mixture, leads.threshold)
        likelihood, normalizer = null + imbalanced + terms.homozygous[:, None] + 1e-12
        return _fold_states(np.column_stack([likelihood / normalizer, np.ones(len(_STATES))]))

    def _decode(self, emissions: Floats, level_prior: Floats, masked: Bools) -> tuple[Ints, float]:
        """Return each cluster's most probable level, and the log marginal likelihood."""
        blocks = [(level, value) for _, _, level, value in self._iter_blocks(emissions, level_prior, masked)]
        return np.concatenate([level for level, _ in blocks]), sum(value for _, value in blocks)

    def _iter_blocks(
        self, emissions: Floats, level_prior: Floats, masked: Bools
    ) -> Iterator[tuple[slice, Floats, Ints, float]]:
        rows, phases = np.where(masked, -1, self._emission_rows), self._phases[self.clusters.lead]
        for start, stop in pairwise([*range(0, len(rows), _CLUSTERS_PER_BLOCK), len(rows)]):
            block = slice(start, stop)
            inputs = rows[block], phases[block], self._jumps[block], self._switches[block]
            yield block, *run_forward_backward(emissions, *inputs, level_prior)

    def _flag_short_runs(self, level: Ints) -> Bools:
        starts = np.flatnonzero((np.diff(level, prepend=-1) != 0) | np.isinf(self.clusters.gap))
        sizes = np.diff(starts, append=len(level))
        # The ends of a run may be shallow, uninformative clusters, so its length is measured without them.
        trim, position = np.minimum(1 + sizes // 8, (sizes - 1) // 2), self.clusters.position
        length = position[starts + sizes - 1 - trim] - position[starts + trim]
        is_long = (sizes >= self._constants.min_run_clusters) | (length >= self._constants.min_run_length)
        return np.where(level > 0, np.repeat(~is_long, sizes), False)


def _compute_state_nulls(rows: SiteRows, mixture: Mixture, threshold: int) -> Floats:
    """Return `BetaBinomialRows.tabulate` for the null in each of the states."""
    technical, scalars = compute_read_correlation(rows.total, mixture.inflation), mixture.scalars
    biological = mixture.compute_null_correlation(compute_squared_skew(_STATES))
    return BetaBinomialRows.from_rows(rows, threshold).tabulate(
        technical, scalars.center + _STATES, biological
    )


def _fold_states(by_state: Floats) -> Floats:
    """Convert shape ``(state_count, row_count)`` to the representation of `hmm_kernels`."""
    first, second = np.split(by_state.T, 2, axis=1)
    return np.ascontiguousarray(np.stack([first + second, first - second], axis=1)) / 2


def _compute_focal_gain_prior(proportions: Floats, constants: Hyperparameters) -> Floats:
    """Return, for each level, the probability that a cluster is in an amplification too short to detect."""
    low, high = constants.focal_gain_ratios
    is_gain = (low <= COPY_RATIOS) & (high >= COPY_RATIOS)
    probability = min(proportions[low <= COPY_RATIOS].sum(), constants.max_focal_gain_rate) * (
        1 - proportions[0]
    )
    prior: Floats = probability * is_gain / is_gain.sum()
    return prior


def _compute_level_prior(mixture: Mixture, previous: Segmentation | None) -> Floats:
    """Return the probability of each level after a jump, excluding skews within the null's dispersion."""
    allowed = min(0.75 * mixture.null_sd, _SKEWS[-1]) <= _SKEWS
    probabilities = np.where(_SKEWS == 0, 0.5, 0.5 * allowed / allowed.sum())
    return probabilities if previous is None else 0.2 * probabilities + 0.8 * previous.proportions
