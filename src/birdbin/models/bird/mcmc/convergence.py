"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021).

`chains` has shape ``(chain_count, draw_count)`` throughout.
"""

import numpy as np
from scipy.special import ndtri

from birdbin.numerics.arrays import Floats
from birdbin.numerics.ranks import compute_midranks


def compute_r_hat(chains: Floats) -> float:
    """Return the larger of the bulk and the folded R-hat, which test location and scale, and at least 1."""
    r_hat = 1.0
    for values in (chains, np.abs(chains - np.median(chains))):
        within, marginal = _estimate_variances(_split_and_normalise(values))
        r_hat = max(r_hat, float(np.sqrt(marginal / within)))
    return r_hat


def compute_ess(chains: Floats) -> float:
    """Return the bulk ESS: the number of independent draws that would estimate the location equally well."""
    scores = _split_and_normalise(chains)
    length = scores.shape[1]
    within, marginal = _estimate_variances(scores)
    spectrum = np.abs(np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length)) ** 2
    autocovariance = np.fft.irfft(spectrum.mean(axis=0))[:length] / length
    autocorrelation = 1 - (within - autocovariance) / marginal
    autocorrelation[0] = 1
    # Geyer's initial monotone sequence: sums of adjacent lags are positive and decreasing.
    pair_sums = np.minimum.accumulate(autocorrelation[: length - 1 : 2] + autocorrelation[1::2])
    autocorrelation_time = max(2 * pair_sums[pair_sums > 0].sum() - 1, 1 / np.log10(scores.size))
    return float(scores.size / autocorrelation_time)


def _split_and_normalise(chains: Floats) -> Floats:
    """Split each chain in two, and replace the draws with the normal scores of their ranks."""
    half = chains.shape[1] // 2
    halves = np.vstack([chains[:, :half], chains[:, -half:]])
    scores: Floats = ndtri((compute_midranks(halves) - 3 / 8) / (halves.size + 1 / 4))
    return scores


def _estimate_variances(chains: Floats) -> tuple[float, float]:
    """Return the within-chain variance, kept positive even for constant chains, and the marginal variance."""
    length = chains.shape[1]
    within = max(float(chains.var(axis=1, ddof=1).mean()), 1e-12)
    return within, within * (length - 1) / length + float(chains.mean(axis=1).var(ddof=1))
