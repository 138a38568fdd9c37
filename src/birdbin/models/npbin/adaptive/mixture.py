"""The mixture of null, imbalanced and homozygous sites, and its posterior mode.

Every component has prior odds against the null. The alternative's log odds follow a Gaussian process, and
taper to 0 towards the null's center: the sites nearest to their background are null.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from birdbin.models.npbin.adaptive.constants import MIN_LOG_DEPTH_VARIANCE, Hyperparameters
from birdbin.numerics import special
from birdbin.numerics.arrays import Floats
from birdbin.numerics.compiled import compile_kernel

_MAX_ITERATIONS, _MAX_HALVINGS, _TOLERANCE = 40, 8, 0.1  # the tolerance is in log posterior density
_DIFFERENCE_STEP, _MAX_STEP = 1e-3, 1.5
_MIN_TERM = 1e-250
_GRID_SCALE = 0.25  # log odds; components are evenly spaced below it, and geometrically above


class Scalars(NamedTuple):
    """The parameters other than the alternative's weights. Each has a prior in `Hyperparameters`."""

    center: float
    log_null_sd: float
    log_excess_inflation: float
    log_skew_sd: float
    logit_error_rate: float
    depth_shift: float
    log_homozygous_ref_odds: float
    log_homozygous_alt_odds: float


_SCALAR_COUNT = len(Scalars._fields)
_FIRST_LOG_ODDS = Scalars._fields.index("log_homozygous_ref_odds")  # later parameters are all log odds


@dataclass(frozen=True)
class Structure:
    """What a fit holds fixed.

    Attributes
    ----------
    origin
        The log odds about which the alternative's components are placed.
    min_null_sd, min_inflation
        Lower bounds of the null's SD and of the technical inflation.
    background_variance, mean_squared_skew
        Means over the sites: of the sampling variance of the background's log odds, and of tanh²(skew/2).
    deep_total
        The reads of the deepest sites, whose technical variance cannot be told from biological variance.
    has_inflation
        If false, the inflation is 1.
    """

    constants: Hyperparameters
    origin: float = 0.0
    min_null_sd: float = 0.0
    min_inflation: float = 1.0
    background_variance: float = 0.0
    mean_squared_skew: float = 0.0
    deep_total: float = np.inf
    has_inflation: bool = True

    @cached_property
    def components(self) -> tuple[Floats, Floats]:
        """The mean log odds and the overdispersion of each component of the alternative."""
        side_count, (minor, major) = self.constants.component_count // 2, self.constants.monoallelic_shapes
        step = np.arcsinh(self.constants.max_deviation / _GRID_SCALE) / (side_count - 1)
        angles = step * np.arange(1, side_count)
        # An SD of 0.6 spacings makes the sum of neighbouring components smooth.
        deviations, sds = _GRID_SCALE * np.sinh(angles), 0.6 * step * _GRID_SCALE * np.cosh(angles)
        concentrations = np.r_[(2 * np.cosh(deviations / 2) / sds) ** 2, minor + major]
        deviations = np.r_[deviations, np.log(major / minor)]
        return self.origin + np.r_[-deviations, deviations], np.tile(1 / (1 + concentrations), 2)

    @cached_property
    def prior(self) -> tuple[Floats, Floats]:
        """The mean and the precision matrix of the parameter vector."""
        constants, side_count = self.constants, self.constants.component_count // 2
        scalars = [getattr(constants, name) for name in Scalars._fields[:-2]]
        means, sds = np.array(
            [(each.mean, each.sd) for each in scalars + [constants.log_homozygous_odds] * 2]
        ).T
        fractions = expit(self.components[0][side_count:] - self.origin)
        widths = np.diff(np.r_[0.5, (fractions[1:] + fractions[:-1]) / 2, 1])
        index = np.arange(side_count) / side_count
        shape = constants.shape_sd**2 * np.exp(-np.abs(index[:, None] - index) / constants.shape_length)
        sides = np.where(np.eye(2), 1, constants.side_correlation)
        precision = np.linalg.inv(constants.level_sd**2 + np.kron(sides, shape))
        log_odds = np.tile(np.log(constants.imbalanced_odds * widths), 2)
        return np.r_[means, log_odds], block_diag(np.diag(sds**-2), precision)


