"""Quality control of a reporter assay, on a subsample of its variants."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from birdbin.data.samples import Material
from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.empirical_bayes.replicate_groups import AssayGroups
from birdbin.models.bird.empirical_bayes.training_subset import take_systematic_sample
from birdbin.models.calling import call_effects, has_reads
from birdbin.models.registry import EFFECT_METHODS
from birdbin.numerics.arrays import Columns
from birdbin.options.effects import EffectTest
from birdbin.qc.correlation import compute_correlations, concatenate_samples
from birdbin.qc.overdispersion import InflationCurve, estimate_inflation_by_depth
from birdbin.qc.sample_faults import SampleChecks, check_samples

MAX_CHECKED_VARIANTS = 4_000
MAX_REFITTED_VARIANTS = 600  # in the null test of a method that estimates hyperparameters
MAX_CORRELATED_SAMPLES = 120  # the matrix is quadratic in size
P_VALUE_BIN_COUNT = 20


class SampleCorrelations(TypedDict, closed=True):
    """Sample names, and the matrix of correlations of their log allele ratios."""

    samples: list[str]
    correlation: list[list[float | None]]


class ReplicateNullTest(TypedDict, closed=True):
    """A test between two ``groups`` of replicates of one ``material``. ``p_values`` is a histogram."""

    material: Material
    groups: list[list[str]]
    tested: int
    called: int
    p_values: list[int] | None


@dataclass(frozen=True)
class ReplicateChecks:
    """The checks of one condition. `inflation_curves` has the library types that have replicates."""

    samples: SampleChecks
    inflation_curves: dict[str, InflationCurve]


@dataclass(frozen=True)
class QualityReport:
    """The checks of each condition, the correlations of all samples, and the first condition's null test."""

    conditions: list[ReplicateChecks]
    correlations: SampleCorrelations
    null_test: ReplicateNullTest | None


def subsample_variants(counts: ReporterCounts) -> ReporterCounts:
    """Return the summed counts of at most `MAX_CHECKED_VARIANTS` variants, independently of row order."""
    rows = take_systematic_sample(counts.order, MAX_CHECKED_VARIANTS)
    return ReporterCounts(counts.dna.take(rows), counts.rna.take(rows))


def run_quality_control(
    conditions: Sequence[ReporterCounts], all_samples: ReporterCounts, test: EffectTest
) -> QualityReport:
    """Run every check.

    Parameters
    ----------
    conditions
        The output of `subsample_variants` for each condition, with the control first.
    all_samples
        Its output for the samples of all conditions together.
    test
        The method and thresholds of the null test.
    """
    return QualityReport(
        [check_replicates(counts) for counts in conditions],
        compute_sample_correlations(all_samples),
        run_replicate_null_test(conditions[0], test),
    )


def check_replicates(counts: ReporterCounts) -> ReplicateChecks:
    """Check each sample, and estimate how overdispersion depends on depth."""
    curves = {"DNA": estimate_inflation_by_depth(counts.dna), "RNA": estimate_inflation_by_depth(counts.rna)}
    return ReplicateChecks(check_samples(counts), {name: curve for name, curve in curves.items() if curve})


def compute_sample_correlations(counts: ReporterCounts) -> SampleCorrelations:
    """Correlate the log allele ratios of at most `MAX_CORRELATED_SAMPLES` samples."""
    reads = concatenate_samples(counts.dna, counts.rna)
    reads = reads.select(take_systematic_sample(np.arange(len(reads.names)), MAX_CORRELATED_SAMPLES).tolist())
    matrix = compute_correlations(reads).round(4)
    rows = [[None if np.isnan(value) else value for value in row] for row in matrix.tolist()]
    return SampleCorrelations(samples=list(reads.names), correlation=rows)


def run_replicate_null_test(counts: ReporterCounts, test: EffectTest) -> ReplicateNullTest | None:
    """Test the odd against the even replicates of the RNA, or else of the DNA, so that every call is false.

    Return None if neither has two replicates, or if the method makes no calls.
    """
    method = EFFECT_METHODS[test.method]
    if not {"fdr", "threshold"}.intersection(method.accepted_options):
        return None
    # Barcode effects cancel between replicates. An empirical null or a shift would only hide false calls.
    update = {"method": method.deterministic_equivalent or test.method, "barcodes": "none", "center": "none"}
    test = test.model_copy(update=update)
    if method.is_adaptive:
        counts = counts.take(take_systematic_sample(counts.order, MAX_REFITTED_VARIANTS))
        counts = AssayGroups.detect(counts).merge(counts)
    material: Material
    for material in ("RNA", "DNA"):
        reads = counts.rna if material == "RNA" else counts.dna
        nonempty = np.flatnonzero(reads.total.any(axis=0)).tolist()
        halves = ReporterCounts(reads.select(nonempty[::2]), reads.select(nonempty[1::2]))
        if has_reads(halves).any():
            columns = call_effects(halves, test)
            return ReplicateNullTest(
                material=material,
                groups=[list(halves.dna.names), list(halves.rna.names)],
                tested=int(np.count_nonzero(~np.isnan(columns["call"]))),
                called=int(np.count_nonzero(np.abs(columns["call"]) == 1)),
                p_values=compute_p_value_histogram(columns, test),
            )
    return None


def compute_p_value_histogram(columns: Columns, test: EffectTest) -> list[int] | None:
    """Count the p-values in equal bins of [0, 1]. Return None if the method of `test` has no p-values."""
    if "fdr" not in EFFECT_METHODS[test.method].accepted_options:
        return None
    return list(np.histogram(columns["p_value"], P_VALUE_BIN_COUNT, range=(0, 1))[0].tolist())
