"""The kinds of observation that the regression takes: Gaussian values, and binomial counts."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy.special import expit, log_expit, logit

from birdbin.models.glm.least_squares import LeastSquaresFit
from birdbin.numerics.arrays import Floats, Ints, Rows, sum_rows

_MAX_ITERATION_COUNT = 25
_TOLERANCE = 1e-4  # On the logit scale. Convergence is quadratic, so the error after that step is far less.
_MAX_STEP = 2.0


@dataclass(frozen=True)
class FamilyFit:
    """A fit on the scale of the linear predictor.

    Attributes
    ----------
    least_squares
        The last weighted least squares step.
    variances
        The sampling variance of its response; infinite for a missing sample.
    deviance
        Twice each row's negative log quasi-likelihood, up to a term that no design matrix changes.
    """

    least_squares: LeastSquaresFit
    variances: Floats
    deviance: Floats


class Observations(Protocol):
    """Data with shape ``(row_count, sample_count)``, and its likelihood."""

    def __len__(self) -> int: ...

    def take(self, rows: Rows) -> Self:
        """Return the observations of `rows`."""

    def fit(self, matrix: Floats, prior_weights: Floats | float = 1) -> FamilyFit:
        """Maximize each row's likelihood, in which `prior_weights` multiply the samples' terms."""


@dataclass(frozen=True)
class GaussianObservations:
    """Finite `values` with known sampling `variances`, which are infinite for a missing sample."""

    values: Floats
    variances: Floats

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Self:
        """Return the observations of `rows`."""
        return type(self)(self.values[rows], self.variances[rows])

    def fit(self, matrix: Floats, prior_weights: Floats | float = 1) -> FamilyFit:
        """Fit by weighted least squares."""
        fit = LeastSquaresFit(self.values, prior_weights / self.variances, matrix)
        return FamilyFit(fit, self.variances, sum_rows(fit.squared_residuals))


@dataclass(frozen=True)
class BinomialObservations:
    """`successes` out of `totals`, with logit link and `offsets`. A missing sample has a total of 0."""

    successes: Floats
    totals: Floats
    offsets: Floats

    @classmethod
    def from_counts(
        cls, alt: Floats | Ints, ref: Floats | Ints, coefficient_count: int, offsets: Floats | float = 0
    ) -> Self:
        """Add pseudo-counts to the reads of two alleles, which keep every estimate finite.

        Each row gets one read for each coefficient, shared among its samples in proportion to their reads and
        between the alleles as the row's own reads are (after Clogg et al. 1991). They favour no difference.
        """
        totals = np.add(alt, ref, dtype=float)
        row_totals = sum_rows(totals)[:, None]
        fractions = (sum_rows(np.asarray(alt, float))[:, None] + 0.5) / (row_totals + 1)
        added = coefficient_count * totals / np.maximum(row_totals, 1)
        return cls(alt + added * fractions, totals + added, np.broadcast_to(offsets, totals.shape))

    def __len__(self) -> int:
        return len(self.totals)

    def take(self, rows: Rows) -> Self:
        """Return the observations of `rows`."""
        return type(self)(self.successes[rows], self.totals[rows], self.offsets[rows])

    def fit(self, matrix: Floats, prior_weights: Floats | float = 1) -> FamilyFit:
        """Fit by iteratively reweighted least squares, iterating only the rows that have not converged."""
        prior_weights = np.broadcast_to(prior_weights, self.totals.shape)
        logits = logit((self.successes + 0.25) / (self.totals + 0.5))
        rows = np.arange(len(self))
        for _ in range(_MAX_ITERATION_COUNT):
            active = self.take(rows)
            fitted = active._fit_working_response(logits[rows], matrix, prior_weights[rows])[0].fitted
            steps = np.where(active.totals > 0, fitted + active.offsets - logits[rows], 0)
            sizes = np.abs(steps).max(axis=1, initial=0)
            logits[rows] += steps / np.maximum(sizes / _MAX_STEP, 1)[:, None]
            rows = rows[sizes > _TOLERANCE]
            if not len(rows):
                break
        log_likelihoods = self.totals * log_expit(-logits) + self.successes * logits
        deviance = -2 * sum_rows(prior_weights * log_likelihoods)
        return FamilyFit(*self._fit_working_response(logits, matrix, prior_weights), deviance)

    def _fit_working_response(
        self, logits: Floats, matrix: Floats, weights: Floats
    ) -> tuple[LeastSquaresFit, Floats]:
        fractions = expit(logits)
        information = self.totals * fractions * expit(-logits)
        variances = np.divide(1, information, out=np.full(logits.shape, np.inf), where=information > 0)
        residuals = (self.successes - self.totals * fractions) * np.where(information > 0, variances, 0)
        return LeastSquaresFit(logits - self.offsets + residuals, weights * information, matrix), variances