@dataclass(frozen=True)
class Mixture:
    """One value of the parameters: the `Scalars`, then the log odds of the alternative's components."""

    structure: Structure
    parameters: Floats

    @cached_property
    def scalars(self) -> Scalars:
        """The parameters that have names."""
        return Scalars(*self.parameters[:_SCALAR_COUNT].tolist())

    @cached_property
    def null_sd(self) -> float:
        """The biological SD of the null, in log odds."""
        return math.hypot(self.structure.min_null_sd, math.exp(self.scalars.log_null_sd))

    @cached_property
    def inflation(self) -> float:
        """The technical variance of a deep site over the binomial variance."""
        structure = self.structure
        excess = math.exp(self.scalars.log_excess_inflation)
        return structure.min_inflation + excess if structure.has_inflation else 1.0

    @property
    def error_rate(self) -> float:
        """The mean fraction of the other allele at a homozygous site."""
        return self.structure.constants.max_error_rate * float(expit(self.scalars.logit_error_rate))

    @property
    def homozygous_odds(self) -> Floats:
        """The odds against the null of homozygous sites without, and with, the counted allele."""
        return np.exp(self.scalars[-2:])

    @cached_property
    def imbalanced_odds(self) -> Floats:
        """The odds against the null of each component of the alternative, at a typical depth."""
        structure, scalars = self.structure, self.scalars
        variance = (
            self.null_sd**2 + structure.background_variance + 4 * (self.inflation - 1) / structure.deep_total
        )
        variance += math.exp(2 * scalars.log_skew_sd) * structure.mean_squared_skew
        deviations = structure.components[0] - scalars.center
        return _compute_tapered_odds(
            self.parameters[_SCALAR_COUNT:], deviations, variance, *structure.constants.taper
        )

    def compute_null_correlation[Skew: (float, Floats)](self, squared_skew: Skew) -> Skew:
        """Return the null's biological overdispersion at a `squared_skew`, which is itself inexact."""
        variance = self.null_sd**2 + (math.exp(2 * self.scalars.log_skew_sd) - self.null_sd**2) * squared_skew
        correlation: Skew = variance / (variance + 4)
        return correlation

    def with_pi0(self, pi0: float) -> Mixture:
        """Return the mixture with the alternative scaled so that `pi0` of the heterozygotes are null."""
        parameters = self.parameters.copy()
        parameters[_SCALAR_COUNT:] += np.log((1 / pi0 - 1) / (self.imbalanced_odds.sum() + 1e-6))
        return Mixture(self.structure, parameters)

    def with_scalars(self, **values: float) -> Mixture:
        """Return the mixture with other `values` of some of its `Scalars`."""
        scalars = self.scalars._replace(**values)
        return Mixture(self.structure, np.r_[scalars, self.parameters[_SCALAR_COUNT:]])


def compute_squared_skew(skew: Floats) -> Floats:
    """Return tanh²(`skew`/2): 0 for an even background, and 1 for a single allele."""
    return np.tanh(skew / 2) ** 2


@compile_kernel
def _compute_tapered_odds(
    log_odds: Floats, deviations: Floats, variance: float, start: float, stop: float
) -> Floats:
    """Return the odds, tapered from the z-score `stop` to 0 at `start`, for a null of this `variance`."""
    odds = np.empty(len(log_odds))
    for index in range(len(odds)):
        # The root of the null Beta's deviance, which is the z-score of a narrow null.
        z_score = math.sqrt(8 * math.log(math.cosh(deviations[index] / 2)) / variance)
        ramp = min(max((z_score - start) / (stop - start), 0.0), 1.0)
        odds[index] = math.exp(log_odds[index]) * ramp**2 * (3 - 2 * ramp)
    return odds


