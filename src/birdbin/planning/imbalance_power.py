"""The power of an allelic imbalance study, by summation over the possible counts of a site."""

from dataclasses import dataclass
from typing import NamedTuple, override

import numpy as np
from scipy.special import gammaln, ndtr

from birdbin.models.npbin.adaptive.constants import DEFAULTS, MIN_LOG_DEPTH_VARIANCE
from birdbin.numerics.arrays import Floats
from birdbin.planning.imbalance_calibration import load_calibration
from birdbin.planning.study import Overrides, Study, Values
from birdbin.simulation.designs import ImbalanceDesign
from birdbin.simulation.imbalance import compute_unbound_shape

_DEPTH_NODE_COUNT = 12
_COUNT_NODE_COUNT = 33
# Least-squares fits to 260 simulated designs, other than those that validation/power.py draws.
_DEPTH_ODDS_EXPONENT, _MAX_DEPTH_ODDS, _SEPARATION_LOSS, _RARITY_LOSS = 1.38, 10, 5.0, 12.0


class Outcomes(NamedTuple):
    """The possible counts of a site, in each of an array of designs.

    Attributes
    ----------
    odds, mass, non_null_mass
        Shape ``(..., outcome_count)``: the posterior odds of imbalance before calibration, and the
        probability of the outcome at any site and at an imbalanced site.
    features
        Shape ``(..., feature_count)``: the inputs of the calibration.
    """

    odds: Floats
    mass: Floats
    non_null_mass: Floats
    features: Floats

    def compute_power(self, fdr: float, offset: Floats) -> Floats:
        """Return the sensitivity at `fdr`, with `offset` added to the log odds of every outcome."""
        lfdr = 1 / (1 + self.odds * np.exp(offset)[..., None])
        return _sum_called_mass(fdr, *np.broadcast_arrays(lfdr, self.mass, self.non_null_mass))


