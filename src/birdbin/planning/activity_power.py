"""The power to find active elements, by formula. docs/activity.md has the model."""

from dataclasses import dataclass
from functools import lru_cache
from math import log
from typing import NamedTuple, override

import numpy as np
from scipy.special import ndtr, ndtri

from birdbin.models.activity.null import MIN_CONTROL_COUNT, NullDistribution
from birdbin.numerics.arrays import Bools, Floats
from birdbin.planning.reporter_power import ReporterStudy
from birdbin.planning.study import Overrides, Values
from birdbin.simulation.designs import ActivityDesign

_FIXED_POINT_ITERATIONS = 12
_Z_GRID = np.geomspace(0.5, 100, 100)
_HUBER_EFFICIENCY = 0.95
_MAX_IDEAL_SAMPLE_SIZE = 2000
_CUTOFF_GRID = np.array([1.5, 2, 2.5, 3, 3.6, 4.4, 6, 10, 30, 100])
_NULL_ERRORS = ndtri((np.arange(15) + 0.5) / 15)
# n times the variance of estimates from n normal values: the log of a fitted tail quantile near 3 SD (by
# simulation), the mode, and the log median distance from the half below it.
_TAIL_VARIANCE, _MODE_VARIANCE, _MAD_VARIANCE = 1.1, 12, 2.7


class _Scores(NamedTuple):
    """The mean and SD of active elements' estimates in null SDs, by cell along the last axis."""

    mean: Floats
    sd: Floats