class Terms(NamedTuple):
    """Likelihoods of the rows. The first axis has the likelihood, and the probability of being in the input.

    Attributes
    ----------
    null, homozygous, imbalanced
        Shape ``(2, row_count)``, multiplied by their prior odds at a typical depth.
    depth_factor
        Shape ``(row_count,)``. It multiplies the odds of imbalance.
    """

    null: Floats
    homozygous: Floats
    imbalanced: Floats
    depth_factor: Floats


class TermCache:
    """The recent values of each term. A numerical derivative changes one parameter, and so few terms."""

    _SIZE = 6

    def __init__(self) -> None:
        self._values: defaultdict[str, dict[Hashable, Floats]] = defaultdict(dict)

    def get(self, compute: Callable[[Mixture], Floats], key: Hashable, mixture: Mixture) -> Floats:
        """Return ``compute(mixture)``, where `key` holds the parameters on which it depends."""
        values = self._values[compute.__name__]
        values[key] = values.pop(key) if key in values else compute(mixture)
        if len(values) > self._SIZE:
            del values[next(iter(values))]
        return values[key]


class Observations(Protocol):
    """Rows of sites or of regions."""

    weights: Floats

    def compute_terms(self, mixture: Mixture) -> Terms:
        """Return the likelihoods of the rows."""

    def compute_homozygous(self, mixture: Mixture) -> Floats:
        """Return the two homozygous terms without their odds, with shape ``(2, 2, row_count)``."""

    def list_tables(self, mixture: Mixture) -> Sequence[tuple[float, Floats]]:
        """Return coefficients and tables, whose linear combination is the alternative's terms without odds.

        A table has shape ``(2, component_count, row_count)``.
        """


def compute_depth_factor(depth_score: Floats, mixture: Mixture) -> Floats:
    """Return the odds ratio of imbalance by depth, if log depths are normal and imbalance shifts them."""
    constants = mixture.structure.constants
    shift = constants.max_depth_shift * np.tanh(mixture.scalars.depth_shift / constants.max_depth_shift)
    factor: Floats = np.exp((-shift * depth_score).clip(-10, 10))
    return factor


def compute_capped_depth_factor(depth_score: Floats, mixture: Mixture) -> Floats:
    """Return `compute_depth_factor` as the lfdr uses it."""
    return np.minimum(
        compute_depth_factor(depth_score, mixture), mixture.structure.constants.max_depth_factor
    )


def compute_depth_scores(total: Floats, weights: Floats) -> Floats:
    """Return the centered log depth over its variance. The variance has a floor for equal depths."""
    centered = np.log(total) - np.average(np.log(total), weights=weights)
    scores: Floats = centered / (np.average(centered**2, weights=weights) + MIN_LOG_DEPTH_VARIANCE)
    return scores


def fit_mixture(observations: Observations, *starts: Mixture) -> Mixture:
    """Find the posterior mode from the best of `starts` by Fisher scoring, with the empirical information."""
    value, mixture = max(
        ((_compute_log_posterior(observations, each), each) for each in starts), key=itemgetter(0)
    )
    for _ in range(_MAX_ITERATIONS):
        step = _compute_scoring_step(observations, mixture)
        step /= max(1, np.abs(step[:_SCALAR_COUNT]).max() / _MAX_STEP, np.abs(step).max() / _MAX_STEP / 2)
        for _ in range(_MAX_HALVINGS):
            proposal = Mixture(mixture.structure, mixture.parameters + step)
            if (gain := _compute_log_posterior(observations, proposal) - value) > 0:
                mixture, value = proposal, value + gain
                break
            step /= 2
        if not gain > _TOLERANCE:
            break
    return mixture


def _count_pseudo_sites(observations: Observations, mixture: Mixture) -> float:
    constants = mixture.structure.constants
    return constants.null_pseudo_count + constants.null_pseudo_fraction * float(observations.weights.sum())