@dataclass(frozen=True)
class ImbalanceStudy(Study):
    """Heterozygous sites, called by local false discovery rate as the default method calls them."""

    design: ImbalanceDesign

    depth_field = "depth"
    effect_field = "strength"
    max_effect_size = 0.499

    @override
    def compute_power(self, **overrides: Values) -> Floats:
        outcomes = self.tabulate_outcomes(**overrides)
        return outcomes.compute_power(self.fdr, load_calibration().compute_offset(outcomes.features))

    def tabulate_outcomes(self, **overrides: Values) -> Outcomes:
        """Return the outcomes of the design, with `overrides` as in `compute_power`."""
        fields = ("depth", "null_fraction", "null_shape", "strength")
        depth, null_fraction, bound, strength = np.broadcast_arrays(
            *(self.get_value(field, overrides)[..., None] for field in fields)
        )
        unbound = compute_unbound_shape(bound, strength)
        reads, null_weights, non_null_weights = self._tabulate_depths(depth, bound, unbound)
        null, non_null = _tabulate_counts(reads[..., None], bound[..., None], unbound[..., None])

        prior = np.clip(null_fraction, 0, 1 - 1 / self.design.sites)[..., None]
        # An unbound allele has fewer reads, so the method estimates more imbalance among shallow sites.
        depth_odds = np.minimum((non_null_weights / (null_weights + 1e-12))[..., None], _MAX_DEPTH_ODDS)
        # The estimated null absorbs imbalanced sites that are close to it, or few.
        squared_separation = (np.log(bound / unbound) ** 2 * bound / 2)[..., None]  # in the null's variance
        loss = _SEPARATION_LOSS / squared_separation + _RARITY_LOSS / np.sqrt((1 - prior) * self.design.sites)
        adjustment = depth_odds**_DEPTH_ODDS_EXPONENT * np.exp(-loss)
        odds = (1 - prior) * adjustment * non_null / (prior * null + 1e-200)
        non_null_mass = non_null * non_null_weights[..., None]
        mass = prior * null * null_weights[..., None] + (1 - prior) * non_null_mass
        odds, mass, non_null_mass = (x.reshape(*depth.shape[:-1], -1) for x in (odds, mass, non_null_mass))

        non_null_fraction = 1 - prior[..., 0]
        depth_separation = _compute_depth_separation(reads, null_weights, non_null_weights, non_null_fraction)
        scales = squared_separation[..., 0], depth / bound, depth, non_null_fraction, depth_separation
        log_depth_sd = np.log(np.maximum(self.design.relative_depths, 1e-6)).std()
        features = [*(np.log(scale) for scale in scales), np.log(self.design.sites), log_depth_sd]
        return Outcomes(odds, mass, non_null_mass, np.concatenate(np.broadcast_arrays(*features), axis=-1))

    @override
    def compute_false_calls(self, power: float) -> float:
        true_calls = power * self.non_null_fraction * self.design.sites
        return min(true_calls * self.fdr / (1 - self.fdr), self.design.null_fraction * self.design.sites)

    @property
    @override
    def non_null_fraction(self) -> float:
        return 1 - self.design.null_fraction

    @property
    @override
    def depth(self) -> float:
        return 2 * self.design.depth

    @override
    def scale_to_depth(self, depth: Values) -> Overrides:
        return {"depth": depth / 2}

    @override
    def count_reads(self, **overrides: Values) -> Values:
        return self.design.sites * 2 * self.get_value("depth", overrides)

    @override
    def to_options(self) -> dict[str, float | None]:
        names = ("null_fraction", "null_shape", "strength")
        return {"depth": self.depth, **{name: getattr(self.design, name) for name in names}}

    def _tabulate_depths(
        self, depth: Floats, bound: Floats, unbound: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return nodes for a site's total reads, and their weights at balanced and at imbalanced sites.

        The arguments have shape ``(..., 1)``, and the results ``(..., _DEPTH_NODE_COUNT)``.
        """
        relative = np.array(self.design.relative_depths)
        min_edge, margin = self.design.min_reads - 0.5, np.exp(3 * np.sqrt(1 / (2 * bound) + 1 / (2 * depth)))
        low = np.maximum(depth * (1 + unbound / bound) * relative.min() / margin, min_edge)
        high = np.maximum(2 * depth * relative.max() * margin, 2 * low)
        edges = np.floor(low * (high / low) ** np.linspace(0, 1, _DEPTH_NODE_COUNT + 1)) + 0.5
        reads = np.rint(np.sqrt(edges[..., 1:] * edges[..., :-1]))
        edges[..., 0], edges[..., -1] = min_edge, np.inf

        def compute_weights(shape: Floats) -> Floats:
            """Integrate the negative binomial totals, whose cube root is nearly normal (Wilson-Hilferty)."""
            mean = (depth * shape / bound)[..., None] * relative
            variance = (1 / shape[..., None] + 1 / mean) / 9
            survival = ndtr((1 - variance - np.cbrt(edges[..., None] / mean)) / np.sqrt(variance))
            survival[..., 0, :] += 1e-300
            weights: Floats = (-np.diff(survival, axis=-2) / survival[..., :1, :]).mean(axis=-1)
            return weights

        return reads, compute_weights(2 * bound), compute_weights(bound + unbound)


def _compute_depth_separation(
    reads: Floats, null_weights: Floats, non_null_weights: Floats, non_null_fraction: Floats
) -> Floats:
    """Return the squared decrease of mean log depth at imbalanced sites, over the variance of log depth."""
    log_reads, weights = np.log(reads), null_weights + non_null_fraction * (non_null_weights - null_weights)
    centered = log_reads - (weights * log_reads).sum(-1, keepdims=True)
    shift = ((null_weights - non_null_weights) * centered).sum(-1, keepdims=True)
    variance = (weights * centered**2).sum(-1, keepdims=True) + MIN_LOG_DEPTH_VARIANCE
    separation: Floats = shift.clip(1e-3, DEFAULTS.max_depth_shift) ** 2 / variance
    return separation


def _tabulate_counts(reads: Floats, bound: Floats, unbound: Floats) -> tuple[Floats, Floats]:
    """Return the beta-binomial mass of allele counts at balanced and at imbalanced sites.

    The last axis holds every count if there are few `reads`, and otherwise equally spaced counts.
    """
    strength = bound / (bound + unbound) - 0.5
    half_width = reads * np.minimum(strength + 2.5 * np.sqrt(1 / reads + 1 / (2 * bound + 1)), 0.5)
    is_exact = reads < _COUNT_NODE_COUNT
    node = np.arange(_COUNT_NODE_COUNT)
    spaced_counts = reads / 2 + half_width * np.linspace(-1, 1, _COUNT_NODE_COUNT)
    alt = np.where(is_exact, np.minimum(node, reads), spaced_counts)
    # The nodes are symmetric, so the other allele's terms are the same ones in reverse.
    mirror = np.where(is_exact, np.maximum(reads - node, 0), node[::-1]).astype(int)
    log_factorial = np.where(is_exact & (node > reads), np.inf, gammaln(alt + 1))
    bound_terms, unbound_terms = gammaln(alt + bound) - log_factorial, gammaln(alt + unbound) - log_factorial
    # An end node represents the counts within half a step of it, in one direction only.
    step = np.where(is_exact, 1, 2 * half_width / (_COUNT_NODE_COUNT - 1))
    width = np.where((node == 0) | (node == _COUNT_NODE_COUNT - 1), (step + 1) / 2, step)

    def compute_mass(other_terms: Floats) -> Floats:
        log_mass = bound_terms + np.take_along_axis(other_terms, mirror, axis=-1)
        one_sided = width * np.exp(log_mass - log_mass.max(axis=-1, keepdims=True))
        mass: Floats = one_sided + np.take_along_axis(one_sided, mirror, axis=-1) * np.isfinite(log_factorial)
        mass /= mass.sum(axis=-1, keepdims=True)
        return mass

    return compute_mass(bound_terms), compute_mass(unbound_terms)


def _sum_called_mass(fdr: float, lfdr: Floats, mass: Floats, non_null_mass: Floats) -> Floats:
    """Sum `non_null_mass` over outcomes in order of `lfdr`, while its mean under `mass` is within `fdr`."""
    order = np.argsort(lfdr, axis=-1)
    lfdr, mass, non_null_mass = (np.take_along_axis(x, order, axis=-1) for x in (lfdr, mass, non_null_mass))
    excess = mass * (lfdr - fdr)
    slack = excess - excess.cumsum(axis=-1)
    called = np.where(excess > 0, np.clip(slack, 0, np.abs(excess)) / (np.abs(excess) + 1e-300), lfdr <= fdr)
    called *= 2 * lfdr - 1 <= fdr  # the floor of the method's q-values
    return np.asarray((called * non_null_mass).sum(axis=-1).clip(max=1))
