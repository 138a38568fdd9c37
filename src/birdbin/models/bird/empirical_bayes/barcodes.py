"""Effects from barcode-level counts.

Barcodes are an allele's independent replicates, since a barcode's effect is the same in every sample. An
oligo's activity solves the estimating equation Σ (rna − activity · dna) / scale = 0 over its barcodes, where
scale grows with the barcode's reads. Shallow barcodes are thus weighted by their reads, deep ones equally,
and every barcode has bounded influence.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from birdbin.data.variants import BarcodeCounts
from birdbin.models.bird.empirical_bayes.contrasts import Contrast, estimate_residual_correlation
from birdbin.models.bird.empirical_bayes.dispersion import CountModel
from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.numerics.arrays import Floats, Ints
from birdbin.numerics.compiled import compile_inline, compile_kernel

_ITERATION_COUNT = 14
_MISSING_VARIANCE = 100.0  # of an allele without barcodes


class _Activities(NamedTuple):
    """Estimates with shape ``(oligo_count,)``."""

    log_activity: Floats
    variance: Floats  # the sandwich estimate
    max_variance_term: Floats  # the largest contribution of one barcode to `variance`
    weight: Floats  # the sum of the barcodes' weights


def has_enough_barcodes(barcodes: BarcodeCounts) -> bool:
    """Return whether the median oligo has enough barcodes with DNA reads to estimate their variance."""
    counts = np.bincount(barcodes.oligo, barcodes.dna.any(axis=1))
    return bool(counts.any() and np.median(counts[counts > 0]) >= Tuning.MIN_BARCODES)


def estimate_barcode_effects(barcodes: BarcodeCounts) -> Estimates:
    """Return each variant's log ratio of alt to ref activity. An allele without barcodes is uninformative."""
    has_reads = barcodes.dna.any(axis=1) | barcodes.rna.any(axis=1)
    labels, oligo = np.unique(barcodes.oligo[has_reads], return_inverse=True)
    pooled = oligo, barcodes.dna.sum(1, dtype=float)[has_reads], barcodes.rna.sum(1, dtype=float)[has_reads]
    fits = (_estimate_activities(*pooled, half_depth) for half_depth in Tuning.BARCODE_HALF_DEPTHS)
    activities = _moderate_variances(min(fits, key=lambda fit: np.mean(np.sqrt(fit.variance))), *pooled)

    def get_activities(requested: Ints) -> Estimates:
        rows = np.minimum(np.searchsorted(labels, requested), len(labels) - 1)
        nearest = activities.take(rows)
        variance = np.where(labels[rows] == requested, nearest.variance, _MISSING_VARIANCE)
        return nearest._replace(variance=variance)

    return get_activities(barcodes.alt_oligo).subtract(get_activities(barcodes.ref_oligo))


def estimate_shared_variance(barcodes: BarcodeCounts, contrast: Contrast, training_rows: Ints) -> Floats:
    """Return each variant's variance between replicates that is common to an allele's barcodes.

    The variance between barcodes omits it. Each oligo's barcodes are partitioned into halves, and the
    Spearman-Brown formula converts the halves' residual correlation into a fraction of the total variance.
    """
    ref, alt = barcodes.ref_oligo[training_rows], barcodes.alt_oligo[training_rows]
    rows = np.flatnonzero(np.isin(barcodes.oligo, [ref, alt]))
    # The parity of the total is independent of the order of rows and of replicates.
    is_odd = (barcodes.dna[rows].sum(1) + barcodes.rna[rows].sum(1)) % 2 == 1

    def estimate_fraction(model: CountModel, counts: Ints) -> float:
        size = max(ref.max(), alt.max()) + 2  # the last bin is empty, for the alleles with oligo index -1
        halves = []
        for half in (rows[~is_odd], rows[is_odd]):
            sums = np.stack([np.bincount(barcodes.oligo[half], column, size) for column in counts[half].T], 1)
            reads = model.reads.with_counts(sums[ref], sums[alt])
            halves.append(replace(model.take(training_rows), reads=reads))
        correlation = max(estimate_residual_correlation(*halves), 0)
        return 2 * correlation / (1 + correlation)

    dna_fraction = estimate_fraction(contrast.denominator, barcodes.dna)
    fractions = np.array([dna_fraction, estimate_fraction(contrast.numerator, barcodes.rna)])
    return fractions @ contrast.variances if fractions.any() else np.zeros(len(barcodes.ref_oligo))


