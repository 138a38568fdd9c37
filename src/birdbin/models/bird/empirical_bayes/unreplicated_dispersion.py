"""Dispersion estimation without replicates, from the null majority of a contrast.

Each variant is modelled as null or as having an effect well separated from the noise. The dispersion that
maximizes this mixture likelihood tolerates many true effects, unlike a central quantile range. A "level" is
the log of the variance inflation factor at the median depths.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from birdbin.models.bird.empirical_bayes.contrasts import Contrast
from birdbin.models.bird.empirical_bayes.dispersion import (
    GRID_SPACING,
    LOG_SCALE_GRID,
    CountModel,
    DispersionParameters,
)
from birdbin.models.bird.empirical_bayes.frequencies import (
    LogOdds,
    estimate_log_odds,
    estimate_shrunken_log_odds,
)
from birdbin.models.bird.empirical_bayes.null_scale import MEDIAN_CHI_SQUARE
from birdbin.models.bird.empirical_bayes.prior import compute_penalised_log_likelihood
from birdbin.models.bird.empirical_bayes.training_subset import MAX_SCAN_SIZE, take_systematic_sample
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.models.bird.likelihood import JEFFREYS_PSEUDOCOUNT
from birdbin.numerics.arrays import Floats
from birdbin.numerics.compiled import compile_kernel
from birdbin.numerics.special import log_gamma_small

_EFFECT_GRID = 0.01 * 1.25 ** np.arange(30)
_COARSE_STEP, _FINE_STEP = 0.6, 0.15  # of the grid search over levels


class _LibraryPrior(NamedTuple):
    """The prior on the dispersion of a library type."""

    mean_level: float  # of an exponential distribution
    slopes: list[tuple[float, float]]  # candidates for the trend; the first is the default
    null_fraction: float = 0.03  # pseudo-counts that keep overdispersion from being fitted as small effects


_DNA_PRIOR = _LibraryPrior(0.4, [(0, 0), (1, 0)])  # plasmid pools are rarely far from binomial
_OVERDISPERSED_DNA_PRIOR = _LibraryPrior(3.0, _DNA_PRIOR.slopes, 0.12)  # where it exceeds the RNA's variance
# The number of RNA molecules is proportional to DNA depth, to RNA depth, or to neither.
_RNA_PRIOR = _LibraryPrior(3.0, [(1, -1), (0, 0), (1, 0)])
_SHARED_PRIOR = _RNA_PRIOR._replace(slopes=_DNA_PRIOR.slopes)  # where DNA and RNA may be equally dispersed


def estimate_unreplicated_dispersion(
    contrast: Contrast, fit_denominator: bool, fit_numerator: bool, centre: float
) -> Contrast:
    """Return `contrast` with one dispersion estimate for the libraries that lack replicates.

    Parameters
    ----------
    contrast
        The training variants.
    fit_denominator, fit_numerator
        Which dispersions are unknown. With `fit_denominator` alone, the denominator is taken to be DNA. With
        `fit_numerator` alone, an unreplicated denominator takes or shares the dispersion if the data say so.
    centre
        The log effect of a null variant.
    """
    sample = contrast.take(take_systematic_sample(np.arange(len(contrast.denominator.reads)), MAX_SCAN_SIZE))
    fits = []
    for candidates in _list_candidate_groups(sample, fit_denominator, fit_numerator, centre):
        best, dispersion = _select_dispersion(candidates)
        # A candidate without a prediction gives both libraries its dispersion.
        denominator, numerator = (
            model.with_dispersion(dispersion) if best.target is sampled or not best.prediction else model
            for model, sampled in (
                (contrast.denominator, sample.denominator),
                (contrast.numerator, sample.numerator),
            )
        )
        fits.append(Contrast(denominator, numerator))
    return max(fits, key=lambda fit: float(np.median(fit.expected_variance)))


def _list_candidate_groups(
    sample: Contrast, fit_denominator: bool, fit_numerator: bool, centre: float
) -> list[list[_Candidate]]:
    """Return groups of candidates. The likelihood chooses within a group, and the larger variance between."""
    first, second = sample.denominator, sample.numerator
    is_ambiguous = fit_numerator and not fit_denominator and not first.dispersion.replicated
    if not fit_numerator or (is_ambiguous and _has_larger_variance(first, second)):
        prior = _OVERDISPERSED_DNA_PRIOR if fit_numerator else _DNA_PRIOR
        groups = [_build_candidates(first, second, estimate_log_odds(second), -centre, prior)]
    elif fit_denominator:
        groups = [_build_candidates(second, first, None, centre, _RNA_PRIOR)]
    else:
        # Both predictions can underestimate dispersion: the raw one rarely but severely, the other slightly.
        raw, shrunken = estimate_log_odds(first), estimate_shrunken_log_odds(first)
        is_shrunken = np.median(shrunken.variance / raw.variance) <= Tuning.MAX_SHRINKAGE_RATIO
        predictions = [raw, shrunken] if is_shrunken else [raw]
        groups = [_build_candidates(second, first, item, centre, _RNA_PRIOR) for item in predictions]
        if is_ambiguous:
            groups[-1] += _build_candidates(second, first, None, centre, _SHARED_PRIOR)
    return groups


def is_dna_dispersion_identified(contrast: Contrast) -> bool:
    """Return whether the excess scatter of a DNA versus RNA `contrast` is small, or is shown to be the DNA's.

    An error in the DNA enters its log odds and the effect with opposite signs, so minus their covariance
    estimates its variance. A barcode effect is independent of the DNA.
    """
    effect, variance, _ = contrast.estimates
    effect, dna = effect - np.median(effect), estimate_log_odds(contrast.denominator)
    inflation = np.median(effect**2 / variance) / MEDIAN_CHI_SQUARE
    if (
        inflation < Tuning.MAX_UNIDENTIFIED_INFLATION
        or (inflation - 1) * np.median(variance) < Tuning.NEGLIGIBLE_SD**2
    ):
        return True
    weights = (effect**2 < 9 * inflation * variance) / variance
    covariances = -effect * (dna.mean - np.average(dna.mean, weights=weights)) - dna.variance
    return bool(weights @ covariances > (weights @ effect**2 - weights @ variance) / 2)


def _build_candidates(
    target: CountModel, other: CountModel, prediction: LogOdds | None, centre: float, prior: _LibraryPrior
) -> list[_Candidate]:
    return [_Candidate(target, other, prediction, centre, prior, slopes) for slopes in prior.slopes]


def _has_larger_variance(first: CountModel, second: CountModel) -> bool:
    """Apply Pitman's test to whether frequencies vary more across `first`, excluding large effects.

    The attribution matters for a rare allele, whose sampling distribution is skewed.
    """
    ref, alt = np.stack([first.effective_counts, second.effective_counts], 1)
    angles, precision = np.arctan2(np.sqrt(alt), np.sqrt(ref)), 1 / (1 / (ref + alt)).sum(0)
    differences, sums = angles[0] - angles[1], angles.sum(0)
    squares = precision * differences**2
    weights = precision * (squares <= Tuning.LARGE_EFFECT_RATIO * np.median(squares))
    differences, sums = (values - np.average(values, weights=weights) for values in (differences, sums))
    products = weights * differences * sums
    return bool(np.sum(products) > Tuning.MIN_PITMAN_Z * np.linalg.norm(products) + 1e-9)


def _select_dispersion(candidates: list[_Candidate]) -> tuple[_Candidate, DispersionParameters]:
    """Search a coarse grid of levels for each candidate, then a fine grid for the best.

    The posterior uncertainty of the level is added to the prior on the variance scale.
    """
    coarse = np.arange(0, candidates[0].max_level, _COARSE_STEP)
    log_posteriors = np.array([candidate.compute_log_posterior(coarse) for candidate in candidates])
    bonus = Tuning.DEFAULT_TREND_BONUS * (np.arange(len(candidates)) == 0)
    best_index = np.argmax(log_posteriors.max(1) / candidates[0].effective_sample_size + bonus)
    best = candidates[best_index]
    levels, weights = _interpolate_posterior(coarse, log_posteriors[best_index])
    if _compute_variance(levels, weights) < (2 * _FINE_STEP) ** 2:
        fine = max(float(weights @ levels) - 2 * _FINE_STEP, 0) + _FINE_STEP * np.arange(5)
        levels, weights = _interpolate_posterior(fine, best.compute_log_posterior(fine))

    level = float(np.log(weights @ np.exp(levels)))
    level_variance = min(_compute_variance(levels, weights), 0.2)
    variance = (Tuning.LOG_OVERDISPERSION_SD * np.expm1(-levels)) ** 2 + level_variance + 1e-3
    distances = LOG_SCALE_GRID[:, None] - (levels - level)
    # The tails are slightly heavier than the normal's.
    densities = GRID_SPACING[:, None] * (1 + distances**2 / variance / 8) ** -8.0
    prior_weights = densities / densities.sum(0) @ weights
    return best, replace(best.build_dispersion(level), dispersion_prior_weights=prior_weights.tolist())


@dataclass(frozen=True)
class _Candidate:
    """One choice of trend slopes for the dispersion of `target`."""

    target: CountModel
    other: CountModel
    prediction: LogOdds | None  # from `other`; None if `other` gets the same dispersion
    centre: float  # the log odds in `target` minus those in `other`, under the null
    prior: _LibraryPrior
    slopes: tuple[float, float]

    @property
    def effective_sample_size(self) -> float:
        """The variant count, capped because the error of `other` is approximate, especially at low counts."""
        cap = np.clip(20 * np.median(self.other.minor_count), 200, 1500)
        return float(min(cap, len(self.target.reads)))

    @property
    def max_level(self) -> float:
        """A level above the one at which overdispersion alone would explain all differences."""
        ref, alt = self.target.effective_counts
        frequency = expit((estimate_log_odds(self.other).mean + self.centre).clip(-30, 30))
        squares = (alt - (ref + alt) * frequency) ** 2 / ((ref + alt) * frequency * (1 - frequency))
        return 2.5 + float(np.log1p(squares.mean()))

    def build_dispersion(self, level: float) -> DispersionParameters:
        median_log_depths = np.median(self.target.covariates[:, 1:], axis=0)
        intercept = np.log(np.expm1(level) + 1e-4) - median_log_depths @ self.slopes
        return DispersionParameters([float(intercept), *map(float, self.slopes)])

    def compute_log_posterior(self, levels: Floats) -> Floats:
        log_likelihood = np.array([self._compute_log_likelihood(self.build_dispersion(x)) for x in levels])
        weight = self.effective_sample_size / len(self.target.reads)
        log_posterior: Floats = weight * log_likelihood - levels / self.prior.mean_level
        return log_posterior

    def _compute_log_likelihood(self, dispersion: DispersionParameters) -> float:
        """Return the log-likelihood of the target's counts under the best mixture of null and effects.

        Each component is a beta-binomial whose variance includes `dispersion` and the error of its mean.
        """
        ref, alt = self.target.effective_counts
        total = ref + alt
        log_odds, variance = self.prediction or estimate_log_odds(replace(self.other, dispersion=dispersion))
        log_odds = log_odds + self.centre
        overdispersion = total / np.add(*replace(self.target, dispersion=dispersion).effective_counts) - 1
        error = np.sqrt(np.median(variance + (1 + overdispersion) * (2 + 2 * np.cosh(log_odds)) / total))
        observed = np.log(alt + JEFFREYS_PSEUDOCOUNT) - np.log(ref + JEFFREYS_PSEUDOCOUNT) - log_odds
        effects, sds = _build_components(observed, error)

        odds = np.exp(np.clip(log_odds + effects, -40, 40))
        concentration = 1 / (overdispersion / total + (variance + sds**2) * odds / (1 + odds) ** 2)
        alpha, beta = concentration * odds / (1 + odds), concentration / (1 + odds)
        log_probabilities = _compute_log_probabilities(alt, ref, alpha, beta)
        # Large errors imply large non-null effects, and a library full of those is implausible.
        log_probabilities -= np.minimum((effects**2 + sds**2) / 8, 0.5)
        return compute_penalised_log_likelihood(log_probabilities.T, self.prior.null_fraction)


def _build_components(observed: Floats, error: float) -> tuple[Floats, Floats]:
    """Return the means and standard deviations of the effect components, with shape ``(component_count, 1)``.

    They are the null, effects of both signs on a grid and at the `observed` medians, and one wide component.
    """
    min_size = Tuning.MIN_UNREPLICATED_EFFECT_Z * error
    max_size = np.quantile(np.abs(observed), 0.99) * 1.25
    sizes = np.append(min_size, _EFFECT_GRID[(min_size < _EFFECT_GRID) & (max_size > _EFFECT_GRID)])
    sds = np.sqrt(np.maximum((sizes / 8) ** 2 - error**2, 0))  # fills the grid gaps that `error` does not
    groups = observed, observed[observed < -3 * error], observed[observed > 3 * error]
    medians = [median for group in groups if len(group) and abs(median := np.median(group)) > min_size]
    effects = np.concatenate([[0], -sizes, sizes, medians, [0]])
    return effects[:, None], np.concatenate([[0], sds, sds, np.zeros(len(medians)), [3]])[:, None]


@compile_kernel
def _compute_log_probabilities(alt: Floats, ref: Floats, alpha: Floats, beta: Floats) -> Floats:
    """Return beta-binomial log-probabilities without the binomial coefficient, by component and variant."""
    out = np.empty_like(alpha)
    for component in range(len(alpha)):
        for variant in range(len(alt)):
            a, b, k, m = alpha[component, variant], beta[component, variant], alt[variant], ref[variant]
            rising = log_gamma_small(k + a) - log_gamma_small(a) + log_gamma_small(m + b) - log_gamma_small(b)
            out[component, variant] = rising + log_gamma_small(a + b) - log_gamma_small(k + m + a + b)
    return out


def _interpolate_posterior(levels: Floats, log_density: Floats) -> tuple[Floats, Floats]:
    """Return a 30-fold finer grid and its probabilities, by piecewise quadratic interpolation."""
    position = np.linspace(0, len(levels) - 1, 30 * len(levels))
    node = np.clip(np.rint(position).astype(int), 1, len(levels) - 2)
    left, middle, right, x = log_density[node - 1], log_density[node], log_density[node + 1], position - node
    interpolated = middle + x * (right - left) / 2 + x**2 * (left - 2 * middle + right) / 2
    return levels[0] + position * (levels[1] - levels[0]), softmax(interpolated)


def _compute_variance(levels: Floats, weights: Floats) -> float:
    return float(weights @ (levels - weights @ levels) ** 2)
