"""Log terms of the beta-binomial distribution, for arrays that broadcast together."""

import numpy as np
from scipy.special import betaln

from birdbin.numerics.arrays import Floats, Ints


def log_beta_ratio(
    alt: Ints | Floats | float, ref: Ints | Floats | float, alpha: Floats | float, beta: Floats | float
) -> Floats:
    """Return log B(alt + α, ref + β) − log B(α, β): the log probability of one ordering of the reads."""
    return np.asarray(betaln(alt + alpha, ref + beta) - betaln(alpha, beta))


def log_beta_binomial(alt: Ints, total: Ints, alpha: Floats | float, beta: Floats | float) -> Floats:
    """Return the log probability of `alt` under BetaBinomial(`total`, `alpha`, `beta`)."""
    log_choose = -np.log1p(total) - betaln(alt + 1, total - alt + 1)
    log_mass: Floats = log_choose + betaln(alt + alpha, total - alt + beta) - betaln(alpha, beta)
    return log_mass
