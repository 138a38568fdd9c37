"""The likelihood of each variant's effect, and the result columns computed from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from birdbin.models.bird.empirical_bayes.contrasts import AnyContrast, Contrast
from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.log_density_grid import LogDensityGrid, convolve_difference
from birdbin.models.bird.posterior import LOG_2, Z_95, compute_posterior_columns, integrate_posterior
from birdbin.numerics.arrays import Columns, Rows
from birdbin.options.effects import EffectTest

type ResultRow = Mapping[str, float | None]
"""One variant's numeric result columns."""


@dataclass(frozen=True)
class EffectLikelihood:
    """The likelihood of the effect, as the sum of two independent terms.

    Attributes
    ----------
    contrast
        The term from the replicates' summed counts. None if barcode-level counts give the whole effect.
    barcode_term
        The term from barcodes, less the centre of the null.
    """

    contrast: AnyContrast | None
    barcode_term: Estimates

    @classmethod
    def from_row(cls, contrast: AnyContrast | None, centre: float, row: ResultRow) -> Self:
        """Rebuild one variant's likelihood from its result `row` and the null's log effect `centre`."""
        effect = -centre if contrast else (row["log2_ratio"] or 0.0) * LOG_2
        error = (row.get("log2_barcode_se" if contrast else "log2_expected_se") or 0) * LOG_2
        df = row.get("barcode_df") or row.get("pool_df") or 1
        return cls(contrast, Estimates.from_effects(np.array([effect]), error**2, df))

    def take(self, rows: Rows) -> Self:
        """Return the likelihood of the variants `rows`."""
        contrast = self.contrast and self.contrast.take(rows)
        return replace(self, contrast=contrast, barcode_term=self.barcode_term.take(rows))

    def copy(self) -> Self:
        """Return a shallow copy, so that the arrays that a task caches are released when it ends."""
        return self.take(slice(None))

    @property
    def estimates(self) -> Estimates:
        """The closed-form approximation."""
        return self.contrast.estimates.add(self.barcode_term) if self.contrast else self.barcode_term

    def tabulate(self) -> LogDensityGrid:
        """Tabulate the exact likelihood."""
        if not self.contrast:
            return self.barcode_term.likelihood
        if not self.barcode_term.variance.any():
            return self.contrast.likelihood.shift(self.barcode_term.effect)
        return convolve_difference(self.contrast.likelihood, self.barcode_term.negated.likelihood)

    def tabulate_approximation(self) -> LogDensityGrid:
        """Tabulate `estimates` except at low counts. This suffices for intervals, but not small p-values."""
        if not isinstance(self.contrast, Contrast):
            return self.tabulate()
        low_counts = self.contrast.has_low_counts
        return self.estimates.tabulate_with_exact_rows(low_counts, self.take(low_counts).tabulate())


def score_variants(likelihood: EffectLikelihood, prior: LogDensityGrid, test: EffectTest) -> Columns:
    """Return the posterior columns under `prior`, and the unshrunk ratio and p-value under a flat prior.

    The p-value is the sum of both tails for an effect at the nearer of ``±log(test.min_effect)``. If that
    bound is 0, it is twice the smaller tail.
    """
    contrast, barcode_term, grid = likelihood.contrast, likelihood.barcode_term, likelihood.tabulate()
    bound = np.log(test.min_effect)
    unshrunk = integrate_posterior(grid, None, [-bound, bound])
    below, between, above = unshrunk.masses.T
    p_values = np.minimum(between + 2 * np.minimum(below, above), 1)
    null_variance = barcode_term.variance + (contrast.expected_variance if contrast else 0)
    columns = compute_posterior_columns(grid, prior, test.regulatory_effect) | {
        "p_value": np.maximum(p_values, contrast.min_p_value if contrast else 0),
        "log2_ratio": unshrunk.median / LOG_2,
        "log2_ratio_se": (unshrunk.high - unshrunk.low) / (2 * Z_95 * LOG_2),
        "log2_expected_se": np.sqrt(null_variance) / LOG_2,
    }
    if barcode_term.variance.any():
        columns |= {"log2_barcode_se": np.sqrt(barcode_term.variance) / LOG_2, "barcode_df": barcode_term.df}
    return columns
