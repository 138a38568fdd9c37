"""Contrasts of allelic log odds: RNA versus DNA, RNA versus RNA, and differences of such contrasts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtr

from birdbin.models.bird.empirical_bayes.dispersion import CountModel
from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.models.bird.log_density_grid import LogDensityGrid, convolve_difference
from birdbin.numerics.arrays import Bools, Floats, Rows


@dataclass(frozen=True)
class Contrast:
    """The log odds of the alt allele in `numerator` minus that in `denominator`.

    `correlation` is that of their errors, which is nonzero where their replicates come from the same cells.
    `is_jackpot` masks the variants with an outlier count in a single replicate, if the library has any.
    Properties have shape ``(variant_count,)`` unless they state another.
    """

    denominator: CountModel
    numerator: CountModel
    correlation: float = 0.0
    is_jackpot: Bools | None = None

    def take(self, rows: Rows) -> Self:
        """Return the contrast of the variants `rows`."""
        is_jackpot = None if self.is_jackpot is None else self.is_jackpot[rows]
        return type(self)(
            self.denominator.take(rows), self.numerator.take(rows), self.correlation, is_jackpot
        )

    @property
    def likelihood(self) -> LogDensityGrid:
        """The tabulated likelihood of the contrast."""
        likelihood = convolve_difference(self.numerator.likelihood, self.denominator.likelihood)
        return likelihood.rescale(np.sqrt(self._pairing_factor)) if self.correlation else likelihood

    @property
    def estimates(self) -> Estimates:
        """Log odds ratios. One pseudo-count per allele, split by depth, gives an unobserved allele 0."""
        totals = self._counts.sum(0)
        counts = self._counts + totals / totals.sum(0)
        expected = counts.sum(0) * counts.sum(1, keepdims=True) / counts.sum((0, 1))
        log_odds = np.log(counts[1]) - np.log(counts[0])
        # Counts a third of the way to the null make effect² / variance the likelihood ratio statistic.
        variance = (3 / (2 * counts + expected)).sum((0, 1))
        return Estimates.from_effects(log_odds[1] - log_odds[0], variance * self._pairing_factor)

    @property
    def has_low_counts(self) -> Bools:
        """The mask of the variants with too low a minor count for `estimates` to replace `likelihood`."""
        mask: Bools = (
            np.minimum(self.denominator.minor_count, self.numerator.minor_count) < Tuning.LOW_MINOR_COUNT
        )
        return mask

    @property
    def expected_variance(self) -> Floats:
        """The variance under the null. Unlike the estimate's variance, it is independent of the estimate."""
        variance: Floats = self.variances.sum(0) * self._pairing_factor
        return variance

    @property
    def min_p_value(self) -> Floats:
        """The lower bound on the p-value, from artefacts and from alleles that sampling missed."""
        return np.clip(self.artefact_probability, self._absence_probability, 1)

    @property
    def artefact_probability(self) -> Floats:
        """The sum of the two libraries' `CountModel.artefact_probability`, or 1 for a jackpot."""
        probability = self.denominator.artefact_probability + self.numerator.artefact_probability
        return probability if self.is_jackpot is None else np.where(self.is_jackpot, 1, probability)

    @property
    def _absence_probability(self) -> Floats:
        """The null probability of a zero count where a library lacks an allele, and 0 elsewhere.

        Without this bound, the Jeffreys prior would make 0 of 30 differ significantly from 1 in 10^6.
        """
        counts = self._counts
        frequency = counts.sum(1, keepdims=True) / counts.sum((0, 1))
        by_cell = np.power(1 - frequency, counts.sum(0), out=np.zeros_like(counts), where=counts == 0)
        probability: Floats = by_cell.max((0, 1))
        return probability

    @cached_property
    def _counts(self) -> Floats:
        """Equivalent binomial counts, with axes (allele, library, variant)."""
        return np.stack([self.denominator.scaled_counts, self.numerator.scaled_counts], 1)

    @property
    def variances(self) -> Floats:
        """The null variances of the denominator and the numerator, with shape ``(2, variant_count)``."""
        ref, alt = self._counts.sum(1) + 0.5
        variances: Floats = (ref + alt) ** 2 / (ref * alt * self._counts.sum(0))
        return variances

    @property
    def _pairing_factor(self) -> Floats:
        """The fraction of the summed `variances` that the correlation does not cancel."""
        first, second = self.variances
        fraction: Floats = 1 - 2 * self.correlation * np.sqrt(first * second) / (first + second)
        return fraction


