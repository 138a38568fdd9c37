"""Weighted least squares with an intercept for each individual, which is absorbed and never estimated."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from birdbin.models.glm.design import Design
from birdbin.numerics.arrays import Floats, Ints

_RIDGE, _TOLERANCE = 1e-9, 1e-3


class PairedFit(NamedTuple):
    """The fit of each row. `estimates` and `variances` have a column for each contrast, or NaN."""

    estimates: Floats
    variances: Floats
    chi_square: Floats
    residual_sum: Floats
    residual_df: Floats


@dataclass(frozen=True)
class PairedDesign:
    """The part of a design that varies within individuals, whose samples are consecutive from `starts`."""

    model: Design
    starts: Ints

    @classmethod
    def from_design(cls, design: Design, individuals: Ints) -> Self | None:
        """Return None if the contrasts compare individuals. `individuals` labels the samples, in order."""
        starts = np.flatnonzero(np.diff(individuals, prepend=-1))
        centred = cls(design, starts).centre(design.matrix[None], np.ones((1, len(individuals))))[0]
        _, singular_values, vectors = np.linalg.svd(centred, full_matrices=False)
        basis = vectors[singular_values > 1e-8].T
        contrasts = design.contrasts @ basis
        if not np.allclose(contrasts @ basis.T, design.contrasts, atol=1e-6 * np.abs(design.contrasts).max()):
            return None
        return cls(Design(centred @ basis, contrasts), starts)

    @property
    def contrast_range(self) -> float:
        """The range over the samples of the first contrast's variable: 1 for a factor."""
        direction = np.linalg.pinv(self.model.matrix).T @ self.model.contrasts[0]
        return float(np.ptp(direction) / (direction @ direction))

    def sum_individuals(self, values: Floats) -> Floats:
        """Replace each sample of `values`, along axis 1, by the sum over its individual."""
        sizes = np.diff(self.starts, append=values.shape[1])
        return np.repeat(np.add.reduceat(values, self.starts, axis=1), sizes, axis=1)

    def centre(self, values: Floats, weights: Floats) -> Floats:
        """Subtract each individual's weighted mean from `values`, with shape ``(rows, samples, columns)``."""
        totals = np.maximum(self.sum_individuals(weights), 1e-300)[..., None]
        return values - self.sum_individuals(values * weights[..., None]) / totals

    def fit(self, response: Floats, weights: Floats) -> PairedFit:
        """Fit `response`, with shape ``(row_count, sample_count)``. A missing sample has a weight of 0."""
        matrix, contrasts = self.centre(self.model.matrix[None], weights), self.model.contrasts
        response = self.centre(response[..., None], weights)[..., 0]
        weighted = matrix * weights[..., None]
        ridge = _RIDGE * np.maximum(weights.mean(1), _RIDGE)[:, None, None]
        covariance = np.linalg.inv(weighted.mT @ matrix + ridge * np.eye(matrix.shape[2]))
        coefficients = np.matvec(covariance, np.vecmat(response, weighted))
        # The ridge times the covariance is the projection on what the row's samples do not determine.
        undetermined = ridge * covariance
        is_estimable = (np.abs(undetermined @ contrasts.T) < _TOLERANCE * np.abs(contrasts).max()).all((1, 2))
        mask = np.where(is_estimable, 1, np.nan)
        estimates, variances = coefficients @ contrasts.T, contrasts @ covariance @ contrasts.T
        individual_counts = (np.add.reduceat(weights, self.starts, axis=1) > 0).sum(1)
        rank = matrix.shape[2] - np.rint(np.trace(undetermined, axis1=1, axis2=2))
        return PairedFit(
            mask[:, None] * estimates,
            mask[:, None] * np.diagonal(variances, axis1=1, axis2=2),
            mask * np.vecdot(estimates, np.linalg.solve(variances, estimates[..., None])[..., 0]),
            np.vecdot(weights, (response - np.matvec(matrix, coefficients)) ** 2),
            (weights > 0).sum(1) - individual_counts - rank,
        )
