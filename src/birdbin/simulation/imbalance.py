"""The simulator of allelic imbalance of Zhang and Keleş (2018), and the estimation of its parameters."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import minimize

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.sites import SiteCounts
from birdbin.errors import InvalidInputError
from birdbin.numerics.arrays import Bools, Floats, Ints
from birdbin.simulation.designs import ImbalanceDesign
lazy from birdbin.numerics.beta_binomial import log_beta_binomial
lazy from birdbin.numerics.unique_rows import find_unique_pairs

MISSPECIFIED_FACTOR_RANGE = (0.8, 1.2)
_MAX_REDRAWS = 2_000
_MIN_FITTED_SITES = 20


@dataclass(frozen=True)
class ImbalanceTruth:
    """The ground truth of a simulation, which the oracle methods take as their third argument.

    Attributes
    ----------
    state
        For each site: 0 if balanced, +1 if only the counted allele is bound, -1 if only the other is.
    fraction
        The true fraction of the counted allele at each site.
    null_fraction, strength
        As in the design.
    """

    state: Ints
    fraction: Floats
    null_fraction: float
    strength: float

    @property
    def imbalanced(self) -> Bools:
        """Whether each site is imbalanced."""
        return np.not_equal(self.state, 0)


def compute_unbound_shape[Value: (float, Floats)](bound_shape: Value, strength: Value) -> Value:
    """Return the Gamma shape of an unbound allele, α₁ = α₀ (1 - 2d) / (1 + 2d)."""
    return bound_shape * (1 - 2 * strength) / (1 + 2 * strength)


def simulate_sites(design: ImbalanceDesign, rng: np.random.Generator) -> tuple[SiteCounts, ImbalanceTruth]:
    """Draw one replicate of Gamma-Poisson counts of both alleles, and return it with its ground truth."""
    one_direction = (1 - design.null_fraction) / 2
    probabilities = [one_direction, design.null_fraction, one_direction]
    state = rng.choice(np.array([-1, 0, 1]), design.sites, p=probabilities)
    unbound_shape = compute_unbound_shape(design.null_shape, design.strength)
    shapes = np.where(np.stack([state <= 0, state >= 0]), design.null_shape, unbound_shape)
    scales = _draw_gamma_scales(design, rng)
    rates, reads = np.empty(shapes.shape), np.empty(shapes.shape, np.int64)

    pending = np.arange(design.sites)
    for _ in range(_MAX_REDRAWS):
        drawn_rates = rng.gamma(shapes[:, pending], scales[:, pending])
        if design.misspecified:
            drawn_rates *= rng.uniform(*MISSPECIFIED_FACTOR_RANGE, drawn_rates.shape)
        rates[:, pending], reads[:, pending] = drawn_rates, rng.poisson(drawn_rates)
        pending = pending[reads[:, pending].sum(0) < design.min_reads]
        if not len(pending):
            counts = SiteCounts(AlleleCountMatrix(reads[0][:, None], reads[1][:, None], ("simulated",)))
            fraction = rates[1] / rates.sum(0)
            return counts, ImbalanceTruth(state, fraction, design.null_fraction, design.strength)
    raise InvalidInputError(
        f"At {design.depth:g} reads per allele, {len(pending):,} sites have fewer than {design.min_reads} "
        f"reads after {_MAX_REDRAWS:,} draws. Raise the depth."
    )


def _draw_gamma_scales(design: ImbalanceDesign, rng: np.random.Generator) -> Floats:
    """Return the Gamma scale of each allele, with shape ``(2, site_count)``."""
    copies = np.ones((2, design.sites))
    gained = np.arange(design.sites - round(design.gained_fraction * design.sites), design.sites)
    copies[rng.integers(2, size=len(gained)), gained] = 2
    copies *= rng.choice(design.relative_depths, design.sites)
    return copies * (design.depth / design.null_shape)


def fit_design(counts: SiteCounts, min_reads: int = 5) -> ImbalanceDesign:
    """Return the maximum-likelihood design of the sites with `min_reads` or more reads over all replicates.

    The likelihood is a mixture of beta-binomials with the shapes (α₀, α₀), (α₀, α₁) and (α₁, α₀).
    """
    reads = counts.reads.pool()
    is_covered = reads.total[:, 0] >= min_reads
    if (site_count := int(is_covered.sum())) < _MIN_FITTED_SITES:
        raise InvalidInputError(
            f"A pilot needs {_MIN_FITTED_SITES} or more sites with at least {min_reads} reads; "
            f"this has {site_count}."
        )
    pairs = find_unique_pairs(reads.alt[is_covered], reads.total[is_covered])

    def compute_loss(parameters: Floats) -> float:
        null_fraction, bound, strength = parameters[0], np.exp(parameters[1]), parameters[2]
        unbound = compute_unbound_shape(bound, strength)
        components = ((bound, bound), (bound, unbound), (unbound, bound))
        log_weights = np.log([null_fraction, (1 - null_fraction) / 2, (1 - null_fraction) / 2])
        terms = [log_beta_binomial(pairs.alt, pairs.total, *shapes) for shapes in components]
        return -float(pairs.site_counts @ np.logaddexp.reduce(log_weights[:, None] + terms) / site_count)

    bounds = [(0.5, 0.999), (0, np.log(1e4)), (0.05, 0.49)]
    fits = [minimize(compute_loss, np.array([0.9, 3, strength]), bounds=bounds) for strength in (0.15, 0.35)]
    null_fraction, log_shape, strength = map(float, min(fits, key=lambda fit: fit.fun).x)
    mean_bound_alleles = null_fraction * 2 + (1 - null_fraction) * 2 / (1 + 2 * strength)
    return ImbalanceDesign(
        sites=site_count,
        null_fraction=null_fraction,
        null_shape=float(np.exp(log_shape)),
        strength=strength,
        # Real depths have a long tail that the simulator lacks, so the median replaces the mean.
        depth=float(np.median(reads.total[is_covered])) / mean_bound_alleles,
        min_reads=min_reads,
    )
