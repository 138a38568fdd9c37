"""A design matrix with the hypothesis to test."""

from dataclasses import dataclass

import numpy as np

from birdbin.numerics.arrays import Floats


@dataclass(frozen=True)
class Design:
    """The linear model ``response = matrix @ β`` and the null hypothesis ``contrasts @ β = 0``.

    Attributes
    ----------
    matrix
        Of full column rank, with shape ``(sample_count, coefficient_count)``.
    contrasts
        Of full row rank, with shape ``(contrast_count, coefficient_count)``.
    """

    matrix: Floats
    contrasts: Floats

    @property
    def null_matrix(self) -> Floats:
        """A design matrix whose columns span the fits that satisfy the null hypothesis."""
        return self.matrix @ np.linalg.svd(self.contrasts).Vh[len(self.contrasts) :].T

    @property
    def residual_df(self) -> int:
        """The residual degrees of freedom of a row without missing samples."""
        return len(self.matrix) - len(self.matrix.T)
