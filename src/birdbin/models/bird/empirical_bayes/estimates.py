"""Closed-form effect estimates, used to fit hyperparameters and as the likelihood of barcode-level data."""

from typing import NamedTuple, Self

import numpy as np

from birdbin.models.bird.log_density_grid import LogDensityGrid
from birdbin.numerics.arrays import Bools, Floats, Rows

NORMAL_DF = 1e6


class Estimates(NamedTuple):
    """Each variant's effect in natural logs, with error ``sqrt(variance)`` times Student's t on `df`."""

    effect: Floats
    variance: Floats
    df: Floats

    @classmethod
    def from_effects(
        cls, effect: Floats, variance: Floats | float = 0.0, df: Floats | float = NORMAL_DF
    ) -> Self:
        """Broadcast `variance` and `df` to the length of `effect`."""
        return cls(effect, np.full(len(effect), variance, float), np.full(len(effect), df, float))

    @classmethod
    def create_zeros(cls, variant_count: int) -> Self:
        """Return zero effects with zero variance, as broadcast views that allocate no memory."""
        return cls(*(np.broadcast_to(value, variant_count) for value in (0.0, 0.0, NORMAL_DF)))

    def take(self, rows: Rows) -> Self:
        """Return the estimates of the variants `rows`."""
        return type(self)(*(values[rows] for values in self))

    @property
    def negated(self) -> Self:
        """The estimates with the opposite sign."""
        return self._replace(effect=-self.effect)

    def subtract(self, other: Self) -> Self:
        """Return the difference from the independent estimates `other`."""
        return self.add(other.negated)

    def add(self, other: Self) -> Self:
        """Return the sum with the independent estimates `other`, on Satterthwaite's degrees of freedom."""
        variance = self.variance + other.variance
        fraction = np.divide(self.variance, variance, out=np.ones_like(variance), where=variance > 0)
        df = 1 / (fraction**2 / self.df + (1 - fraction) ** 2 / other.df)
        return type(self)(self.effect + other.effect, variance, df)

    @property
    def likelihood(self) -> LogDensityGrid:
        """The tabulated Student's t likelihood of the effect."""
        effect, variance, df = (values[:, None] for values in self)

        def compute_log_density(grid: Floats) -> Floats:
            return -(df + 1) / 2 * np.log1p((grid - effect) ** 2 / (variance * df))

        return LogDensityGrid.from_function(
            compute_log_density, self.effect, np.sqrt(self.variance * self.df / (self.df + 1))
        )

    def tabulate_with_exact_rows(self, rows: Bools, exact: LogDensityGrid) -> LogDensityGrid:
        """Return `likelihood` with the rows in the mask `rows` replaced by `exact`."""
        likelihood = self.likelihood
        for values, exact_values in zip(likelihood, exact, strict=True):
            values[rows] = exact_values
        return likelihood
