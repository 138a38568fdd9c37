"""OEMix: an oracle mixture of three beta-binomials whose means are known. For simulations only."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, log_softmax

from birdbin.data.sites import SiteCounts
from birdbin.models.fits import ImbalanceFit
from birdbin.models.npbin.hyperparameters import BetaNull
from birdbin.numerics.arrays import Floats
from birdbin.numerics.beta_binomial import log_beta_binomial
from birdbin.numerics.fdr import compute_cumulative_fdr
from birdbin.numerics.unique_rows import find_unique_pairs
from birdbin.options.imbalance import ImbalanceTest


class SimulationTruth(Protocol):
    """The part of a simulation's truth that the oracle receives."""

    @property
    def strength(self) -> float:
        """The distance of the imbalanced components' means from 0.5."""


@dataclass(frozen=True)
class BetaMixture(BetaNull):
    """The weights and beta shapes of the null, low and high components, each with shape ``(3,)``."""

    weights: Floats
    alphas: Floats
    betas: Floats


def fit(counts: SiteCounts, options: ImbalanceTest, truth: SimulationTruth) -> ImbalanceFit[BetaMixture]:
    """Fit the weights and concentrations by maximum likelihood, and compute each site's local FDR."""
    pairs = find_unique_pairs(counts.reads.alt, counts.reads.total)
    alt, total, pair_weights = pairs.alt, pairs.total, pairs.site_counts / len(counts)
    means = 0.5 + truth.strength * np.array([[0], [-1], [1]])

    def evaluate_mixture(parameters: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        log_weights, concentrations = log_softmax(parameters[:3]), np.exp(parameters[3:, None])
        alpha, beta = means * concentrations, (1 - means) * concentrations
        log_joint = log_weights[:, None] + log_beta_binomial(alt, total, alpha, beta)
        log_marginal = np.logaddexp.reduce(log_joint)
        return np.exp(log_weights), alpha, beta, log_marginal, np.exp(log_joint - log_marginal)

    def compute_loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        weights, alpha, beta, log_marginal, membership = evaluate_mixture(parameters)
        score = alpha * (digamma(alt + alpha) - digamma(alpha))
        score += beta * (digamma(total - alt + beta) - digamma(beta))
        score -= (alpha + beta) * (digamma(total + alpha + beta) - digamma(alpha + beta))
        gradient = np.concatenate([membership @ pair_weights - weights, (membership * score) @ pair_weights])
        return -float(log_marginal @ pair_weights), -gradient

    start, bounds = np.array([3.0, 0, 0, 3, 3, 3]), [(-15.0, 15.0)] * 3 + [(0.0, 10.0)] * 3
    best = minimize(compute_loss_and_gradient, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-10)
    weights, alpha, beta, _, membership = evaluate_mixture(best.x)
    lfdr = membership[0][pairs.pair_index]
    columns = {
        "fraction": (membership * (alt + alpha) / (total + alpha + beta)).sum(0)[pairs.pair_index],
        "background": np.full(len(counts), 0.5),
        "lfdr": lfdr,
        "q_value": compute_cumulative_fdr(lfdr),
    }
    alphas, betas = alpha[:, 0], beta[:, 0]
    mixture = BetaMixture(float(alphas[0]), float(betas[0]), float(weights[0]), weights, alphas, betas)
    return ImbalanceFit(columns, hyperparameters=mixture)
