"""Variance over the binomial, as a function of depth: from residuals, and from the unchanged majority."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import fdtri

from birdbin.models.differential_imbalance.prior import compute_lfdr
from birdbin.models.glm.dispersion import fit_variance_prior
from birdbin.numerics.arrays import Floats, Ints

MIN_ROWS = 30
"""With fewer rows, the variance is not estimated."""
MAX_DF = 1000.0
EXCESS_DF = 6.0
"""Of the prior on a row's variance in excess of what is known. Replicates of two mouse clones give 5 to 8."""
_ROWS_PER_STRATUM, _MAX_STRATUM_COUNT = 400, 12
_CENTRAL_PROBABILITY = 0.98  # Rows beyond this quantile of the null may have changed, and are left out.
_ITERATION_COUNT = 30
# Stopped early: at convergence, small changes absorb part of the null, and 12% of simulated calls are false.
_EM_ITERATION_COUNT = 2


@dataclass(frozen=True)
class VarianceTrend:
    """The scale and degrees of freedom of a prior on variances, at knots of depth in reads."""

    knots: Floats
    scales: Floats
    dfs: Floats

    @classmethod
    def from_constant(cls, scale: float, df: float) -> Self:
        """Return a trend with the `scale` at a depth of 1."""
        return cls(np.ones(1), np.full(1, scale), np.full(1, df))

    @classmethod
    def from_residuals(cls, depths: Floats, residual_sums: Floats, residual_dfs: Floats) -> Self:
        """Fit the scaled inverse chi-squared prior of each stratum of `depths`."""
        strata, knots = _split_strata(depths)
        scales, dfs = np.transpose([fit_variance_prior(residual_sums[r], residual_dfs[r]) for r in strata])
        return cls(knots, scales, dfs)

    @classmethod
    def from_statistics(
        cls, depths: Floats, statistics: Floats, dfs: Floats, variances: Floats, contrast_count: int
    ) -> Self:
        """Estimate how far the F `statistics` of unchanged rows exceed their null with `dfs`.

        Each stratum's centre gives a start. EM then weights the rows by their probability of no change, for
        which it needs the `variances` of the estimates.
        """
        strata, knots = _split_strata(depths)
        scales = np.array(
            [_match_centre(statistics[r], float(np.median(dfs[r])), contrast_count) for r in strata]
        )
        trend = cls(knots, scales, np.array([float(len(rows)) for rows in strata]))
        for _ in range(_EM_ITERATION_COUNT):
            inflation = trend.compute_scales(depths)
            total_dfs, scaled = add_excess_variance(dfs, inflation), statistics / inflation
            lfdr = compute_lfdr(scaled, total_dfs, variances * inflation, contrast_count)
            squares = scaled * (total_dfs + contrast_count) / (total_dfs + contrast_count * scaled)
            steps = np.array([np.average(squares[rows], weights=lfdr[rows] + 1e-12) for rows in strata])
            trend = replace(trend, scales=np.maximum(trend.scales * steps, 1))
        return trend

    def compute_scales(self, depths: Floats) -> Floats:
        """Interpolate the scale. Beyond the last knot it grows linearly, as a beta-binomial variance does."""
        scales: Floats = np.interp(np.log(np.maximum(depths, 1e-9)), np.log(self.knots), self.scales)
        middle = (len(self.knots) - 1) // 2
        start, start_scale = (self.knots[middle], self.scales[middle]) if middle else (0, 1)
        slope = max(self.scales[-1] - start_scale, 0) / max(self.knots[-1] - start, self.knots[-1] / 2)
        scales += slope * np.maximum(depths - self.knots[-1], 0)
        return scales

    def compute_dfs(self, depths: Floats) -> Floats:
        """Interpolate the degrees of freedom."""
        dfs: Floats = 1 / np.interp(np.log(np.maximum(depths, 1e-9)), np.log(self.knots), 1 / self.dfs)
        return dfs


def add_excess_variance[Value: (float, Floats)](dfs: Value, inflation: Value) -> Value:
    """Return Satterthwaite's df of a variance with `dfs`, after an excess raises it by `inflation`."""
    combined: Value = 1 / np.maximum(1 / dfs, 1 / dfs / inflation**2 + (1 - 1 / inflation) ** 2 / EXCESS_DF)
    return combined


def _split_strata(depths: Floats) -> tuple[list[Ints], Floats]:
    count = int(np.clip(len(depths) // _ROWS_PER_STRATUM, 1, _MAX_STRATUM_COUNT))
    strata = np.array_split(np.argsort(depths, kind="stable"), count)
    return strata, np.array([np.median(depths[rows]) for rows in strata])


def _match_centre(statistics: Floats, df: float, contrast_count: int) -> float:
    """Return the least inflation at which the truncated `statistics` have the truncated null's median."""
    inflation = 1.0
    for _ in range(_ITERATION_COUNT):
        levels = [_CENTRAL_PROBABILITY / 2, _CENTRAL_PROBABILITY]
        median, limit = fdtri(contrast_count, add_excess_variance(df, inflation), levels)
        central = statistics[statistics <= inflation * limit]
        inflation = max(float(np.median(central) / median), 1.0) if len(central) else inflation * limit
    return inflation
