"""Counts of a reporter assay, drawn from the BIRD model (Majoros et al. 2020), with their ground truth."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import BarcodeCounts, ReporterCounts
from birdbin.numerics.arrays import Bools, Floats, Ints
from birdbin.options.sampling import SamplingOptions
from birdbin.simulation.designs import AbundanceProfile, ReporterDesign

_RAMP_RATIO = 4  # reads of the last replicate over those of the first, as in the BIRD authors' examples
_MIN_SHAPE = 1e-12  # numpy's Beta and Gamma distributions require positive shapes


@dataclass(frozen=True)
class ReporterSimulation:
    """Simulated counts and their ground truth, each with shape ``(variant_count,)``.

    Attributes
    ----------
    theta, maf
        The true fold change and alt allele frequency. With two conditions, `theta` is the change of effect.
    control_theta
        With two conditions, the effect in the control.
    """

    counts: ReporterCounts
    theta: Floats
    maf: Floats
    control_theta: Floats | None = None

    @property
    def regulatory(self) -> Bools:
        """Whether each variant is non-null."""
        return np.not_equal(self.theta, 1)


def simulate_reporter(
    design: ReporterDesign, seed: int = 0, sampling: SamplingOptions | None = None
) -> ReporterSimulation:
    """Simulate one condition."""
    pool = _PlasmidPool(design, seed, sampling)
    theta = pool.draw_effects()
    return ReporterSimulation(pool.simulate_assay(pool.simulate_dna(), theta), theta, pool.maf)


def simulate_conditions(
    design: ReporterDesign, seed: int = 0, sampling: SamplingOptions | None = None, shared_dna: bool = True
) -> tuple[ReporterCounts, ReporterSimulation]:
    """Simulate one plasmid pool in two conditions. The control has allelic effects of its own.

    Returns
    -------
    tuple
        The control's counts, and the treated condition with the change of effect as its truth.
    """
    pool = _PlasmidPool(design, seed, sampling)
    control_theta, change, dna = pool.draw_effects(), pool.draw_effects(), pool.simulate_dna()
    control = pool.simulate_assay(dna, control_theta)
    treated = pool.simulate_assay(dna if shared_dna else pool.simulate_dna(), control_theta * change)
    return control, ReporterSimulation(treated, change, pool.maf, control_theta)


@dataclass(frozen=True)
class _LibraryCounts:
    reads: AlleleCountMatrix
    barcode_reads: Ints | None  # shape (variant_count * 2 * barcodes, replicate_count)


class _PlasmidPool:
    """The strata, frequencies and barcode activities that all replicates and conditions share."""

    def __init__(self, design: ReporterDesign, seed: int, sampling: SamplingOptions | None) -> None:
        self.design, self.sampling = design, sampling or SamplingOptions()
        self.rng = np.random.default_rng(seed)
        self.stratum = self.rng.permutation(design.variants) % design.library.stratum_count
        self.maf = design.frequencies[self.stratum]
        if self.sampling.maf_concentration:
            self.maf = self._draw_beta(self.maf, np.array(self.sampling.maf_concentration))
        # The mean of B log-normal activities has a squared coefficient of variation of expm1(σ²) / B.
        barcode_count = design.barcodes or 1
        log_sd = np.sqrt(np.log1p(design.barcode_variances * barcode_count / 2))[self.stratum, None, None]
        self.barcode_activity = self.rng.lognormal(0, log_sd, (design.variants, 2, barcode_count))

    def draw_effects(self) -> Floats:
        design, rng = self.design, self.rng
        effect_count = round(design.variants * design.regulatory_fraction)
        signs = rng.choice([-1, 1], effect_count) if design.both_directions else 1
        effects = np.exp(signs * design.compute_log_effects(rng.random(effect_count)))
        theta = np.ones(design.variants)
        theta[rng.choice(design.variants, effect_count, replace=False)] = effects
        return theta

    def simulate_dna(self) -> _LibraryCounts:
        design = self.design
        totals = self._draw_totals(design.dna_reads, design.dna_replicates, design.library.dna)
        concentration = design.dna_concentration * design.library.dna.concentration
        return self._draw_counts("dna", self.maf, totals, concentration, np.ones_like(self.barcode_activity))

    def simulate_assay(self, dna: _LibraryCounts, theta: Floats) -> ReporterCounts:
        design = self.design
        ref_activity, alt_activity = self.barcode_activity.mean(axis=2).T
        fraction = expit(logit(self.maf) + np.log(theta * alt_activity / ref_activity))
        totals = self._draw_totals(design.rna_reads, design.rna_replicates, design.library.rna)
        concentration = design.concentration * design.library.rna.concentration
        rna = self._draw_counts("rna", fraction, totals, concentration, self.barcode_activity)
        counts = ReporterCounts(dna.reads, rna.reads)
        if design.barcodes is None or dna.barcode_reads is None or rna.barcode_reads is None:
            return counts
        oligos = np.arange(2 * design.variants)
        ref_oligos, alt_oligos = oligos[::2].copy(), oligos[1::2].copy()
        barcodes = BarcodeCounts(
            oligos.repeat(design.barcodes), dna.barcode_reads, rna.barcode_reads, ref_oligos, alt_oligos
        )
        per_allele = np.full((design.variants, 2), design.barcodes)
        return replace(counts, barcodes=barcodes, barcodes_per_allele=per_allele)

    def _draw_totals(self, reads: float, replicate_count: int, profile: AbundanceProfile) -> Ints:
        """Return the reads of both alleles, with shape ``(variant_count, replicate_count)``."""
        weights = {
            "equal": np.ones(replicate_count),
            "ramp": np.linspace(1, _RAMP_RATIO, replicate_count),
            "pilot": np.resize(profile.replicate_shares, replicate_count),
        }[self.sampling.totals]
        expected = reads * weights / weights.sum()
        if self.design.library.stratum_count > 1:
            return self.rng.poisson(np.outer(profile.abundance[self.stratum], expected))
        # Rounding the cumulative sum keeps the total exact.
        rounded = np.diff(np.rint(expected.cumsum()), prepend=0).astype(np.int64)
        return np.tile(rounded, (self.design.variants, 1))

    def _draw_counts(
        self, prefix: str, fraction: Floats, totals: Ints, stratum_concentration: Floats, activity: Floats
    ) -> _LibraryCounts:
        """Draw beta-binomial counts: each replicate captures molecules (Beta), which are read (binomial)."""
        fractions = np.broadcast_to(fraction[:, None], totals.shape)
        concentration = stratum_concentration[self.stratum, None]
        if np.isfinite(concentration).all():
            fractions = self._draw_beta(fractions, concentration)
        alt = self.rng.binomial(totals, fractions)
        names = tuple(f"{prefix}{index + 1}" for index in range(totals.shape[1]))
        reads = AlleleCountMatrix(totals - alt, alt, names)
        if not self.design.barcodes:
            return _LibraryCounts(reads, None)
        molecules = np.stack([1 - fraction, fraction], 1) * concentration
        return _LibraryCounts(reads, self._sample_barcode_counts(reads, molecules, activity))

    def _draw_beta(self, center: Floats, concentration: Floats) -> Floats:
        is_mode = self.sampling.centring == "mode"
        weight = np.maximum(concentration - 2, 0) if is_mode else concentration
        offset = 1 if is_mode else _MIN_SHAPE
        return self.rng.beta(center * weight + offset, (1 - center) * weight + offset)

    def _sample_barcode_counts(self, reads: AlleleCountMatrix, molecules: Floats, activity: Floats) -> Ints:
        """Partition each allele's reads among its barcodes: Dirichlet-multinomial with `molecules`."""
        allele_reads = np.stack([reads.ref, reads.alt], axis=1)
        proportions = (activity / activity.sum(axis=2, keepdims=True))[:, :, None, :]
        if np.isfinite(molecules).all():
            shapes = np.broadcast_to(
                proportions * molecules[:, :, None, None], (*allele_reads.shape, proportions.shape[-1])
            )
            captured = self.rng.gamma(shapes + _MIN_SHAPE) + proportions * np.finfo(float).tiny ** 0.5
            proportions = captured / captured.sum(axis=3, keepdims=True)
        barcode_reads = self.rng.multinomial(allele_reads, proportions)
        return np.ascontiguousarray(barcode_reads.swapaxes(2, 3)).reshape(-1, allele_reads.shape[2])
