"""The mixture's components as masses on a grid of deviations, for posterior fractions and for regions."""

import numpy as np

from birdbin.models.npbin.adaptive.mixture import Mixture
from birdbin.models.npbin.quadrature import LOG_ODDS, DensityTable
from birdbin.numerics.arrays import Floats

NODES = 0.2 * np.sinh(0.06 * np.arange(-92, 93))
"""Log odds, densest near 0. A density is a mass at each node, interpolated linearly to its neighbours."""

NODE_WIDTHS = np.gradient(NODES)


def _build_hat_basis() -> DensityTable:
    left = np.searchsorted(NODES, LOG_ODDS) - 1
    offset = (LOG_ODDS - NODES[left]) / np.diff(NODES)[left]
    values = np.column_stack([(1 - offset) / NODE_WIDTHS[left], offset / NODE_WIDTHS[left + 1]])
    return DensityTable(values, left, len(NODES), resolution=0.016)


HAT_BASIS = _build_hat_basis()
"""The triangular density of each node."""


def compute_beta_masses(log_odds: Floats, correlation: Floats) -> Floats:
    """Return shape ``(component_count, node_count)`` for Betas with these means and overdispersions."""
    fraction, concentration = 1 / (1 + np.exp(-log_odds[:, None])), 1 / correlation[:, None] - 1
    log_density = concentration * (fraction * NODES - np.logaddexp(0, NODES))
    masses: Floats = np.exp(np.maximum(log_density - log_density.max(1, keepdims=True), -300)) * NODE_WIDTHS
    return masses / masses.sum(1, keepdims=True)


def compute_group_masses(mixture: Mixture, origin: float = 0.0) -> Floats:
    """Return π₀g₀ and (1 − π₀)g₁ of the log odds less `origin`, with shape ``(2, node_count)``."""
    (log_odds, correlation), odds = mixture.structure.components, mixture.imbalanced_odds
    masses = compute_beta_masses(
        np.r_[mixture.scalars.center, log_odds] - origin,
        np.r_[mixture.compute_null_correlation(0.0), correlation],
    )
    group_masses: Floats = np.stack([masses[0], odds @ masses[1:]]) / (1 + odds.sum())
    return group_masses
