"""Goodness of fit: the histogram of observed allele fractions, and the histogram that a fit predicts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from birdbin.models.npbin.adaptive.technical import compute_read_correlation
from birdbin.models.npbin.hyperparameters import DensityEstimate
from birdbin.numerics.arrays import Floats, Ints
from birdbin.numerics.unique_rows import find_unique_rows

BIN_EDGES = np.linspace(0, 1, 22)
_DRAW_COUNT, _MAX_REDRAWS = 12_000, 30


@dataclass(frozen=True)
class PredictedHistogram:
    """The expected number of sites in each bin: of all sites (`fitted`), and of the `null` sites."""

    fitted: Floats
    null: Floats

    def compute_misfit(self, observed: Ints) -> float:
        """Return the total variation distance: the proportion of sites that would have to change bins."""
        return float(np.abs(observed - self.fitted).sum()) / 2 / int(observed.sum())


def bin_fractions(fractions: Floats) -> Ints:
    """Count the `fractions` in each bin of `BIN_EDGES`."""
    return np.histogram(fractions, len(BIN_EDGES) - 1, (0, 1))[0]


def predict_histogram(total: Ints, background: Floats, estimate: DensityEstimate) -> PredictedHistogram:
    """Simulate from `estimate` at a systematic sample of the sites' `total` reads and `background`."""
    site_count = len(total)
    per_mille = np.rint(np.clip(background, 0.001, 0.999) * 1000).astype(np.int64)
    representatives, _, multiplicities = find_unique_rows(total, per_mille)
    ranks = (np.arange(_DRAW_COUNT) + 0.5) * site_count / _DRAW_COUNT
    sites = representatives[np.searchsorted(np.cumsum(multiplicities), ranks)]
    total, background = total[sites], per_mille[sites] / 1000
    fitted, null = (
        bin_fractions(_simulate_fractions(estimate, density, total, background))
        for density in (estimate.density, estimate.null_density)
    )
    return PredictedHistogram(
        fitted * site_count / _DRAW_COUNT, null * site_count / _DRAW_COUNT * estimate.pi0
    )


def _simulate_fractions(
    estimate: DensityEstimate, density: Floats, total: Ints, background: Floats
) -> Floats:
    """Draw observed fractions, with true fractions from `density` shifted to each site's `background`."""
    rng = np.random.default_rng(0)
    cumulative = np.cumsum(np.r_[0, density] + 1e-12)
    levels = (np.arange(len(total)) + 0.5) / len(total) * cumulative[-1]
    deviations = logit(np.interp(levels, cumulative, np.linspace(0, 1, len(cumulative))))
    deviations = rng.permutation(deviations - np.log(estimate.alpha / estimate.beta))

    alt, pending = np.empty_like(total), np.arange(len(total))
    for _ in range(_MAX_REDRAWS):
        fractions = expit(logit(background[pending]) + deviations[pending])
        if estimate.discount > 1:
            concentration = (
                1 / compute_read_correlation(total[pending].astype(np.float64), estimate.discount) - 1
            )
            fractions = rng.beta(concentration * fractions + 1e-9, concentration * (1 - fractions) + 1e-9)
        alt[pending] = rng.binomial(total[pending], fractions)
        pending = pending[np.minimum(alt, total - alt)[pending] < estimate.min_allele_reads]
        if not len(pending):
            break
        deviations[pending] = rng.choice(deviations, len(pending))
    return alt / total
