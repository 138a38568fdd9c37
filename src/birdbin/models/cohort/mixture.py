"""Empirical Bayes over patterns of imbalance among the individuals of a unit, which is a site or a region."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from birdbin.execution import report_progress
from birdbin.models.cohort.observations import DOWN, MAGNITUDES, NODES, UP, repeat_units, split_units
from birdbin.numerics.arrays import Bools, Floats, Ints
from birdbin.numerics.mixture import COARSE_TOLERANCE, fit_mixture_weights

_MAX_TRAINING_UNITS = 10_000
# Pseudo-counts of the balanced pattern, as in ashr (Stephens 2017), and over the other null and all non-null
# patterns. The first also grows with the units, so that a pattern too like it gets no weight.
_BALANCED_COUNT, _BALANCED_COUNT_PER_UNIT, _NULL_COUNT, _NON_NULL_COUNT = 10, 0.05, 4, 1

type RatioFunction = Callable[[slice | Ints], Floats]
"""Returns the likelihood ratios of these rows at each of `NODES`."""


class Pattern(NamedTuple):
    """Each individual independently deviates upward with probability `up`, or downward with `down`.

    `magnitude_index` is an index into `MAGNITUDES`, or None for a deviation of any size.
    """

    magnitude_index: int | None
    up: float
    down: float
    is_null: bool


@dataclass(frozen=True)
class PatternSet:
    """The components of the mixture. The first is balance in every individual."""

    patterns: Sequence[Pattern]

    @cached_property
    def is_null(self) -> Bools:
        """Whether each pattern belongs to the null hypothesis."""
        return np.array([pattern.is_null for pattern in self.patterns])

    @cached_property
    def node_probabilities(self) -> Floats:
        """With shape ``(node_count, pattern_count)``."""
        matrix: Floats = np.zeros((len(NODES), len(self.patterns)), NODES.dtype)
        for column, (index, up, down, _) in zip(matrix.T, self.patterns, strict=True):
            magnitudes = 1 / len(MAGNITUDES) if index is None else np.arange(len(MAGNITUDES)) == index
            column[0], column[UP], column[DOWN] = 1 - up - down, up * magnitudes, down * magnitudes
        return matrix

    @cached_property
    def prior_counts(self) -> Floats:
        """The pseudo-counts of the patterns."""
        null_count = self.is_null.sum()
        counts = np.where(
            self.is_null, _NULL_COUNT / null_count, _NON_NULL_COUNT / (len(self.patterns) - null_count)
        )
        counts[0] = _BALANCED_COUNT
        return counts

    def compute_likelihood(self, ratios: Floats, starts: Ints) -> Floats:
        """Return each unit's likelihood of each pattern, scaled to a maximum of 1."""
        logs = np.add.reduceat(np.log(ratios @ self.node_probabilities), starts).astype(np.float64)
        likelihood: Floats = np.exp(np.maximum(logs - logs.max(1, keepdims=True), -600))
        return likelihood


class UnitTests(NamedTuple):
    """The test of each unit, and `posterior_means` given that it is non-null, with one column a feature."""

    lfdr: Floats
    p_value: Floats
    posterior_means: Floats
    null_fraction: float


def score_units(
    patterns: PatternSet, compute_ratios: RatioFunction, offsets: Ints, features: Floats
) -> UnitTests:
    """Estimate the frequencies of `patterns`, and compute each unit's local false discovery rate.

    Parameters
    ----------
    patterns, compute_ratios
        The components, and the likelihood ratios of the individuals.
    offsets
        The first row of each unit, then the number of rows. A unit has at least two rows.
    features
        Properties of the patterns to average, with shape ``(pattern_count, feature_count)``.
    """
    counts, is_null = _estimate_pattern_counts(patterns, compute_ratios, offsets), patterns.is_null
    lfdr_chunks, mean_chunks, factor_chunks = [], [], []
    for rows, starts in split_units(offsets):
        report_progress("Testing across individuals", rows.start / offsets[-1])
        ratios = compute_ratios(rows)
        likelihood = patterns.compute_likelihood(ratios, starts)
        # A unit's own contribution is left out of the non-null counts, so that it cannot support itself.
        own = likelihood * counts / (likelihood @ counts)[:, None]
        weights = np.where(is_null, counts, np.maximum(counts - own, patterns.prior_counts))
        joint = likelihood * weights
        winsorized = patterns.compute_likelihood(_clip_highest_ratios(ratios, starts), starts) * weights
        odds = np.minimum(*(each @ ~is_null / (each @ is_null) for each in (joint, winsorized)))
        lfdr_chunks.append(1 / (1 + odds))
        factor_chunks.append(odds * (weights @ is_null) / (weights @ ~is_null))
        mean_chunks.append(joint[:, ~is_null] @ features[~is_null] / (joint @ ~is_null)[:, None])
    lfdr = np.concatenate(lfdr_chunks)
    return UnitTests(
        lfdr,
        _compute_p_values(lfdr, np.concatenate(factor_chunks)),
        np.concatenate(mean_chunks),
        float(counts @ is_null / counts.sum()),
    )


def _estimate_pattern_counts(patterns: PatternSet, compute_ratios: RatioFunction, offsets: Ints) -> Floats:
    """Return the expected units of each pattern in a systematic sample, with the pseudo-counts."""
    units = np.arange(0, len(offsets) - 1, -(-(len(offsets) - 1) // _MAX_TRAINING_UNITS))
    likelihood = np.concatenate(list(_compute_subset_likelihood(patterns, compute_ratios, offsets, units)))
    pseudo_counts = patterns.prior_counts.copy()
    pseudo_counts[0] += _BALANCED_COUNT_PER_UNIT * len(units)
    fit = fit_mixture_weights(np.maximum(likelihood, 1e-30), pseudo_counts, tolerance=COARSE_TOLERANCE)
    return fit.weights * (len(units) + pseudo_counts.sum())


def _compute_subset_likelihood(
    patterns: PatternSet, compute_ratios: RatioFunction, offsets: Ints, units: Ints
) -> Iterator[Floats]:
    sizes = np.diff(offsets)[units]
    subset_offsets = np.r_[0, np.cumsum(sizes)]
    subset_rows = np.repeat(offsets[units] - subset_offsets[:-1], sizes) + np.arange(subset_offsets[-1])
    for rows, starts in split_units(subset_offsets):
        report_progress("Estimating the prior", rows.start / len(subset_rows))
        yield patterns.compute_likelihood(compute_ratios(subset_rows[rows]), starts)


def _clip_highest_ratios(ratios: Floats, starts: Ints) -> Floats:
    """At each node, lower the highest ratio of a unit to the second highest, or to 1 if that is more."""
    is_highest = ratios == repeat_units(np.maximum.reduceat(ratios, starts), starts, len(ratios))
    is_tied = np.add.reduceat(is_highest, starts, dtype=np.int32) > 1
    second = np.maximum.reduceat(np.where(is_highest, 1, ratios), starts)
    return np.minimum(ratios, repeat_units(np.where(is_tied, np.inf, second), starts, len(ratios)))


def _compute_p_values(lfdr: Floats, bayes_factors: Floats) -> Floats:
    """Return the fraction of the null units, counted by `lfdr`, that are at least as significant.

    With few units that estimate is coarse, so it is capped by Markov's bound of one over the Bayes factor.
    """
    ordered = np.sort(lfdr)
    null_counts = np.cumsum(ordered)
    tails = null_counts[np.searchsorted(ordered, lfdr, side="right") - 1] / null_counts[-1]
    p_values: Floats = np.minimum(tails, 1 / np.maximum(bayes_factors, 1))
    return p_values
