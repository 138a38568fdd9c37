"""Correlation of allele ratios between samples, and detection of samples whose alleles are swapped."""

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.numerics.arrays import Bools, Floats

Z_THRESHOLD = 4.0
"""The number of standard errors at which a sample check counts a difference as real."""


def concatenate_samples(*matrices: AlleleCountMatrix) -> AlleleCountMatrix:
    """Return the samples of all `matrices`, which have the same rows, as one matrix."""
    ref, alt = np.hstack([matrix.ref for matrix in matrices]), np.hstack([matrix.alt for matrix in matrices])
    return AlleleCountMatrix(ref, alt, tuple(name for matrix in matrices for name in matrix.names))


def compute_correlations(reads: AlleleCountMatrix) -> Floats:
    """Return Pearson's correlations of log(alt / ref), with shape ``(sample_count, sample_count)``.

    Each pair uses the rows where both samples have reads. It is NaN with under 3 such rows, or no variance.
    """
    has_reads = (reads.total > 0).astype(np.float64)
    log_odds = _compute_log_odds(reads) * has_reads
    with np.errstate(all="ignore"):
        row_counts = has_reads.T @ has_reads
        mean = log_odds.T @ has_reads / row_counts
        variance = (log_odds**2).T @ has_reads / row_counts - mean**2
        variance[(variance < 1e-9) | (row_counts < 3)] = np.nan
        covariance = log_odds.T @ log_odds / row_counts - mean * mean.T
        return np.clip(covariance / np.sqrt(variance * variance.T), -1, 1)


def detect_swapped_alleles(reads: AlleleCountMatrix, is_rna: Bools, is_valid: Bools) -> Bools:
    """Flag the samples whose major allele is the minor allele of the majority of samples.

    Parameters
    ----------
    reads
        All samples.
    is_rna
        The library type of each sample. In a tie, the orientation of the DNA is taken as correct.
    is_valid
        The samples to compare. This mask, `is_rna` and the result have shape ``(sample_count,)``.
    """
    log_odds = _compute_log_odds(reads)
    weight = np.sqrt(reads.ref * (reads.alt / np.maximum(reads.total, 1)) + 0.25)
    weight *= (reads.total > 0) & is_valid
    concordance = _test_sign_concordance(log_odds * weight)
    vote_weight = np.where(is_rna, 1, 1.01)
    reference = np.argmax(concordance @ vote_weight + vote_weight)
    is_swapped: Bools = concordance[reference] < 0
    for group in (is_rna & is_valid, ~is_rna & is_valid):
        # A large effect common to all variants also flips the signs of a library type, but preserves ranks.
        if is_swapped[group].all():
            centred = log_odds - np.median(log_odds, axis=0)
            is_swapped[group] = _test_sign_concordance(centred * weight)[reference, group] < 0
    return is_swapped


def has_opposite_alleles(first: AlleleCountMatrix, second: AlleleCountMatrix) -> bool:
    """Return whether two libraries of the same variants disagree on which allele is the reference."""
    reads = concatenate_samples(first.pool(), second.pool())
    return bool(detect_swapped_alleles(reads, np.array([False, True]), np.ones(2, bool)).any())


def _compute_log_odds(reads: AlleleCountMatrix) -> Floats:
    return np.log((reads.alt + 0.5) / (reads.ref + 0.5))


def _test_sign_concordance(z_scores: Floats) -> Floats:
    """Return for each pair of columns +1 if their signs agree significantly, −1 if they disagree, else 0."""
    z_scores = np.clip(z_scores, -5, 5)
    products, standard_error = z_scores.T @ z_scores, np.sqrt((z_scores**2).T @ z_scores**2)
    np.fill_diagonal(products, 0)
    return np.sign(products) * (np.abs(products) > Z_THRESHOLD * standard_error)