def _estimate_activities(oligo: Ints, dna: Floats, rna: Floats, half_depth: float) -> _Activities:
    log_activity = np.log(np.bincount(oligo, rna) + 0.5) - np.log(np.bincount(oligo, dna) + 0.5)
    for _ in range(_ITERATION_COUNT):
        score, information = _sum_scores(oligo, dna, rna, np.exp(log_activity), half_depth)
        log_activity += np.clip(score / information, -1, 1)
    sums = _sum_variance_terms(oligo, dna, rna, np.exp(log_activity), half_depth, information)
    return _Activities(log_activity, *sums)


@compile_inline
def _compute_score(dna: float, rna: float, activity: float, half_depth: float) -> tuple[float, float, float]:
    """Return a barcode's score, its negative derivative in log activity, and the barcode's weight."""
    expected = activity * dna
    reads = (rna + expected) / 2
    scale = half_depth * (1 + activity) + reads
    score = (rna - expected) / scale
    return score, (expected + score * (half_depth * activity + expected / 2)) / scale, reads / scale


@compile_kernel
def _sum_scores(oligo: Ints, dna: Floats, rna: Floats, activity: Floats, half_depth: float) -> Floats:
    """Return each oligo's score and information, with shape ``(2, oligo_count)``."""
    sums = np.empty((2, len(activity)))
    for index in range(len(activity)):
        # Pseudo-counts of 0.5 keep the activity finite without DNA or RNA reads.
        sums[0, index], sums[1, index], _ = _compute_score(0.5, 0.5, activity[index], half_depth)
    for barcode, index in enumerate(oligo):
        score, information, _ = _compute_score(dna[barcode], rna[barcode], activity[index], half_depth)
        sums[0, index] += score
        sums[1, index] += information
    return sums


@compile_kernel
def _sum_variance_terms(
    oligo: Ints, dna: Floats, rna: Floats, activity: Floats, half_depth: float, information: Floats
) -> Floats:
    """Return the last three fields of `_Activities`, with each squared score corrected for leverage."""
    sums = np.zeros((3, len(activity)))
    for barcode, index in enumerate(oligo):
        score, contribution, weight = _compute_score(dna[barcode], rna[barcode], activity[index], half_depth)
        total = information[index]
        term = score * score / (total * max(total - contribution, 0.1 * total))
        sums[0, index] += term
        sums[1, index] = max(sums[1, index], term)
        sums[2, index] += weight
    return sums


def _moderate_variances(fit: _Activities, oligo: Ints, dna: Floats, rna: Floats) -> Estimates:
    """Shrink each oligo's variance between barcodes towards a trend in activity and depth."""
    barcode_count, dna_reads, rna_reads = (np.bincount(oligo, reads) for reads in (None, dna, rna))
    df = barcode_count.astype(np.float64) - 1
    unit_variance = 1 / np.maximum(fit.weight, 1e-6)
    log_depth = np.log((dna_reads + 0.5) / barcode_count)
    covariates = np.column_stack([np.ones(len(df)), fit.log_activity, log_depth])
    trend, prior_df = _fit_variance_trend(covariates, fit.variance / unit_variance, df)
    variance = (prior_df * trend * unit_variance + df * fit.variance) / (prior_df + df)
    poisson_variance = 1 / (dna_reads + 0.5) + 1 / (rna_reads + 0.5)
    variance = np.max([variance, poisson_variance, fit.max_variance_term], axis=0)
    # A few barcodes cannot outweigh an outlier, so they get heavy tails.
    return Estimates(fit.log_activity, variance, np.minimum(df + prior_df, barcode_count**2.0))


def _fit_variance_trend(covariates: Floats, variances: Floats, df: Floats) -> tuple[Floats, float]:
    """Return the fitted values of a ridge gamma regression, and a moment estimate of the prior df."""
    centred = covariates - np.average(covariates, axis=0, weights=df) * [0, 1, 1]
    curvature = centred.T * df @ centred + np.diag([0, 8.0, 8.0])
    coefficients = np.array([np.log(np.average(variances, weights=df) + 1e-12), 0, 0])
    for _ in range(_ITERATION_COUNT):
        ratio = np.minimum(variances / np.exp(centred @ coefficients), 10)
        gradient = centred.T @ (df * (ratio - 1)) - coefficients * [0, 8, 8]
        coefficients += np.clip(np.linalg.solve(curvature, gradient), -1, 1)
    excess_variance = np.average((ratio - 1) ** 2 - 2 / np.maximum(df, 1), weights=df)
    prior_df = min(2 / max(excess_variance, 1e-6), Tuning.MAX_BARCODE_PRIOR_DF, df.sum() - df.max())
    return np.exp(centred @ coefficients), float(max(prior_df, 1))
