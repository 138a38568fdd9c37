"""The distribution of the z-score for a difference in allele fraction between two libraries."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.special import gammaln, ndtri

from birdbin.numerics.arrays import Floats

MIN_NORMAL_READS = 25  # with fewer reads of an allele, counts are enumerated
SKEW_GAIN_EXPONENT = 0.8  # the method estimates its dispersion, and so attains this fraction of the log gain
_COUNT_NODE_COUNT = 32
_LOG_GRID = np.linspace(-16, 20, 73)


@dataclass(frozen=True)
class PooledLibrary:
    """The pooled replicates of DNA or RNA. The arrays broadcast together.

    Attributes
    ----------
    fraction, reads
        The alt allele's fraction, and the reads of both alleles.
    effective_reads
        The number of binomial reads with the same information.
    """

    fraction: Floats
    reads: Floats
    effective_reads: Floats

    def take(self, index: Any) -> Self:
        """Index every array with `index`."""
        return type(self)(self.fraction[index], self.reads[index], self.effective_reads[index])

    def with_pseudo_counts(self) -> Self:
        """Add the counts that turn the likelihood ratio's z into that of the posterior tail probability."""
        pseudo_count = (1 + 2 * self.overdispersion) / 6
        reads = self.reads + 2 * pseudo_count
        fraction = (self.fraction * self.reads + pseudo_count) / reads
        return type(self)(fraction, reads, reads / (1 + self.overdispersion))

    @property
    def overdispersion(self) -> Floats:
        """The extra-binomial variance, as a multiple of the binomial variance."""
        return np.maximum(self.reads / self.effective_reads - 1, 1e-6)

    @property
    def minor_reads(self) -> Floats:
        """The expected reads of the rarer allele."""
        return self.reads * np.minimum(self.fraction, 1 - self.fraction)

    @property
    def variance(self) -> Floats:
        """The variance of the observed log odds."""
        return 1 / (self.effective_reads * self.fraction * (1 - self.fraction))

    @property
    def molecule_variance(self) -> Floats:
        """The component of `variance` that deeper sequencing does not reduce."""
        return self.variance * self.overdispersion / (1 + self.overdispersion)


def compute_effective_reads(
    reads: Floats, replicates: Floats, concentration: Floats, fraction: Floats
) -> Floats:
    """Return the binomial reads that are as informative as `reads` divided among beta-binomial `replicates`.

    This is ``reads / (1 + (n - 1) / (concentration + 1))`` for n reads per replicate, times the gain from
    skewness at the allele `fraction`. The arguments broadcast together.
    """
    per_replicate = np.maximum(reads / replicates, 1)
    variance_matched: Floats = reads / (1 + (per_replicate - 1) / (concentration + 1))
    if np.isinf(concentration).all():
        return variance_matched
    shape = concentration * fraction * (1 - fraction) / ((1 - 2 * fraction) ** 2 + 1e-9)
    gain = _interpolate_skew_gain(shape, (per_replicate - 1 + 1e-9) / concentration)
    return np.where(replicates > 1, variance_matched * gain, variance_matched)


def approximate_z_scores(first: PooledLibrary, second: PooledLibrary) -> tuple[Floats, Floats]:
    """Return the mean of z, which is the root of the expected counts' likelihood ratio, and its SD."""
    statistic, variance = _compute_likelihood_ratio(first, second)
    return np.sqrt(statistic), np.sqrt((variance + 1e-4) / (statistic + 1e-4))


def enumerate_z_scores(first: PooledLibrary, second: PooledLibrary) -> tuple[Floats, Floats]:
    """Return |z| and the probability of each possible 2 × 2 table of counts, along a new last axis."""
    (first, first_mass), (second, second_mass) = _enumerate_counts(first), _enumerate_counts(second)
    first, second = first.take(np.s_[..., :, None]), second.take(np.s_[..., None, :])
    scores = np.sqrt(_compute_likelihood_ratio(first.with_pseudo_counts(), second.with_pseudo_counts())[0])

    # If a library lacks an allele, the method's p-value is at least the null probability of that event.
    common = _compute_common_fraction(first, second)
    for library in (first, second):
        lacks_allele = np.broadcast_to(library.fraction % 1 == 0, scores.shape)
        probability = (1 - np.abs(common - library.fraction)).clip(0, 1) ** library.effective_reads
        scores[lacks_allele] = np.minimum(scores[lacks_allele], -ndtri(probability[lacks_allele] / 2))
    mass = first_mass[..., :, None] * second_mass[..., None, :]
    return scores.reshape(*mass.shape[:-2], -1), mass.reshape(*mass.shape[:-2], -1)


