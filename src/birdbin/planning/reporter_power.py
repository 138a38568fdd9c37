"""The power of a reporter assay, by formula. docs/methods-power.md has the derivation."""

from dataclasses import dataclass
from functools import cached_property
from math import isfinite, log2
from typing import Self, override

import numpy as np
from scipy.special import ndtr, ndtri

from birdbin.numerics.arrays import Bools, Floats, Ints
from birdbin.options.quantities import MAX_FOLD_CHANGE, MAX_READS, MAX_REPLICATES, MIN_FREQUENCY
from birdbin.planning.solver import bisect_minimum
from birdbin.planning.study import Overrides, SearchRange, Study, Values, round_up
from birdbin.planning.two_sample_test import (
    MIN_NORMAL_READS,
    PooledLibrary,
    approximate_z_scores,
    compute_effective_reads,
    enumerate_z_scores,
)
from birdbin.simulation.designs import ReporterDesign

_FIXED_POINT_ITERATIONS = 10
_MEDIAN_Z = 0.6745  # p = 0.5, above which Storey's estimator counts nulls
_INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2
_DNA_RATIO_BOUNDS = (0.01, 10.0)  # DNA reads per RNA read
_MAX_OPTIMIZED_DNA_REPLICATES = 100
_MAX_MISSED_FRACTION = 0.001  # of variants, so that too little shared DNA costs no visible power

# The method estimates its dispersion, so its statistic has the tails of a t distribution. Each term adds to
# 1 / degrees of freedom. They were fitted to simulations of other designs than validation/power.py draws.
_WEAK_EFFECT_TAIL = 0.023  # without replicates, weak effects in the null majority inflate the dispersion
_DEPLETION_TAIL = 0.7  # an allele depleted in RNA resembles the long upper tail of unreplicated DNA
_FEW_MOLECULES_TAIL = 0.078  # few molecules per replicate confound dispersion with allele frequency
_MAX_TAIL = 0.1


@dataclass(frozen=True)
class _ZScores:
    """The distribution of the z-scores of true effects. Arrays have shape ``(*designs, cell_count)``.

    `enumerated` holds a mask of the designs with few reads, their possible scores, and the mass of each.
    """

    mean: Floats
    sd: Floats
    inverse_df: Floats
    enumerated: tuple[Bools, Floats, Floats] | None = None

    def compute_survival(self, z: Floats) -> Floats:
        """Return, for each design, the fraction of effects at least as significant as the normal `z`."""
        z = z[..., None]
        # The Cornish-Fisher expansion of the quantile of Student's t.
        t = z + self.inverse_df * (z**3 + z) / 4 + self.inverse_df**2 * (5 * z**5 + 16 * z**3 + 3 * z) / 96
        fraction = np.asarray(ndtr((self.mean - t) / self.sd).mean(axis=-1))
        if self.enumerated:
            mask, scores, mass = self.enumerated
            fraction[mask] = np.einsum("ijk,ijk->i", mass, scores > t[mask][..., None]) / mass.shape[1]
        return fraction

    @property
    def apparent_null_fraction(self) -> Floats:
        """The fraction of true effects that Storey's estimator counts as nulls."""
        within = ndtr((_MEDIAN_Z - self.mean) / self.sd) - ndtr((-_MEDIAN_Z - self.mean) / self.sd)
        return np.asarray(2 * within.mean(axis=-1))


