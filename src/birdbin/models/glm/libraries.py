"""The DNA libraries against which RNA samples are measured, and the error that they add to a contrast."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from birdbin.models.glm.design import Design
from birdbin.models.glm.families import Observations
from birdbin.models.glm.regression import ContrastEstimates, fit_regression
from birdbin.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class DnaLibraries:
    """The library index of each DNA sample and of each RNA sample. Every library has both.

    With `paired`, each library is one DNA and one RNA sample, and its error shows in the RNA's residuals.
    """

    of_dna: Ints
    of_rna: Ints
    paired: bool = False

    @property
    def dna_matrix(self) -> Floats:
        """The indicators of the DNA samples' libraries, with shape ``(dna_count, library_count)``."""
        return np.eye(self.of_dna.max() + 1)[self.of_dna]

    def pool(self, dna: Floats) -> Floats:
        """Return, for each RNA sample, the sum of the columns of `dna` that are in its library."""
        return (dna @ self.dna_matrix)[:, self.of_rna]

    def compute_loadings(self, design: Design) -> Floats:
        """Return the coefficient of each library's error in each contrast of `design`; 0 where it cancels."""
        loadings = (
            design.contrasts @ np.linalg.pinv(design.matrix) @ np.eye(self.of_dna.max() + 1)[self.of_rna]
        )
        return np.where(self.paired | (np.abs(loadings) < 1e-9), 0, loadings)

    def estimate_variances(self, dna: Observations) -> Floats:
        """Return the variance of each row's mean in each library, from the residuals of `dna`."""
        matrix = self.dna_matrix
        return fit_regression(dna, Design(matrix, np.eye(matrix.shape[1]))).standard_errors ** 2


@dataclass(frozen=True)
class SampleSubset:
    """The DNA and RNA columns that one fit uses, and the libraries of those columns."""

    dna: Ints
    rna: Ints
    libraries: DnaLibraries


def add_variances(estimates: ContrastEstimates, variances: Floats) -> ContrastEstimates:
    """Add independent errors with `variances` to `estimates`. A joint test takes the largest inflation."""
    errors = np.sqrt(estimates.standard_errors**2 + variances)
    statistics = estimates.statistics * ((estimates.standard_errors / errors) ** 2).min(axis=1)
    p_values = fdtrc(errors.shape[1], estimates.dfs, statistics)
    return replace(estimates, standard_errors=errors, statistics=statistics, p_values=p_values)
