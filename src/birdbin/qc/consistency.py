"""Checks that reject a reporter assay whose columns cannot describe the same variants."""

import numpy as np

from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.numerics.arrays import Floats, Ints, sum_rows
from birdbin.qc.sample_faults import MIN_VARIANTS

_MIN_EXPECTED_READS = 10  # a variant lacks such an allele with probability under 1e-4 by sampling
_MIN_FREQUENCY = 0.01  # a rarer allele may be absent because few molecules were captured
_MIN_ROWS, _BLOCK_SIZE, _MAX_BLOCK_COUNT = 50, 400, 25
_OFFSETS = (-2, -1, 1, 2)
_MIN_Z_SCORE = 5.0  # of a difference between correlations; a file makes at most 100 such comparisons
_MIN_MATCHED_CORRELATION = 0.3  # of log reads. Activity lowers it, but real assays have 0.5 or more.
_MIN_LOG_SD = 0.2  # beyond sampling. Without such variation, the order of the rows cannot be checked.


def check_consistency(counts: ReporterCounts, name: str) -> None:
    """Raise `InvalidInputError` if the input `name` lacks an allele, or its DNA and RNA rows do not match.

    `counts` holds the variants with reads, in the order of the input.
    """
    _check_allele_columns(counts, name)
    if len(counts) < _MIN_ROWS:
        return
    if cause := _find_row_offset(counts.totals) or _find_unrelated_rows(counts.totals):
        raise InvalidInputError(
            f"{name}: the rows of the RNA columns ({format_list(counts.rna.names, 8)}) do not match those of "
            f"the DNA columns ({format_list(counts.dna.names, 8)}). {cause} Check that no block of columns "
            "was shifted, sorted or pasted separately."
        )


def _check_allele_columns(counts: ReporterCounts, name: str) -> None:
    """Reject the samples without any read of an allele that the other library type predicts in many rows."""
    columns = []
    for reads, other in ((counts.dna, counts.totals[:, 2:]), (counts.rna, counts.totals[:, :2])):
        matrices = reads.compact_alt_counts, reads.compact_ref_counts
        for index, allele in enumerate(("alt", "ref")):
            for sample in np.flatnonzero(sum_rows(matrices[index].T) == 0):
                frequency = other[:, index] / other.sum(1)
                expected = np.minimum(matrices[1 - index][:, sample] * frequency, other[:, index])
                if np.sum((expected >= _MIN_EXPECTED_READS) & (frequency >= _MIN_FREQUENCY)) >= MIN_VARIANTS:
                    columns.append(f"{reads.names[sample]}_{allele}")
    if columns:
        raise InvalidInputError(
            f"{name}: every count of {format_list(columns)} is 0, although the other samples have reads of "
            "that allele, so every variant would appear to have an effect. Correct or remove those columns."
        )


def _find_row_offset(totals: Ints) -> str | None:
    """Describe the first block of rows whose RNA matches the DNA of neighbouring rows better than its own."""
    last_start = max(len(totals) - _BLOCK_SIZE, 0)
    for start in np.linspace(
        0, last_start, min(2 * last_start // _BLOCK_SIZE + 1, _MAX_BLOCK_COUNT), dtype=int
    ):
        log_reads = np.log1p(totals[start : start + _BLOCK_SIZE])
        log_reads -= log_reads.mean(0)
        dna, rna = log_reads[:, :2], log_reads[:, 2:]
        aligned = _compute_fisher_z(dna, rna)
        shifted = {offset: _compute_fisher_z(dna, np.roll(rna, -offset, axis=0)) for offset in _OFFSETS}
        offset = max(shifted, key=shifted.__getitem__)
        if (shifted[offset] - max(aligned, 0)) * np.sqrt(len(dna) / 2) > _MIN_Z_SCORE:
            return (
                f"Among variants {start + 1:,} to {start + len(dna):,}, a variant's DNA predicts the RNA "
                f"{abs(offset)} row{'s' * (abs(offset) > 1)} {'below' if offset > 0 else 'above'} it "
                f"(r = {np.tanh(shifted[offset]):.2f}) better than its own (r = {np.tanh(aligned):z.2f})."
            )
    return None


def _find_unrelated_rows(totals: Ints) -> str | None:
    """Describe a library whose abundances and allele ratios vary widely, but independently in DNA and RNA."""
    reads = totals[:: max(len(totals) // (_BLOCK_SIZE * _MAX_BLOCK_COUNT), 1)] + 0.5
    alt, ref = reads[:, ::2], reads[:, 1::2]
    for values, variances in ((np.log(alt + ref), 1 / (alt + ref)), (np.log(alt / ref), 1 / alt + 1 / ref)):
        is_variable = values.var(0) > 2 * variances.mean(0) + _MIN_LOG_SD**2
        z_score = _compute_fisher_z(*(values - values.mean(0)).T)
        if (
            not is_variable.all()
            or np.tanh(abs(z_score) + 3 / np.sqrt(len(reads))) > _MIN_MATCHED_CORRELATION
        ):
            return None
    return "Abundances and allele ratios vary widely in both, yet are uncorrelated between them."


def _compute_fisher_z(first: Floats, second: Floats) -> float:
    """Return Fisher's transform of the correlation of two centred arrays, or 0 if one is constant."""
    correlation = np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9)
    return float(np.arctanh(np.clip(correlation, -0.9999, 0.9999)))
