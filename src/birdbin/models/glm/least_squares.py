"""Weighted least squares for many rows that share a design matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from birdbin.numerics.arrays import Bools, Floats, sum_rows

# Relative to the trace of a row's information. It keeps a row with missing samples invertible, and moves an
# estimable coefficient by about this much times the condition number.
_RIDGE = 1e-12
_ESTIMABILITY_TOLERANCE = 1e-3


@dataclass(frozen=True)
class LeastSquaresFit:
    """The fit of each row of `response` on `matrix`.

    Attributes
    ----------
    response, weights
        With shape ``(row_count, sample_count)``. A missing sample has weight 0 and any finite response.
    matrix
        With shape ``(sample_count, coefficient_count)``.
    """

    response: Floats
    weights: Floats
    matrix: Floats

    @cached_property
    def _outer_products(self) -> Floats:
        products: Floats = np.einsum("sp,sq->spq", self.matrix, self.matrix)
        return products.reshape(len(self.matrix), -1)

    @cached_property
    def _ridge(self) -> Floats:
        return _RIDGE * np.maximum(self.weights @ sum_rows(self.matrix**2), _RIDGE)

    @cached_property
    def covariance(self) -> Floats:
        """The covariance of each row's coefficients if `weights` are inverse variances."""
        size = self.matrix.shape[1]
        information = (self.weights @ self._outer_products).reshape(len(self.weights), size, size)
        return np.linalg.inv(information + self._ridge[:, None, None] * np.eye(size)).astype(float)

    @cached_property
    def coefficients(self) -> Floats:
        """With shape ``(row_count, coefficient_count)``."""
        values: Floats = np.matvec(self.covariance, (self.weights * self.response) @ self.matrix)
        return values

    @cached_property
    def fitted(self) -> Floats:
        """The fitted value of each sample."""
        return self.coefficients @ self.matrix.T

    @cached_property
    def squared_residuals(self) -> Floats:
        """The weighted squared residual of each sample."""
        return self.weights * (self.response - self.fitted) ** 2

    @cached_property
    def sample_df(self) -> Floats:
        """One minus each sample's leverage, or 0 if it is missing. A row sums to its residual df."""
        leverages = self.weights * (self.covariance.reshape(len(self.weights), -1) @ self._outer_products.T)
        return np.where(self.weights > 0, np.clip(1 - leverages, 0, 1), 0)

    @property
    def residual_df(self) -> Floats:
        """Each row's number of samples less the rank of their design."""
        return np.rint(sum_rows(self.sample_df))

    def can_estimate(self, contrasts: Floats) -> Bools:
        """Return the mask of rows whose samples determine each of `contrasts`, with shape ``(k, p)``."""
        # The ridge times the covariance tends to the projection on the null space of the information.
        projections = self._ridge[:, None, None] * (self.covariance @ contrasts.T)
        is_estimable: Bools = (np.abs(projections) < _ESTIMABILITY_TOLERANCE * np.abs(contrasts).max()).all(
            axis=(1, 2)
        )
        return is_estimable