@dataclass(frozen=True)
class InteractionContrast:
    """The contrast `treated` minus the contrast `control`, where the two have no reads in common."""

    control: Contrast
    treated: Contrast

    def take(self, rows: Rows) -> Self:
        """Return the contrast of the variants `rows`."""
        return type(self)(self.control.take(rows), self.treated.take(rows))

    @property
    def likelihood(self) -> LogDensityGrid:
        """The likelihood of the RNA contrast minus the DNA contrast, which is in closed form if deep."""
        dna = Contrast(self.control.denominator, self.treated.denominator)
        rna = Contrast(self.control.numerator, self.treated.numerator)
        closed_form = dna.estimates._replace(df=Tuning.DNA_PRIOR_DF + dna.denominator.df + dna.numerator.df)
        low_counts = dna.has_low_counts
        dna_likelihood = closed_form.tabulate_with_exact_rows(low_counts, dna.take(low_counts).likelihood)
        pairing_factor = self.expected_variance / (self.control.variances + self.treated.variances).sum(0)
        return convolve_difference(rna.likelihood, dna_likelihood).rescale(np.sqrt(pairing_factor))

    @property
    def estimates(self) -> Estimates:
        """Differences of log odds ratios."""
        return self.treated.estimates.subtract(self.control.estimates)

    @property
    def expected_variance(self) -> Floats:
        """The variance under the null."""
        return self.treated.expected_variance + self.control.expected_variance

    @property
    def min_p_value(self) -> Floats:
        """The lower bound on the p-value, from artefacts."""
        return np.minimum(self.control.artefact_probability + self.treated.artefact_probability, 1)


@dataclass(frozen=True)
class RegressionContrast:
    """A contrast that a regression estimated, with a Student's t likelihood."""

    student: Estimates
    expected_variance: Floats

    def take(self, rows: Rows) -> Self:
        """Return the contrast of the variants `rows`."""
        return type(self)(self.student.take(rows), self.expected_variance[rows])

    @property
    def likelihood(self) -> LogDensityGrid:
        """The tabulated likelihood of the contrast."""
        return self.student.likelihood

    @property
    def estimates(self) -> Estimates:
        """Normal estimates with the same p-values."""
        effect, variance, df = self.student
        statistics = np.maximum(np.abs(effect) / np.sqrt(variance), 1e-3)
        scores = ndtri(np.maximum(stdtr(df, -statistics), 1e-300))
        return Estimates.from_effects(effect, variance * (statistics / scores) ** 2)

    @property
    def min_p_value(self) -> Floats:
        """No lower bound: an outlier raises its variant's dispersion instead."""
        return np.zeros(len(self.expected_variance))


type AnyContrast = Contrast | InteractionContrast | RegressionContrast


def estimate_residual_correlation(first: CountModel, second: CountModel) -> float:
    """Return the residual correlation of replicates with equal indices, or 0 if within 3 standard errors."""
    if first.reads.ref.shape != second.reads.ref.shape:
        return 0.0
    informative = first.is_informative & second.is_informative
    x, y = (np.clip(model.residuals[informative], -3, 3) for model in (first, second))
    scale = np.sqrt((x**2).sum() * (y**2).sum())
    correlation = (x * y).sum() / scale if scale else 0.0
    is_significant = correlation**2 * np.minimum(first.df, second.df)[informative].sum() > 9
    return float(min(correlation, Tuning.MAX_CORRELATION)) if is_significant else 0.0
