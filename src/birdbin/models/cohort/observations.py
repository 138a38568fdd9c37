"""Each individual's reads at each site, and their likelihood over a grid of deviations from its null."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import logit

from birdbin.data.sites import SiteCounts
from birdbin.models.npbin.adaptive.nulls import estimate_site_nulls
from birdbin.numerics.arrays import Floats, Ints, Rows
from birdbin.options.imbalance import ImbalanceTest

MAGNITUDES = np.array([0.05, 0.15, 0.27, 0.42, 0.6, 0.85, 1.15, 1.5, 2.0, 2.7, 3.6])
"""In log odds. The spacing is at most three standard errors of an individual at `MIN_OVERDISPERSION`."""
NODES = np.r_[0, MAGNITUDES, -MAGNITUDES].astype(np.float32)
UP, DOWN = slice(1, len(MAGNITUDES) + 1), slice(len(MAGNITUDES) + 1, None)

MIN_OVERDISPERSION = 1 / 400
"""No individual counts for more than 400 reads, which is a standard error of 0.1 in log odds."""
BASE_OUTLIER_RATE = 0.01
_IMBALANCED_PRIOR = 0.1  # the prior under which `homozygous_probability` is converted back to a likelihood
_STORAGE_DTYPE: DTypeLike = np.float32
_CHUNK_SIZE = 20_000  # observations, so that a chunk's likelihoods stay in the processor's cache


@dataclass(frozen=True)
class Observations:
    """Pairs of an individual and a heterozygous site. Every field has shape ``(pair_count,)``.

    Attributes
    ----------
    alt, ref
        Independent reads: counts over their technical variance inflation.
    offset, mirrored_offset
        The log odds of the two equally probable backgrounds.
    overdispersion, homozygous_probability
        As in `SiteNulls`.
    outlier_rate
        The probability of a deviation that is private to the individual.
    """

    alt: Floats
    ref: Floats
    offset: Floats
    mirrored_offset: Floats
    overdispersion: Floats
    homozygous_probability: Floats
    outlier_rate: Floats

    @classmethod
    def from_counts(cls, counts: SiteCounts, options: ImbalanceTest) -> Self:
        """Estimate one individual's null and outlier rate. Each site of `counts` must have a read."""
        nulls = estimate_site_nulls(counts, options)
        columns = (
            counts.reads.alt.sum(1) / nulls.technical_inflation,
            counts.reads.ref.sum(1) / nulls.technical_inflation,
            logit(nulls.background),
            logit(nulls.mirrored_background),
            np.maximum(nulls.overdispersion, MIN_OVERDISPERSION),
            nulls.homozygous_probability,
            np.zeros(len(counts)),
        )
        observations = cls(*(np.asarray(column, _STORAGE_DTYPE) for column in columns))
        return observations.with_outlier_rate(observations._estimate_outlier_rate())

    @classmethod
    def concatenate(cls, parts: Sequence[Self], order: Rows = slice(None)) -> Self:
        """Join `parts`, and arrange the result in `order`."""
        return cls(*(np.concatenate([getattr(p, field.name) for p in parts])[order] for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.alt)

    def take(self, rows: Rows) -> Self:
        """Return the observations `rows`."""
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def with_outlier_rate(self, rate: float) -> Self:
        """Return the observations with one outlier `rate`."""
        return replace(self, outlier_rate=np.broadcast_to(np.float32(rate), len(self)))

    def compute_read_weights(self, total: Floats | None = None) -> Floats:
        """Return the effective reads per read, where `total` reads share one deviation from the null."""
        total = self.alt + self.ref if total is None else total
        return 1 / (1 + np.maximum(total - 1, 0) * self.overdispersion)

    def compute_likelihood(self, weights: Floats | None = None) -> Floats:
        """Return the quasi-likelihood of each of `NODES`, with shape ``(pair_count, node_count)``.

        `weights` replace `compute_read_weights`. Each row has an arbitrary scale.
        """
        weights = self.compute_read_weights() if weights is None else weights
        alt, total = (weights * self.alt)[:, None], (weights * (self.alt + self.ref))[:, None]

        def compute_logs(offset: Floats, rows: Rows) -> Floats:
            log_odds = offset[rows, None] + NODES
            return np.asarray(alt[rows] * log_odds - total[rows] * np.log1p(np.exp(log_odds)))

        logs, is_mirrored = compute_logs(self.offset, slice(None)), self.offset != self.mirrored_offset
        logs[is_mirrored] = np.logaddexp(logs[is_mirrored], compute_logs(self.mirrored_offset, is_mirrored))
        likelihood = np.exp(np.maximum(logs - logs.max(1, keepdims=True), -30))
        marginal = (1 - _IMBALANCED_PRIOR) * likelihood[:, :1] + _IMBALANCED_PRIOR * average_nodes(likelihood)
        homozygous = self.homozygous_probability[:, None]
        mixed: Floats = likelihood * ((1 - homozygous) / marginal) + homozygous
        return mixed

    def _estimate_outlier_rate(self) -> float:
        """Return the maximum likelihood fraction of sites that deviate, on a grid, from up to 4,000 sites."""
        likelihood = self.take(slice(None, None, -(-len(self) // 4000))).compute_likelihood()
        rates = np.linspace(0.01, 0.9, 90, dtype=np.float32)
        marginal = (1 - rates) * likelihood[:, :1] + rates * average_nodes(likelihood)
        return float(rates[np.log(marginal).sum(0).argmax()])


def average_nodes(likelihood: Floats) -> Floats:
    """Return the likelihood of an outlier, for which all nodes are equally probable, as one column."""
    return likelihood @ np.full((len(NODES), 1), 1 / len(NODES), likelihood.dtype)


def compute_likelihood_ratios(likelihood: Floats, outlier_rate: Floats) -> Floats:
    """Mix each row of `likelihood` with its `outlier_rate` of outliers, and divide by its value at 0."""
    mixed = likelihood + (outlier_rate / (1 - outlier_rate))[:, None] * average_nodes(likelihood)
    return mixed / mixed[:, :1]


def subtract_shared_outliers(individuals: Sequence[Observations]) -> list[Observations]:
    """Keep of each individual's outlier rate its excess over the median, which shared effects explain."""
    rates = np.array([individual.outlier_rate[0] for individual in individuals])
    excess = np.maximum(rates - np.median(rates), 0) + BASE_OUTLIER_RATE
    return [item.with_outlier_rate(rate) for item, rate in zip(individuals, excess, strict=True)]


def split_units(offsets: Ints) -> Iterator[tuple[slice, Ints]]:
    """Yield chunks of whole units: their rows, and each unit's first row within the chunk.

    `offsets` holds the first row of each unit, then the number of rows.
    """
    bounds = np.searchsorted(offsets, np.r_[np.arange(0, offsets[-1], _CHUNK_SIZE), offsets[-1]])
    for start, stop in pairwise(np.unique(bounds)):
        yield slice(offsets[start], offsets[stop]), offsets[start:stop] - offsets[start]


def find_offsets(labels: Ints) -> Ints:
    """Return the first index of each run of equal `labels`, which are not negative, then their number."""
    return np.flatnonzero(np.diff(labels, prepend=-1, append=-1))


def repeat_units(values: Floats, starts: Ints, row_count: int) -> Floats:
    """Repeat each unit's row of `values` for its rows, which begin at `starts`."""
    return np.repeat(values, np.diff(starts, append=row_count), axis=0)