@dataclass(frozen=True)
class ActivityStudy(ReporterStudy):
    """A library of elements with negative controls. Reads and molecules are per element."""

    design: ActivityDesign

    search_ranges = frozendict(
        {name: item for name, item in ReporterStudy.search_ranges.items() if name != "maf"}
    )

    @override
    def compute_power(self, **overrides: Values) -> Floats:
        # Near the limit of detection, a null estimated a little too wide loses every call. So the number of
        # calls is solved for each error of the null, down from a power of 1, and only then averaged.
        scores = self._compute_scores(overrides)
        survival = np.stack(
            [ndtr((scores.mean - z) / scores.sd).mean(axis=-1) for z in _CUTOFF_GRID], axis=-1
        )
        probits = ndtri(survival.clip(1e-12, 1 - 1e-12))
        power = np.ones((*survival.shape[:-1], len(_NULL_ERRORS)))
        for _ in range(_FIXED_POINT_ITERATIONS):
            cutoffs = self._apply_null_errors(self._compute_cutoff(power)).clip(max=_CUTOFF_GRID[-1])
            indices = np.searchsorted(_CUTOFF_GRID[1:-1], cutoffs)
            low, high = (np.take_along_axis(probits, indices + step, -1) for step in (0, 1))
            power = ndtr(
                low + (high - low) * (cutoffs - _CUTOFF_GRID[indices]) / np.diff(_CUTOFF_GRID)[indices]
            )
        return np.asarray(power.mean(axis=-1))

    @override
    def has_power(self, target: float, **overrides: Values) -> Bools:
        return self.compute_power(**overrides) >= target

    @override
    def compute_false_calls(self, power: float) -> float:
        null_count = self.design.variants * (1 - self.non_null_fraction)
        return float(self._direction_count * null_count * ndtr(-self._compute_cutoff(power)))

    @override
    def to_options(self) -> dict[str, float | None]:
        controls = {"control_count": self.design.included_control_count, "control_sd": self.design.control_sd}
        return super().to_options() | {"maf": None} | controls

    @property
    def _direction_count(self) -> int:
        return 2 if self.design.both_directions else 1

    @property
    def _null_size(self) -> tuple[int, bool]:
        """The number of elements that give the null's spread, and whether they are controls."""
        count = self.design.included_control_count
        return (count, True) if count >= MIN_CONTROL_COUNT else (max(self.design.variants, 2), False)

    def _compute_cutoff(self, power: Values) -> Floats:
        """Return the estimate, in null SDs, at which calls are made if a fraction `power` exceeds it."""
        # Each direction has half of the nulls, and its own false discovery rate.
        odds = 2 / self._direction_count * self.non_null_fraction / max(1 - self.non_null_fraction, 1e-12)
        level = np.clip(
            self.fdr * odds * power / (1 - self.fdr), self.fdr / self.design.variants, 2 * self.fdr
        )
        return np.asarray(np.interp(-np.log(level), _tabulate_null(*self._null_size), _Z_GRID))

    def _apply_null_errors(self, cutoffs: Floats) -> Floats:
        """Apply `_NULL_ERRORS`, in units of the error that estimating the null gives a cutoff."""
        (count, has_controls), design = self._null_size, self.design
        if has_controls:
            return cutoffs * np.exp(_NULL_ERRORS * np.sqrt((1 / cutoffs**2 + _TAIL_VARIANCE) / count))
        # An error of the mode also moves the median distance below it, by 0.93 times as much.
        variances = (_MAD_VARIANCE + _MODE_VARIANCE * (0.93 + 1 / cutoffs) ** 2) / count
        if design.included_control_count:
            variances = variances + 1 / (design.included_control_count * cutoffs**2)
        silencers = self.non_null_fraction * (0.5 if design.both_directions else design.theta < 1)
        below = max(1 - self.non_null_fraction, 1e-9) / 2  # Silencers widen the spread below the mode.
        widening = ndtri(0.5 + min((below + silencers) / below, 1.99) / 4) / ndtri(0.75)
        return np.asarray(cutoffs * widening * np.exp(_NULL_ERRORS * np.sqrt(variances)))

    def _compute_scores(self, overrides: Overrides) -> _Scores:
        design, library = self.design, self.design.library
        stratum, log_effect = self._build_cells(self.get_value("theta", overrides))
        dna_reads, rna_reads, dna_replicates, rna_replicates = (
            self.get_value(name, overrides)[..., None]
            for name in ("dna_reads", "rna_reads", "dna_replicates", "rna_replicates")
        )
        abundance, spread = (
            library.dna.abundance[stratum],
            (self.get_value("control_sd", overrides)[..., None] * log(2)) ** 2,
        )
        barcode_variance = (design.barcode_sd * log(2)) ** 2 if design.barcodes else 0
        dna_molecules = dna_replicates * design.dna_concentration * library.dna.concentration[stratum]
        rna_molecules = rna_replicates * design.concentration * library.rna.concentration[stratum]
        shared = 1 / (dna_reads * abundance) + 1 / dna_molecules + barcode_variance / (design.barcodes or 1)
        efficiency = _HUBER_EFFICIENCY if design.barcodes else 1
        # Active elements take their reads and molecules from the inactive ones.
        gain = 1 + self.non_null_fraction * np.expm1(log_effect).mean(axis=-1, keepdims=True)
        null_rna = gain * np.exp(spread) * (1 / (rna_reads * abundance) + 1 / rna_molecules)
        theta, pseudo_ratio = np.exp(log_effect), np.minimum(null_rna / 2, 1)
        variance = (shared + null_rna / (theta + pseudo_ratio)) / efficiency
        null_variance = spread + (shared + null_rna * np.maximum(3 / (2 * theta + 1), 1)) / efficiency
        estimate = np.abs(np.log((theta + pseudo_ratio) / (1 + pseudo_ratio)))
        return _Scores(estimate / np.sqrt(null_variance), np.sqrt((spread + variance) / null_variance))


@lru_cache(maxsize=64)
def _tabulate_null(count: int, has_controls: bool) -> Floats:
    """Return -log p at `_Z_GRID`, under the null that the analysis fits to `count` ideal normal estimates."""
    count = min(count, _MAX_IDEAL_SAMPLE_SIZE)
    estimates, variances = ndtri((np.arange(count) + 0.5) / count), np.full(count, 0.5)
    fit = NullDistribution.from_controls if has_controls else NullDistribution.from_library
    null = fit(estimates, variances)
    return -np.log(null.compute_p_values(null.center + _Z_GRID, np.full(len(_Z_GRID), 0.5)))
