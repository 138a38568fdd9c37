"""The power of a cohort and of a paired comparison of conditions, by summation over a site's statistic."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, override

import numpy as np
from scipy.special import gammaln, logit, ndtr

from birdbin.numerics.arrays import Floats
from birdbin.options.quantities import MAX_REPLICATES
from birdbin.planning.imbalance_power import Outcomes
from birdbin.planning.study import Overrides, SearchRange, Study, Values
from birdbin.simulation.individuals import DEPTH_SD, PanelDesign

_COUNT_NODE_COUNT, _MAX_STRATUM_COUNT, _NEWTON_ITERATIONS = 10, 5, 4
# Three-point Gauss-Hermite quadrature over the individuals' depths.
_DEPTH_FACTORS = np.exp(DEPTH_SD * np.sqrt(3) * np.array([-1, 0, 1]) - DEPTH_SD**2 / 2)
_DEPTH_WEIGHTS = np.array([1, 4, 1]) / 6
# Bins of the absolute statistic, of which the last is unbounded.
_STATISTIC_EDGES = np.r_[0, 0.7, 1.3, np.linspace(1.8, 4.2, 11), 4.5, 4.9, 5.4, 6, 7, 8, np.inf]
_MAX_LOG_BAYES_FACTOR = 60
# As in models.differential_imbalance, which imports numba.
_EXCESS_DF, _MIN_EFFECT_SD = 6.0, 0.4


class _Sites(NamedTuple):
    """Strata of depth (axis -3) and of the number of heterozygotes (axis -2), with their designs."""

    effective_reads: Floats  # in one sample
    inflation: Floats
    heterozygotes: Floats
    individuals: Floats
    replicates: Floats
    strength: Floats
    non_null_fraction: Floats


class _Statistic(NamedTuple):
    """The distribution of a non-null site's statistic, and the analysis's evidence in each of its bins."""

    mean: Floats
    deviation: Values
    log_bayes_factors: Floats


@dataclass(frozen=True)
class PanelStudy(Study):
    """Sites with a normal statistic, called by the local false discovery rate that the analysis estimates.

    Attributes
    ----------
    min_individuals
        Of a design.
    null_penalty
        The analysis's pseudo-counts of the null for each tested site.
    calibration
        The constants of `_approximate_statistic`. They are least-squares fits to simulations of other
        designs than those that validation/individuals_power.py draws.
    """

    design: PanelDesign

    depth_field = "depth"
    effect_field = "strength"
    max_effect_size = 0.499
    integer_fields = ("individuals", "replicates")
    min_individuals: ClassVar[int]
    null_penalty: ClassVar[float]
    calibration: ClassVar[tuple[float, ...]]

    @override
    def compute_power(self, **overrides: Values) -> Floats:
        fields = (
            "depth",
            "individuals",
            "heterozygosity",
            "replicates",
            "null_shape",
            "strength",
            "null_fraction",
        )
        depth, individuals, heterozygosity, replicates, shape, strength, null_fraction = np.broadcast_arrays(
            *(self.get_value(field, overrides)[..., None, None] for field in fields)
        )
        counts, weights = _tabulate_heterozygotes(individuals, np.where(individuals > 1, heterozygosity, 1))
        relative = np.sort(self.design.relative_depths)
        strata = np.array_split(relative, min(len(relative), _MAX_STRATUM_COUNT))
        weights = weights * np.array([len(stratum) for stratum in strata])[:, None] / len(relative)
        weights = (weights * (counts >= self.min_individuals))[..., None]
        reads = depth * np.exp([np.log(stratum).mean() for stratum in strata])[:, None]
        reads = reads[..., None] * np.where(individuals[..., None] > 1, _DEPTH_FACTORS, 1)
        non_null = np.clip(1 - null_fraction, 1 / self.design.sites, 1 - 1e-6)
        inflation = 1 + (reads - 1) / (2 * shape[..., None] + 1)
        columns = (reads / inflation) @ _DEPTH_WEIGHTS, inflation[..., 1], np.maximum(counts, 1)
        sites = _Sites(*(x[..., None] for x in (*columns, individuals, replicates, strength, non_null)))
        mean, deviation, log_factors = self._approximate_statistic(sites)
        # Depth varies among the heterozygotes, and matters less as overdispersion dominates.
        depth_variance = (mean * DEPTH_SD / 2 / sites.inflation) ** 2 / sites.heterozygotes
        deviation = np.sqrt(deviation**2 + (sites.individuals > 1) * depth_variance)
        non_null_mass = weights * _tabulate_statistic(mean, deviation)
        mass = weights * _tabulate_statistic(0, 1)
        mass = mass + sites.non_null_fraction * (non_null_mass - mass)
        factors = np.exp(np.clip(log_factors, -_MAX_LOG_BAYES_FACTOR, _MAX_LOG_BAYES_FACTOR))
        factors, mass, non_null_mass = (
            x.reshape(*depth.shape[:-2], -1) for x in np.broadcast_arrays(factors, mass, non_null_mass)
        )
        fraction = _estimate_non_null_fraction(factors, mass, non_null[..., 0], self.null_penalty)
        outcomes = Outcomes(factors, mass, non_null_mass, features=np.empty(0))
        return outcomes.compute_power(self.fdr, logit(fraction[..., 0]))

    @abstractmethod
    def _approximate_statistic(self, sites: _Sites) -> _Statistic:
        """Return the statistic of each stratum, on a scale on which the null is standard normal."""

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
        return self.design.depth

    @override
    def scale_to_depth(self, depth: Values) -> Overrides:
        return {"depth": depth}

    @override
    def count_reads(self, **overrides: Values) -> Values:
        individuals = self.get_value("individuals", overrides)
        sites = self.design.sites * np.where(individuals > 1, self.get_value("heterozygosity", overrides), 1)
        return np.asarray(sites * self.get_value("depth", overrides) * self.count_replicates(**overrides))

    @override
    def to_options(self) -> dict[str, float | None]:
        names = ("depth", "individuals", "heterozygosity", "null_fraction", "null_shape", "strength")
        return {name: getattr(self.design, name) for name in names}


@dataclass(frozen=True)
class CohortStudy(PanelStudy):
    """Sites that are imbalanced in the same direction in every heterozygous individual."""

    min_individuals = 2
    replicate_field = "individuals"
    search_ranges = frozendict(individuals=SearchRange("individuals", 2, MAX_REPLICATES, is_integer=True))
    null_penalty = 0.05
    calibration = (1.019, 1.044, 0.279, 1.481, 0.296, 0.078, 0.099)

    @override
    def _approximate_statistic(self, sites: _Sites) -> _Statistic:
        efficiency, deviation, winsorizing, absorption, saturation, robustness, outlier_loss = (
            self.calibration
        )
        signal = efficiency * np.arcsin(2 * sites.strength) ** 2 * sites.effective_reads
        mean = np.sqrt(signal * sites.heterozygotes)
        # Each individual's estimated null absorbs the effects that it cannot tell from overdispersion.
        variance = 1 + absorption * sites.non_null_fraction * signal / (1 + saturation * signal)
        values = _compute_statistic_nodes(mean)
        log_factors = np.logaddexp(mean * values / variance, -mean * values / variance) - np.log(2)
        log_factors -= mean**2 / 2 / variance
        # Winsorizing removes the gap between the two highest of k normal values, which is about k^-0.4.
        log_factors -= winsorizing * np.sqrt(signal) * sites.heterozygotes**-0.4
        # Outliers and opposite deviations are null, and explain few individuals better than many.
        log_factors /= (
            1 + robustness + outlier_loss * signal / sites.heterozygotes / (1 + saturation * signal)
        )
        return _Statistic(mean, deviation, log_factors)

    @override
    def count_replicates(self, **overrides: Values) -> Values:
        return self.get_value("individuals", overrides)

    @override
    def get_allocation_bounds(self) -> dict[str, tuple[float, float]]:
        return {"individuals": (2, MAX_REPLICATES)}


@dataclass(frozen=True)
class ConditionsStudy(PanelStudy):
    """Sites that are balanced in the control, and imbalanced in every treated heterozygote."""

    min_individuals = 1
    replicate_field = "replicates"
    search_ranges = frozendict(
        individuals=SearchRange("individuals", 1, MAX_REPLICATES, is_integer=True),
        replicates=SearchRange("replicates", 1, MAX_REPLICATES, is_integer=True),
    )
    null_penalty = 0.002
    calibration = (1.007, 0.987, 30.2, 2.13, 0.98, 0.378, 0.008, 0.922, 0.239)

    @override
    def _approximate_statistic(self, sites: _Sites) -> _Statistic:
        efficiency, deviation, absorption, separation, null_scale = self.calibration[:5]
        prior_width, inverse_df, tail_weight, replicated_absorption = self.calibration[5:]
        pooled_variance = 0.25 - sites.strength**2 / 4
        information = efficiency * sites.effective_reads * sites.replicates * sites.heterozygotes / 2
        signal = sites.strength**2 / pooled_variance * information
        # The variance of the unchanged sites is estimated among the changes, and absorbs those near the null.
        absorbed = absorption * sites.non_null_fraction**2 * signal * np.exp(-signal / separation)
        is_unreplicated = sites.individuals * sites.replicates <= 1
        variance = np.where(
            is_unreplicated,
            np.maximum(null_scale + absorbed, 1 / sites.inflation),
            1 + replicated_absorption * absorbed,
        )
        excess = 1 - 1 / (variance * np.where(is_unreplicated, sites.inflation, 1))
        df = 1 / (1e-3 + inverse_df * (sites.individuals > 1) + tail_weight * excess**2 / _EXCESS_DF)
        prior_signal = np.maximum(prior_width * signal, _MIN_EFFECT_SD**2 * pooled_variance * information)
        mean, ratio = np.sqrt(signal), 1 + prior_signal / variance
        squares = _compute_statistic_nodes(mean) ** 2 / variance / df
        return _Statistic(
            mean,
            deviation * np.sqrt((0.25 - sites.strength**2 / 2) / pooled_variance),
            (df + 1) / 2 * (np.log1p(squares) - np.log1p(squares / ratio)) - np.log(ratio) / 2,
        )

    @override
    def count_replicates(self, **overrides: Values) -> Values:
        return 2 * self.get_value("individuals", overrides) * self.get_value("replicates", overrides)

    @override
    def get_allocation_bounds(self) -> dict[str, tuple[float, float]]:
        return {"replicates": (1, MAX_REPLICATES)}

    @override
    def to_options(self) -> dict[str, float | None]:
        return super().to_options() | {"replicates": self.design.replicates}


def _compute_statistic_nodes(mean: Floats) -> Floats:
    """Return the midpoint of each bin. The unbounded bin is represented by `mean` if it contains it."""
    midpoints = (_STATISTIC_EDGES[1:] + _STATISTIC_EDGES[:-1]) / 2
    last = np.maximum(mean, _STATISTIC_EDGES[-2] + 0.5)
    return np.asarray(np.where(np.isfinite(midpoints), midpoints, last))


def _tabulate_statistic(mean: Values, deviation: Values) -> Floats:
    """Return the probability of each bin, for the absolute value of a normal statistic."""
    survival = ndtr((mean - _STATISTIC_EDGES) / deviation) + ndtr((-mean - _STATISTIC_EDGES) / deviation)
    return np.asarray(-np.diff(survival))


def _estimate_non_null_fraction(factors: Floats, mass: Floats, start: Floats, penalty: float) -> Floats:
    """Maximize the expected log likelihood of Bayes `factors`, with `penalty` null pseudo-counts a site."""
    fraction, mass = start, mass / (mass.sum(-1, keepdims=True) + 1e-300)
    for _ in range(_NEWTON_ITERATIONS):
        scores = (factors - 1) / (1 + fraction * (factors - 1))
        gradient = np.vecdot(mass, scores)[..., None] - penalty / (1 - fraction)
        curvature = np.vecdot(mass, scores**2)[..., None] + penalty / (1 - fraction) ** 2
        fraction = np.clip(fraction + gradient / curvature, fraction / 2, (1 + fraction) / 2)
    return fraction


def _tabulate_heterozygotes(individuals: Floats, heterozygosity: Floats) -> tuple[Floats, Floats]:
    """Return numbers of heterozygotes along the last axis, and their binomial weights."""
    rate = np.clip(heterozygosity, 1e-9, 1 - 1e-9)
    step = np.maximum(np.sqrt(individuals * rate * (1 - rate)) * 6 / _COUNT_NODE_COUNT, 1)
    start = np.maximum(np.rint(individuals * rate - step * (_COUNT_NODE_COUNT - 1) / 2), 0)
    counts = start + step * np.arange(_COUNT_NODE_COUNT)
    others = np.maximum(individuals - counts, 0)
    logs = counts * np.log(rate) + others * np.log1p(-rate) - gammaln(counts + 1) - gammaln(others + 1)
    logs = np.where(counts <= individuals, logs, -np.inf)
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return counts, weights / weights.sum(axis=-1, keepdims=True)