@dataclass(frozen=True)
class ReporterStudy(Study):
    """A reporter assay. With a `condition_count` of 2, the effect is the difference between conditions."""

    design: ReporterDesign
    condition_count: int = 1
    shared_dna: bool = True

    depth_field = "rna_reads"
    effect_field = "theta"
    max_effect_size = log2(MAX_FOLD_CHANGE)
    replicate_field = "rna_replicates"
    integer_fields = ("dna_replicates", "rna_replicates")
    search_ranges = frozendict(
        dna_reads=SearchRange("dna_reads", 1, MAX_READS, is_integer=True),
        rna_reads=SearchRange("rna_reads", 1, MAX_READS, is_integer=True),
        replicates=SearchRange("rna_replicates", 1, MAX_REPLICATES, is_integer=True),
        maf=SearchRange("maf", MIN_FREQUENCY, 0.5),
    )

    @override
    def compute_power(self, **overrides: Values) -> Floats:
        # The threshold and the number of calls depend on each other: iterate down from a power of 1.
        scores = self._compute_z_scores(overrides)
        apparent_nulls = scores.apparent_null_fraction
        power = np.ones(apparent_nulls.shape)
        for _ in range(_FIXED_POINT_ITERATIONS):
            power = scores.compute_survival(self._compute_threshold(power, apparent_nulls))
        return power

    @override
    def has_power(self, target: float, **overrides: Values) -> Bools:
        # `target` determines the threshold, so no iteration is needed.
        scores = self._compute_z_scores(overrides)
        return (
            scores.compute_survival(self._compute_threshold(target, scores.apparent_null_fraction)) >= target
        )

    @override
    def compute_false_calls(self, power: float) -> float:
        level = 2 * ndtr(-self._compute_threshold(power, self._compute_z_scores({}).apparent_null_fraction))
        return float(level * self.design.variants * (1 - self.non_null_fraction))

    @property
    @override
    def non_null_fraction(self) -> float:
        return self.design.regulatory_fraction

    @property
    @override
    def depth(self) -> float:
        return self.design.rna_reads

    @property
    def dna_library_count(self) -> int:
        """The number of plasmid libraries that are sequenced."""
        return 1 if self.shared_dna else self.condition_count

    @property
    def dna_cancels(self) -> bool:
        """Whether the conditions share a DNA library, which then drops out of their difference."""
        return self.dna_library_count < self.condition_count

    @cached_property
    def min_dna_reads(self) -> float:
        """The DNA reads with which both alleles of nearly every variant are seen, as a test requires."""
        frequencies, abundance = self.design.frequencies, self.design.library.dna.abundance
        rates = np.stack([frequencies, 1 - frequencies]) * abundance

        def is_sufficient(reads: Floats) -> Bools:
            return np.asarray(np.exp(-reads * rates).sum(axis=0).mean() <= _MAX_MISSED_FRACTION)

        return float(np.nan_to_num(bisect_minimum(is_sufficient, 1, MAX_READS, True, 2), nan=MAX_READS))

    @override
    def scale_to_depth(self, depth: Values) -> Overrides:
        # DNA reads keep the design's ratio to RNA reads, unless they cancel.
        if self.dna_cancels:
            return {"rna_reads": depth}
        proportional = np.asarray(depth * self.design.dna_reads / self.design.rna_reads)
        dna_reads = round_up(proportional.clip(1, MAX_READS), 3, is_integer=True)
        return {"rna_reads": depth, "dna_reads": np.where(depth < MAX_READS, dna_reads, MAX_READS)}

    @override
    def scale_to_effect(self, size: Values) -> Overrides:
        # `size` is in log2, in the direction of the design's effect.
        return {"theta": (2.0 if self.design.theta >= 1 else 0.5) ** size}

    @override
    def count_reads(self, **overrides: Values) -> Values:
        return self.design.variants * self._sum_over_libraries("reads", overrides)

    @override
    def count_replicates(self, **overrides: Values) -> Values:
        return self._sum_over_libraries("replicates", overrides)

    @override
    def to_options(self) -> dict[str, float | None]:
        design = self.design
        molecules = design.concentration * design.variants * float(design.library.rna.concentration.mean())
        names = "regulatory_fraction theta theta_max maf dna_reads rna_reads dna_replicates rna_replicates"
        return {
            **{name: getattr(design, name) for name in (*names.split(), "barcodes")},
            "concentration": design.concentration if isfinite(design.concentration) else None,
            "dna_concentration": design.dna_concentration if isfinite(design.dna_concentration) else None,
            "shared_dna": self.shared_dna if self.condition_count > 1 else None,
            "molecules": molecules if isfinite(molecules) else None,
            "log2_theta": log2(design.theta),
            "barcode_sd": design.barcode_sd if design.barcodes else None,
            "total_dna_reads": round(float(self.count_reads(rna_reads=0))),
            "total_rna_reads": round(float(self.count_reads(dna_reads=0))),
        }

    @override
    def get_allocation_bounds(self) -> dict[str, tuple[float, float]]:
        bounds = {"rna_replicates": (1.0, float(MAX_REPLICATES))}
        if not self.dna_cancels:
            bounds["dna_ratio"] = _DNA_RATIO_BOUNDS
            is_replicated = isfinite(self.design.dna_concentration) or self.design.dna_replicates > 1
            if is_replicated and "dna_replicates" not in self.fixed_fields:
                bounds["dna_replicates"] = (1.0, float(_MAX_OPTIMIZED_DNA_REPLICATES))
        return bounds

    @override
    def apply_allocation(self, allocation: Overrides, depth: Floats) -> Overrides:
        overrides = allocation | {"rna_reads": depth}
        if self.dna_cancels:
            for field, minimum in {"dna_reads": self.min_dna_reads, "dna_replicates": 1}.items():
                if field not in self.fixed_fields:
                    overrides[field] = np.full(np.shape(depth), float(minimum))
        else:
            overrides["dna_reads"] = np.clip(np.ceil(depth * overrides.pop("dna_ratio")), 1, MAX_READS)
        return overrides

    @override
    def count_reads_per_depth(self, allocation: Overrides) -> Values:
        return self.count_reads(rna_reads=1, dna_reads=allocation.get("dna_ratio", 0))

    @override
    def with_values(self, **overrides: Values) -> Self:
        # A range of effects scales with theta.
        if self.design.theta_max and "theta" in overrides:
            overrides["theta_max"] = self.design.theta_max * overrides["theta"] / self.design.theta
        return super().with_values(**overrides)

    def _sum_over_libraries(self, quantity: str, overrides: Overrides) -> Floats:
        dna, rna = (self.get_value(f"{material}_{quantity}", overrides) for material in ("dna", "rna"))
        return self.dna_library_count * dna + self.condition_count * rna

    def _compute_threshold(self, power: Values, apparent_null_fraction: Floats) -> Floats:
        """Return the z at which Storey's procedure calls, if a fraction `power` of effects exceeds it."""
        non_null, null = self.non_null_fraction, 1 - self.non_null_fraction
        estimated_null = np.minimum(null + non_null * apparent_null_fraction, 1)
        level = self.fdr * non_null * power / np.maximum(estimated_null - self.fdr * null, 1e-12)
        # However few the calls, the top variant is called at the Bonferroni level.
        return np.asarray(-ndtri(np.clip(level, self.fdr / self.design.variants, self.fdr) / 2))

    def _compute_z_scores(self, overrides: Overrides) -> _ZScores:
        design = self.design
        stratum, log_effect = self._build_cells(self.get_value("theta", overrides))
        maf = (
            self.get_value("maf", overrides)[..., None] if "maf" in overrides else design.frequencies[stratum]
        )
        odds = maf / (1 - maf) * np.exp(log_effect)
        baseline = self._pool_library("rna" if self.dna_cancels else "dna", maf, maf, stratum, overrides)
        treated = self._pool_library("rna", np.minimum(odds / (1 + odds), 1 - 1e-12), maf, stratum, overrides)
        mean, sd = approximate_z_scores(baseline, treated)
        inverse_df = self._compute_inverse_df(baseline, treated, log_effect, mean, overrides)

        extra_variance: Values = 0  # of the log effect, from sources other than these two libraries
        if self.dna_library_count == 2:
            extra_variance = (
                baseline.variance + self._pool_library("rna", maf, maf, stratum, overrides).variance
            )
        elif self.condition_count == 1:  # barcode effects are assumed to be the same in both conditions
            extra_variance = design.barcode_variances[stratum]
        if np.any(extra_variance):
            weight = 1 / (1 + extra_variance * mean**2 / (log_effect**2 + 1e-12))
            if self.condition_count == 1:
                inverse_df = inverse_df + (1 - weight) / design.library.barcode_df
            return _ZScores(mean * np.sqrt(weight), np.sqrt(weight * sd**2 + 1 - weight), inverse_df)

        has_few_reads = np.minimum(baseline.minor_reads, treated.minor_reads) < MIN_NORMAL_READS
        mask = np.asarray((has_few_reads & (mean > 1) & (mean < 8)).any(axis=-1))
        if len(stratum) > 2 or not mask.any():  # over many cells, the discreteness of counts averages out
            return _ZScores(mean, sd, inverse_df)
        libraries = (
            PooledLibrary(*np.broadcast_arrays(*vars(library).values(), mean)[:3]).take(mask)
            for library in (baseline, treated)
        )
        return _ZScores(mean, sd, inverse_df, (mask, *enumerate_z_scores(*libraries)))

    def _compute_inverse_df(
        self,
        baseline: PooledLibrary,
        treated: PooledLibrary,
        log_effect: Floats,
        mean: Floats,
        overrides: Overrides,
    ) -> Floats:
        """Sum the tail terms, each weighted by the fraction of variance that its estimate contributes."""
        dna_replicates = self.get_value("dna_replicates", overrides)[..., None]
        rna_replicates = self.get_value("rna_replicates", overrides)[..., None]
        variance = baseline.variance + treated.variance
        molecule_variance = treated.molecule_variance + self.dna_cancels * baseline.molecule_variance
        unreplicated_dna_variance = baseline.variance * ((dna_replicates == 1) & (not self.dna_cancels))
        weak = _WEAK_EFFECT_TAIL * np.exp(-(np.maximum(mean - 2, 0) ** 2)).mean(axis=-1, keepdims=True)
        depletion = np.maximum(log_effect * (2 * baseline.fraction - 1), 0) * self.dna_library_count
        molecules = 1 / (treated.molecule_variance * rna_replicates)
        replicated = (
            weak * unreplicated_dna_variance / (unreplicated_dna_variance + variance / 10)
            + _DEPLETION_TAIL * depletion * unreplicated_dna_variance
            + _FEW_MOLECULES_TAIL * molecule_variance / variance / (1 + molecules) ** 2
        )
        inverse_df = np.where(rna_replicates == 1, weak * molecule_variance / variance, replicated)
        return np.asarray(inverse_df.clip(max=_MAX_TAIL))

    def _build_cells(self, theta: Floats) -> tuple[Ints, Floats]:
        """Return equally probable pairs of a stratum index and a log effect, along the last axis."""
        design, stratum_count = self.design, self.design.library.stratum_count
        cell_count = max(stratum_count, 32 if design.theta_max else 1)
        cell_count *= 2 if design.both_directions or design.theta_max else 1
        cell = np.arange(cell_count)
        quantiles = (np.argsort(np.argsort(cell * _INVERSE_GOLDEN_RATIO % 1)) + 0.5) / cell_count
        log_effect = design.compute_log_effects(quantiles) + np.log(theta / design.theta)[..., None]
        return cell * stratum_count // cell_count, log_effect * (-1) ** (cell * design.both_directions)

    def _pool_library(
        self, material: str, fraction: Floats, null_fraction: Floats, stratum: Ints, overrides: Overrides
    ) -> PooledLibrary:
        """Pool the replicates of `material`, whose allele `fraction` is `null_fraction` without an effect."""
        design = self.design
        profile, concentration = (
            (design.library.dna, design.dna_concentration)
            if material == "dna"
            else (design.library.rna, design.concentration)
        )
        reads = self.get_value(f"{material}_reads", overrides)[..., None] * profile.abundance[stratum]
        replicates = self.get_value(f"{material}_replicates", overrides)[..., None]
        midpoint = 1 / (1 + np.sqrt((1 - fraction) * (1 - null_fraction) / (fraction * null_fraction)))
        concentrations = concentration * profile.concentration[stratum]
        return PooledLibrary(
            fraction, reads, compute_effective_reads(reads, replicates, concentrations, midpoint)
        )
