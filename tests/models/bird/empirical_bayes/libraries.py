"""Small simulated libraries with a known truth, and helpers that analyse them."""

from dataclasses import replace

import numpy as np

from birdbin.analyses.effects.fit_diagnostics import build_fit_diagnostics
from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import BarcodeCounts, ReporterCounts
from birdbin.models.bird.empirical_bayes.assay import fit
from birdbin.models.calling import call_effects
from birdbin.options.effects import EffectTest
from birdbin.simulation.reporter import simulate_reporter
from validation.scenarios import ReporterScenario

TEST = EffectTest()


def build_design(**changes):
    default = ReporterScenario(
        800, maf=0.4, dna_reads=6000, rna_reads=6000, dna_replicates=3, rna_replicates=3
    )
    return replace(default, **{"concentration": 400} | changes)


def simulate(seed=0, **changes):
    return simulate_reporter(build_design(**changes), seed)


def analyse(counts, controls=None, **options):
    return call_effects(counts, EffectTest(**options), controls)


def fit_library(counts, controls=None):
    return fit(counts, TEST, np.zeros(len(counts), bool) if controls is None else controls)


def fit_and_serialize(counts, controls=None):
    return fit_library(counts, controls).serialize_hyperparameters()


def join_diagnostics(fit):
    return " ".join(diagnostic["text"] for diagnostic in build_fit_diagnostics(fit))


def build_matrix(ref, alt):
    ref, alt = np.array(ref, np.int64), np.array(alt, np.int64)
    return AlleleCountMatrix(ref, alt, tuple(f"sample{index}" for index in range(ref.shape[1])))


def draw(rng, reads, log_odds):
    alt = rng.binomial(reads, 1 / (1 + np.exp(-log_odds)))
    return build_matrix(reads - alt, alt)


def from_barcodes(dna, rna):
    """`dna` and `rna` have axes (variant, allele, barcode, replicate)."""
    oligos = np.arange(2 * len(dna))
    by_barcode = (counts.reshape(-1, counts.shape[-1]) for counts in (dna, rna))
    barcodes = BarcodeCounts(oligos.repeat(dna.shape[2]), *by_barcode, oligos[::2], oligos[1::2])
    matrices = (build_matrix(*counts.sum(2).swapaxes(0, 1)) for counts in (dna, rna))
    return ReporterCounts(*matrices, barcodes=barcodes)


def drop_barcodes(counts, keep_numbers=False):
    return replace(
        counts, barcodes=None, barcodes_per_allele=counts.barcodes_per_allele if keep_numbers else None
    )


def with_outliers(counts, fraction=0.01, fold=5):
    rng = np.random.default_rng(1)
    ref, alt = (
        np.where(rng.random(reads.shape) < fraction, fold, 1) * reads
        for reads in (counts.rna.ref, counts.rna.alt)
    )
    return replace(counts, rna=build_matrix(ref, alt))


def scale_counts(reads, index, *, ref=1, alt=1):
    """Return a copy of `reads` with the counts at `index` multiplied by the factors `ref` and `alt`."""
    ref_counts, alt_counts = reads.ref.copy(), reads.alt.copy()
    ref_counts[index] *= ref
    alt_counts[index] *= alt
    return reads.with_counts(ref_counts, alt_counts)


def swap_alleles(counts):
    dna, rna = (matrix.with_counts(matrix.alt, matrix.ref) for matrix in (counts.dna, counts.rna))
    barcodes, numbers = counts.barcodes, counts.barcodes_per_allele
    barcodes = barcodes and replace(barcodes, ref_oligo=barcodes.alt_oligo, alt_oligo=barcodes.ref_oligo)
    return ReporterCounts(dna, rna, counts.paired, barcodes, None if numbers is None else numbers[:, ::-1])


def is_called(columns):
    return np.abs(columns["call"]) == 1


def compute_fdp(columns, regulatory):
    return (is_called(columns) & ~regulatory).sum() / max(is_called(columns).sum(), 1)


def compute_rejection_rate(columns, rows=slice(None)):
    return np.mean(columns["p_value"][rows] < 0.05)
