"""The empirical Bayes prior on effects: BIRD's scale mixture of normals, with components that allow skew."""

from dataclasses import dataclass, field

import numpy as np

from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.models.bird.log_density_grid import LogDensityGrid
from birdbin.numerics.arrays import Floats, Ints
from birdbin.numerics.mixture import fit_mixture_from_logs

_CENTRED_SDS = 0.025 * 2.0 ** np.arange(8)  # the first component represents the null
_SHIFTS = 0.1 * 1.6 ** np.arange(7)  # the absolute means of the other components
_MEANS = np.concatenate([np.zeros_like(_CENTRED_SDS), -_SHIFTS, _SHIFTS])
_SDS = np.concatenate([_CENTRED_SDS, _SHIFTS / 2, _SHIFTS / 2])

_RMS_EFFECTS = np.hypot(_MEANS, _SDS)
_HYPERPRIOR = np.where(_MEANS == 0, 1, 0.25) * _RMS_EFFECTS**0.5 * np.exp(-1.5 * _RMS_EFFECTS)


@dataclass(frozen=True)
class EffectPrior:
    """A mixture of normal distributions on the natural log of θ."""

    weights: list[float]
    means: list[float]
    sds: list[float]

    def compute_log_density(self, effect: Floats, variance: Floats | float = 0.0) -> Floats:
        """Return the marginal log density of estimates `effect` whose normal errors have `variance`."""
        terms = np.log(self.weights) + _compute_component_log_densities(
            effect, variance, np.array(self.means), np.array(self.sds)
        )
        maximum = terms.max(-1)
        log_density: Floats = maximum + np.log(np.exp(terms - maximum[..., None]).sum(-1))
        return log_density

    def tabulate(self) -> LogDensityGrid:
        """Tabulate the log density on a grid that resolves the narrowest component."""
        return LogDensityGrid.from_function(self.compute_log_density, 0, min(self.sds))


@dataclass(frozen=True)
class StratifiedPrior:
    """The prior of each stratum of activity. `edges` are the log activities between consecutive strata."""

    priors: list[EffectPrior]
    edges: list[float] = field(default_factory=list)

    def tabulate(self, strata: Ints | None) -> LogDensityGrid:
        """Tabulate the prior of each variant in `strata`, or the only prior if that is None."""
        grids = [prior.tabulate() for prior in self.priors]
        if strata is None:
            return grids[0]
        return LogDensityGrid(*map(np.concatenate, zip(*grids, strict=True))).take(strata)


def estimate_prior(estimates: Estimates, log_activity: Floats | None = None) -> StratifiedPrior:
    """Fit the mixture weights by marginal likelihood, by stratum of `log_activity` if that fits better.

    The pooled weights get pseudo-counts from a broad hyperprior, and each stratum's from the pooled weights.
    """
    terms = _compute_component_log_densities(estimates.effect, estimates.variance, _MEANS, _SDS)
    pooled = fit_mixture_from_logs(terms, Tuning.HYPERPRIOR_PSEUDO_COUNT * _HYPERPRIOR / _HYPERPRIOR.sum())
    mixtures, edges = [pooled], np.zeros(0)
    if log_activity is not None and _can_stratify(estimates, log_activity):
        candidates = np.unique(np.quantile(log_activity, Tuning.ACTIVITY_QUANTILES))
        strata = np.searchsorted(candidates, log_activity)
        fits = [
            fit_mixture_from_logs(terms[strata == stratum], Tuning.STRATUM_PSEUDO_COUNT * pooled.weights)
            for stratum in range(len(candidates) + 1)
        ]
        if sum(fit.log_likelihood for fit in fits) - pooled.log_likelihood > Tuning.MIN_STRATUM_GAIN:
            mixtures, edges = fits, candidates
    priors = [EffectPrior(mixture.weights.tolist(), _MEANS.tolist(), _SDS.tolist()) for mixture in mixtures]
    return StratifiedPrior(priors, edges.tolist())


def _can_stratify(estimates: Estimates, log_activity: Floats) -> bool:
    """Return whether the variants are many, and their activities vary by more than the errors of effects.

    Otherwise the observed activity is mostly the error of the commoner allele, which the effect shares.
    """
    is_large = len(log_activity) >= Tuning.MIN_STRATUM_SIZE * len(Tuning.ACTIVITY_QUANTILES)
    return is_large and bool(
        np.ptp(np.quantile(log_activity, [0.16, 0.84])) ** 2 > 4 * np.median(estimates.variance)
    )


def compute_null_pseudo_count(variant_count: int, null_fraction: float) -> float:
    """Return the pseudo-count with which a penalised mixture favours its null component."""
    return Tuning.NULL_PSEUDO_COUNT + null_fraction * variant_count


def compute_penalised_log_likelihood(log_densities: Floats, null_fraction: float) -> float:
    """Return the maximum over mixture weights of the log-likelihood with a penalty that favours the null.

    Parameters
    ----------
    log_densities
        With shape ``(variant_count, component_count)``. The first component is the null.
    null_fraction
        The null gets this fraction of ``variant_count`` as pseudo-counts, in addition to a constant.
    """
    variant_count, component_count = log_densities.shape
    null_count = compute_null_pseudo_count(variant_count, null_fraction)
    mixture = fit_mixture_from_logs(
        log_densities, np.where(np.arange(component_count) == 0, null_count, 1e-3)
    )
    return float(mixture.log_likelihood + null_count * np.log(mixture.weights[0]))


def _compute_component_log_densities(
    effect: Floats, variance: Floats | float, means: Floats, sds: Floats
) -> Floats:
    total = np.asarray(variance)[..., None] + sds**2
    log_densities: Floats = -((effect[..., None] - means) ** 2 / total + np.log(2 * np.pi * total)) / 2
    return log_densities