def _compute_row_values(observations: Observations, mixture: Mixture) -> Floats:
    """Return the log-likelihood of each row, and then that of a pseudo-site that is known to be null."""
    return _compute_log_marginals(*observations.compute_terms(mixture), mixture.imbalanced_odds)


@compile_kernel
def _compute_log_marginals(
    null: Floats, homozygous: Floats, imbalanced: Floats, depth_factor: Floats, odds: Floats
) -> Floats:
    values = np.empty(len(depth_factor) + 1)
    for row in range(len(depth_factor)):
        likelihood = null[0, row] + homozygous[0, row] + imbalanced[0, row] * depth_factor[row]
        normalizer = null[1, row] + homozygous[1, row] + imbalanced[1, row] * depth_factor[row]
        values[row] = special.log((likelihood + _MIN_TERM) / (normalizer + _MIN_TERM))
    values[-1] = -math.log1p(odds.sum())
    return values


@compile_kernel
def _add_odds_scores(scores: Floats, table: Floats, odds: Floats, factors: Floats) -> None:
    """Add the derivative of each row's log-likelihood by the log of each of `odds` to `scores`.

    `factors` has shape ``(2, row_count)``: the multiplier of `table` over the sum of all terms.
    """
    for index in range(len(odds)):
        weight = odds[index]
        for row in range(table.shape[2] if weight else 0):
            scores[index, row] += weight * (
                table[0, index, row] * factors[0, row] - table[1, index, row] * factors[1, row]
            )


def _compute_log_posterior(observations: Observations, mixture: Mixture) -> float:
    mean, precision = mixture.structure.prior
    values, residual = _compute_row_values(observations, mixture), mixture.parameters - mean
    penalty = residual @ precision @ residual / 2 - _count_pseudo_sites(observations, mixture) * values[-1]
    return float(observations.weights @ values[:-1] - penalty)


def _compute_scores(observations: Observations, mixture: Mixture) -> Floats:
    """Return the derivatives of `_compute_row_values`, with shape ``(parameter_count, row_count + 1)``."""
    terms, odds = observations.compute_terms(mixture), mixture.imbalanced_odds
    values = _compute_log_marginals(*terms, odds)
    scores = np.zeros((len(mixture.parameters), len(values)))
    factors = 1 / (terms.null + terms.homozygous + terms.imbalanced * terms.depth_factor + _MIN_TERM)
    homozygous = observations.compute_homozygous(mixture)
    _add_odds_scores(scores[_FIRST_LOG_ODDS:], homozygous, mixture.homozygous_odds, factors)
    factors *= terms.depth_factor
    for coefficient, table in observations.list_tables(mixture):
        _add_odds_scores(scores[_SCALAR_COUNT:], table, coefficient * odds, factors)
    scores[_SCALAR_COUNT:, -1] = -odds / (1 + odds.sum())

    for index, name in enumerate(Scalars._fields[:_FIRST_LOG_ODDS]):
        if name != "log_skew_sd" or mixture.structure.mean_squared_skew:
            parameters = mixture.parameters.copy()
            parameters[index] += _DIFFERENCE_STEP
            shifted = _compute_row_values(observations, Mixture(mixture.structure, parameters))
            scores[index] = (shifted - values) / _DIFFERENCE_STEP
    return scores


def _compute_scoring_step(observations: Observations, mixture: Mixture) -> Floats:
    scores = _compute_scores(observations, mixture)
    mean, precision = mixture.structure.prior
    root_weights = np.sqrt(np.append(observations.weights, _count_pseudo_sites(observations, mixture)))
    scores *= root_weights
    information, total_score = scores @ scores.T + precision, scores @ root_weights
    gradient = total_score - precision @ (mixture.parameters - mean)
    # In a log weight that the data push towards 0, the curvature is the gradient, which scores omit.
    logs = np.arange(_FIRST_LOG_ODDS, len(gradient))
    information[logs, logs] += np.abs(total_score[logs])
    return np.linalg.solve(information, gradient)
