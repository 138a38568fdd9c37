"""Moderated quasi-likelihood tests of a contrast in every row."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import fdtrc, stdtrit

from birdbin.models.glm.design import Design
from birdbin.models.glm.dispersion import VarianceModel
from birdbin.models.glm.families import Observations
from birdbin.numerics.arrays import Floats, Rows

_MAX_TRAINING_ROWS = 8000
_MAX_CHUNK_CELLS = 2_000_000  # Bounds the memory of the rows' covariance matrices.


@dataclass(frozen=True)
class ContrastEstimates:
    """The test of each row, in natural logarithms. All but `dfs` are NaN where it is not estimable.

    Attributes
    ----------
    estimates, standard_errors
        With shape ``(row_count, contrast_count)``. The errors include the moderated dispersion.
    statistics, dfs, p_values
        The F statistic of all contrasts together, its denominator df, and its upper tail.
    coefficients
        With shape ``(row_count, coefficient_count)``.
    """

    estimates: Floats
    standard_errors: Floats
    statistics: Floats
    dfs: Floats
    p_values: Floats
    coefficients: Floats

    @classmethod
    def concatenate(cls, chunks: list[Self]) -> Self:
        """Join the estimates of consecutive rows."""
        return cls(*(np.concatenate([getattr(c, field.name) for c in chunks]) for field in fields(cls)))

    def take(self, rows: Rows) -> Self:
        """Return the estimates of `rows`."""
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def get_strongest(self) -> tuple[Floats, Floats]:
        """Return the estimate and standard error of each row's contrast with the largest t statistic."""
        indices = np.arange(len(self.dfs)), np.argmax(np.abs(self.estimates) / self.standard_errors, axis=1)
        return self.estimates[indices], self.standard_errors[indices]

    @property
    def margins(self) -> Floats:
        """The half-widths of the 95% Wald intervals of `estimates`."""
        margins: Floats = self.standard_errors * stdtrit(self.dfs, 0.975)[:, None]
        return margins


@dataclass(frozen=True)
class Regression:
    """A design with the variance model of one library. It is picklable, and holds no counts."""

    design: Design
    variance_model: VarianceModel

    @classmethod
    def from_observations(cls, observations: Observations, design: Design) -> Self:
        """Estimate the variance model from a systematic sample of the rows of `observations`."""
        limit = min(_MAX_TRAINING_ROWS, 10 * _compute_chunk_size(design))
        fit = observations.take(slice(None, None, -(-len(observations) // limit))).fit(design.matrix)
        return cls(
            design, VarianceModel.from_residuals(fit.least_squares.response, fit.variances, design.matrix)
        )

    def estimate_contrasts(self, observations: Observations) -> ContrastEstimates:
        """Test the design's contrasts in every row of `observations`, which must have at least one."""
        size = _compute_chunk_size(self.design)
        chunks = (
            observations.take(slice(start, start + size)) for start in range(0, len(observations), size)
        )
        return ContrastEstimates.concatenate([self._estimate_chunk(chunk) for chunk in chunks])

    def _estimate_chunk(self, observations: Observations) -> ContrastEstimates:
        matrix, contrasts = self.design.matrix, self.design.contrasts
        variances = observations.fit(matrix).variances
        prior_weights = self.variance_model.compute_weights(variances) * np.nan_to_num(variances, posinf=0)
        full, null = (observations.fit(item, prior_weights) for item in (matrix, self.design.null_matrix))
        fit = full.least_squares
        dispersions, dfs = self.variance_model.moderate(fit, variances)
        mask = np.where(fit.can_estimate(contrasts), 1, np.nan)
        statistics = mask * np.maximum(null.deviance - full.deviance, 0) / len(contrasts) / dispersions
        unscaled = np.einsum("kp,rpq,kq->rk", contrasts, fit.covariance, contrasts, optimize=True)
        coefficients = mask[:, None] * fit.coefficients
        return ContrastEstimates(
            estimates=coefficients @ contrasts.T,
            standard_errors=np.sqrt((mask * dispersions)[:, None] * unscaled),
            statistics=statistics,
            dfs=dfs,
            p_values=fdtrc(len(contrasts), dfs, statistics),
            coefficients=coefficients,
        )


def fit_regression(observations: Observations, design: Design) -> ContrastEstimates:
    """Estimate the variance model from `observations`, and test the contrasts of `design` in every row."""
    return Regression.from_observations(observations, design).estimate_contrasts(observations)


def _compute_chunk_size(design: Design) -> int:
    sample_count, coefficient_count = design.matrix.shape
    return max(_MAX_CHUNK_CELLS // (8 * sample_count + coefficient_count**2), 50)
