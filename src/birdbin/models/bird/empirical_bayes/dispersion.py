"""The beta-binomial dispersion model of one library type (DNA or RNA).

A replicate with n reads and concentration c has about 1 + n/c times the binomial variance. The
overdispersion n/c is log-linear in depth, and each replicate multiplies it by its own factor. Each variant's
variance is the trend's times a variance scale, which has a discrete prior on `LOG_SCALE_GRID`.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.models.bird.likelihood import tabulate_frequency_likelihood
from birdbin.models.bird.log_density_grid import LogDensityGrid
from birdbin.numerics.arrays import Bools, Floats, Rows, sum_rows

LOG_SCALE_GRID = np.array([9, 6.5, 4.5, 3.1, 2.1, 1.35, 0.75, 0.3, 0, -0.3, -0.8, -1.5, -2.5])
"""The natural logs of the possible ratios of a variant's variance to the trend's."""

GRID_SPACING = -np.gradient(LOG_SCALE_GRID)


@dataclass(frozen=True)
class DispersionParameters:
    """The dispersion hyperparameters of one library type. The defaults give binomial variance.

    Attributes
    ----------
    trend
        The intercept of the log overdispersion, and its slopes in log depth and in log DNA depth.
    replicate_factors
        Each replicate's 1/c relative to the least dispersed replicate, or one value for all.
    dispersion_prior_weights
        The prior probability of each point of `LOG_SCALE_GRID`.
    variance_inflation_factor
        The median variant's variance relative to the binomial variance.
    replicated
        Whether the parameters were estimated from the variation between replicates.
    outlier_rate
        The fraction of counts that are outliers. If it is 0, the remaining attributes are unused.
    size_factors
        Each replicate's median depth relative to the mean over replicates.
    outlier_threshold
        Variants whose `CountModel.compute_total_dispersion` exceeds it are flagged.
    outlier_prior_weights
        Replaces `dispersion_prior_weights` for the flagged variants.
    """

    trend: list[float] = field(default_factory=lambda: [-10.0, 0.0, 0.0])
    replicate_factors: list[float] = field(default_factory=lambda: [1.0])
    dispersion_prior_weights: list[float] = field(default_factory=(1.0 * (LOG_SCALE_GRID == 0)).tolist)
    variance_inflation_factor: float = 1.0
    replicated: bool = False
    outlier_rate: float = 0.0
    size_factors: list[float] = field(default_factory=list)
    outlier_threshold: float = 0.0
    outlier_prior_weights: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class DropoutParameters:
    """The fraction `rate` of counts that are excess zeros, and the dispersion `trend` that defined them."""

    rate: float = 0.0
    trend: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class CountModel:
    """The DNA or RNA counts of some variants with their dispersion model.

    Properties have shape ``(variant_count,)`` unless they state another.

    Attributes
    ----------
    reads
        The counts, without the replicates that `dropouts` masked.
    dna
        The DNA counts. Their depth is a proxy for molecule number, which RNA depth confounds with activity.
    """

    reads: AlleleCountMatrix
    dna: AlleleCountMatrix
    dispersion: DispersionParameters = field(default_factory=DispersionParameters)
    dropouts: DropoutParameters = field(default_factory=DropoutParameters)

    def take(self, rows: Rows) -> Self:
        """Return the model of the variants `rows`."""
        reads = self.reads.take(rows)
        dna = reads if self.dna is self.reads else self.dna.take(rows)
        return type(self)(reads, dna, self.dispersion, self.dropouts)

    @property
    def depth(self) -> Floats:
        """Mean reads per nonempty replicate."""
        return self.reads.depth

    @cached_property
    def df(self) -> Floats:
        """Residual degrees of freedom: the number of nonempty replicates minus 1."""
        df: Floats = np.maximum(np.count_nonzero(self.reads.total, axis=1) - 1.0, 0)
        return df

    @property
    def covariates(self) -> Floats:
        """The design matrix of the trend, with shape ``(variant_count, 3)``."""
        return np.column_stack([np.ones_like(self.depth), np.log(self.depth), np.log(self.dna.depth)])

    @cached_property
    def overdispersion(self) -> Floats:
        """The trend's n/c for the least dispersed replicate, at the variant's mean depth."""
        overdispersion: Floats = np.exp(self.covariates @ self.dispersion.trend)
        return overdispersion

    @cached_property
    def variance_inflation(self) -> Floats:
        """The trend's 1 + n/c, with shape ``(variant_count, replicate_count)``."""
        inverse_concentration = np.outer(self.overdispersion / self.depth, self.dispersion.replicate_factors)
        return 1 + self.reads.total * inverse_concentration

    @cached_property
    def effective_counts(self) -> tuple[Floats, Floats]:
        """The ref and alt counts of one binomial sample with the same information, under the trend."""
        inflation = self.variance_inflation
        return sum_rows(self.reads.ref / inflation), sum_rows(self.reads.alt / inflation)

    @property
    def scaled_counts(self) -> Floats:
        """`effective_counts` divided by `variance_scale`, with shape ``(2, variant_count)``."""
        counts: Floats = np.divide(self.effective_counts, self.variance_scale)
        return counts

    @cached_property
    def residuals(self) -> Floats:
        """Pearson residuals about the pooled frequency, with shape ``(variant_count, replicate_count)``."""
        ref, alt = (count[:, None] for count in self.effective_counts)
        variance = self.reads.total * self.variance_inflation * ref * alt
        deviation = self.reads.alt * ref - self.reads.ref * alt
        return np.divide(deviation, np.sqrt(variance), out=np.zeros_like(deviation), where=variance > 0)

    @cached_property
    def chi_square(self) -> Floats:
        """The sum of the squared `residuals`."""
        return sum_rows(self.residuals**2)

    @cached_property
    def _scale_grid(self) -> Floats:
        """Variance scales with shape ``(variant_count, grid_size)``, bounded below by binomial variance."""
        scales: Floats = np.maximum(np.exp(LOG_SCALE_GRID), 1.001 / (1 + self.overdispersion[:, None]))
        return scales

    @cached_property
    def variance_scale(self) -> Floats:
        """The posterior harmonic mean of the variance scale, assuming normal residuals."""
        scales = self._scale_grid
        log_posterior = -(self.chi_square[:, None] / scales + self.df[:, None] * np.log(scales)) / 2
        log_posterior += self.log_prior_weights
        weights = np.exp(log_posterior - log_posterior.max(1, keepdims=True))
        scale: Floats = sum_rows(weights) / sum_rows(weights / scales)
        # Without replicates the trend was fitted as the whole variance, which heavy tails must not reduce.
        return scale if self.dispersion.replicated else np.maximum(scale, 1)

    @property
    def minor_count(self) -> Floats:
        """The effective count of the minor allele."""
        return np.minimum(*self.effective_counts)

    @property
    def expected_minor_count(self) -> Floats:
        """`minor_count` at the DNA's allele frequency. Filtering on the RNA's would select its bursts."""
        ref, alt = sum_rows(self.dna.ref), sum_rows(self.dna.alt)
        minor_frequency = np.minimum(ref, alt) / np.maximum(ref + alt, 1)
        return np.where(self.df * self.minor_count > 0, np.add(*self.effective_counts) * minor_frequency, 0)

    @property
    def is_informative(self) -> Bools:
        """The mask of the variants whose replicates are informative about dispersion."""
        return self.expected_minor_count >= Tuning.MIN_INFORMATIVE_COUNT

    @property
    def log_concentration(self) -> Floats:
        """The log of c at each variance scale, with shape ``(variant_count, grid_size)``."""
        overdispersion = (1 + self.overdispersion[:, None]) * self._scale_grid - 1
        minimum = np.where(self.is_flagged, Tuning.MIN_OUTLIER_CONCENTRATION, 1)[:, None]
        return np.log(np.maximum(self.depth[:, None] / overdispersion, minimum))

    @property
    def log_prior_correction(self) -> Floats:
        """The log weight that the Jeffreys prior on frequency adds to each variance scale.

        The shape is ``(variant_count, grid_size)``. A larger variance admits higher frequencies of a rare
        allele, where that prior has more mass. Callers subtract this so that it does not bias the dispersion.
        """
        return np.log(self.minor_count[:, None] + self._scale_grid / 2) / 2

    @property
    def weighted_reads(self) -> AlleleCountMatrix:
        """The counts with the more dispersed replicates scaled down, so that all have one concentration."""
        excess = np.outer(self.overdispersion / self.depth, np.asarray(self.dispersion.replicate_factors) - 1)
        weight = 1 / (1 + self.reads.total * excess)
        return self.reads.with_counts(self.reads.ref * weight, self.reads.alt * weight)

    @property
    def likelihood(self) -> LogDensityGrid:
        """The likelihood of the logit allele frequency, marginalized over the variance scale."""
        log_weights = self.log_prior_weights - self.log_prior_correction
        return tabulate_frequency_likelihood(self.weighted_reads, self.log_concentration, log_weights)

    def compute_total_dispersion(self, size_factors: list[float]) -> Floats:
        """Return the dispersion of each variant's replicate totals, relative to the trend's variance.

        It is the Freeman-Tukey statistic per degree of freedom, for totals proportional to `size_factors`.
        """
        total = self.reads.total
        sizes = (total > 0) * np.asarray(size_factors)
        expected = sizes * total.sum(1, keepdims=True) / np.maximum(sizes.sum(1, keepdims=True), 1e-9)
        squares = (np.sqrt(total) - np.sqrt(expected)) ** 2 / self.variance_inflation
        dispersion: Floats = 4 * squares.sum(1) / np.maximum(self.df, 1)
        return dispersion

    @cached_property
    def is_flagged(self) -> Bools:
        """The mask of the variants whose totals indicate an outlier count."""
        if not self.dispersion.outlier_rate:
            return np.zeros(len(self.reads), bool)
        return self.compute_total_dispersion(self.dispersion.size_factors) > self.dispersion.outlier_threshold

    @property
    def log_prior_weights(self) -> Floats:
        """The log prior of the variance scale, with shape ``(variant_count, grid_size)``."""
        weights = self.dispersion.dispersion_prior_weights
        with np.errstate(divide="ignore"):
            log_weights: Floats = np.log([weights, self.dispersion.outlier_prior_weights or weights])
        return np.take(log_weights, self.is_flagged.astype(int), axis=0)

    @property
    def artefact_probability(self) -> Floats:
        """The probability that an allele is an outlier or dropout in every replicate, mimicking an effect."""
        probability: Floats = 2 * self.dispersion.outlier_rate ** (self.df + 1)
        if self.dropouts.rate:
            lacks_allele = ~np.logical_and(self.reads.ref, self.reads.alt).any(1)
            probability += (
                lacks_allele * Tuning.DROPOUT_P_VALUE_FACTOR * 2 * self.dropouts.rate ** (self.df + 1)
            )
        return probability

    def with_dispersion(self, dispersion: DispersionParameters) -> Self:
        """Return the model with `dispersion`, whose variance inflation factor is set from these variants."""
        model = replace(self, dispersion=dispersion)
        inflation = np.median(model.reads.total.sum(1) / np.add(*model.effective_counts))
        return replace(self, dispersion=replace(dispersion, variance_inflation_factor=float(inflation)))