def _compute_common_fraction(first: PooledLibrary, second: PooledLibrary) -> Floats:
    weight = first.effective_reads / (first.effective_reads + second.effective_reads)
    return weight * first.fraction + (1 - weight) * second.fraction


def _compute_likelihood_ratio(first: PooledLibrary, second: PooledLibrary) -> tuple[Floats, Floats]:
    """Return the likelihood ratio statistic against a common fraction, and the variance of half of it.

    A beta-binomial's tail is that of a 2 × 2 table of its reads against its Beta's molecules.
    """
    common = _compute_common_fraction(first, second)
    statistic, variance = np.zeros(common.shape), np.zeros(common.shape)
    for library in (first, second):
        fraction, reads, overdispersion = library.fraction, library.reads, library.overdispersion
        offset = (fraction - common) / (1 + overdispersion)  # of the reads' fraction from the table's
        overall = fraction - offset
        alt, ref = np.log1p(offset / overall), np.log1p(-offset / (1 - overall))
        read_term = fraction * alt + (1 - fraction) * ref
        molecule_term = common * np.log1p(-offset * overdispersion / overall)
        molecule_term = molecule_term + (1 - common) * np.log1p(offset * overdispersion / (1 - overall))
        statistic += 2 * reads * (read_term + molecule_term / overdispersion)
        variance += reads * (1 + overdispersion) * fraction * (1 - fraction) * (alt - ref) ** 2
    return np.maximum(statistic, 0), variance


def _enumerate_counts(library: PooledLibrary) -> tuple[PooledLibrary, Floats]:
    """Return the possible observations of `library` along a new last axis, and their beta-binomial mass."""
    library = library.take(np.s_[..., None])
    fraction, reads = library.fraction, np.maximum(np.rint(library.reads), 1)
    inflation = 1 + library.overdispersion
    concentration = np.maximum((reads - inflation) / library.overdispersion, 1e-3)

    margin = 3.2 * np.sqrt(inflation * reads * fraction * (1 - fraction)) + inflation
    low = np.floor(np.maximum(reads * fraction - margin, 0))
    high = np.minimum(reads * fraction + margin, reads)
    step = np.maximum(np.ceil((high - low) / (_COUNT_NODE_COUNT - 1)), 1)
    nodes = low + step * np.arange(_COUNT_NODE_COUNT)
    alt = np.minimum(nodes, reads)
    log_mass = sum(
        gammaln(count + proportion * concentration) - gammaln(count + 1)
        for count, proportion in ((alt, fraction), (reads - alt, 1 - fraction))
    )
    log_mass = np.where(nodes <= reads, log_mass, -np.inf)
    mass = np.exp(log_mass - log_mass.max(axis=-1, keepdims=True))
    return PooledLibrary(alt / reads, reads, reads / inflation), mass / mass.sum(axis=-1, keepdims=True)


def _interpolate_skew_gain(shape: Floats, reads_per_molecule: Floats) -> Floats:
    """Interpolate the gain by which a rare allele's skewed replicates are more informative than their sum."""
    table, step = _tabulate_skew_gain(), _LOG_GRID[1] - _LOG_GRID[0]
    x, y = (
        np.clip((np.log(value) - _LOG_GRID[0]) / step, 0, len(table) - 1.001)
        for value in (shape, reads_per_molecule)
    )
    row, column = x.astype(int), y.astype(int)
    index, x_weight, y_weight = row * len(table) + column, x - row, y - column
    low, high, next_low, next_high = (
        table.take(index + shift) for shift in (0, 1, len(table), len(table) + 1)
    )
    in_row, in_next_row = low + y_weight * (high - low), next_low + y_weight * (next_high - next_low)
    gain: Floats = in_row + x_weight * (in_next_row - in_row)
    return gain


@cache
def _tabulate_skew_gain() -> Floats:
    """Tabulate the gamma-Poisson's Fisher information on its shape a, over that of its mean alone.

    With r reads per molecule it is ψ′(a) − E ψ′(a + count), here as an integral over the generating function.
    Rows are a and columns are r, both on `_LOG_GRID`.
    """
    shape, ratio = np.exp(_LOG_GRID)[:, None, None], np.exp(_LOG_GRID)[None, :, None]
    nodes = np.exp(np.arange(-28.0, 4))
    decay = -np.expm1(-nodes / shape)
    integrand = nodes**2 * np.exp(-nodes) / decay * -np.expm1(-shape * np.log1p(ratio * decay))
    information: Floats = integrand.sum(axis=-1, keepdims=True) * (1 + ratio) / (shape * ratio)
    return np.power(information[..., 0], SKEW_GAIN_EXPONENT)
