"""Each variant as a 2 × 2 table. `tables` has shape ``(variant_count, 4)``: DNA alt, ref, RNA alt, ref."""

import numpy as np

from birdbin.numerics.arrays import Bools, Columns, Ints


def has_both_alleles(tables: Ints) -> Bools:
    """Return whether each variant has a read of each allele, in DNA or RNA."""
    return np.logical_and(tables[:, 0] + tables[:, 2] > 0, tables[:, 1] + tables[:, 3] > 0)


def estimate_log2_ratio(tables: Ints) -> Columns:
    """Return the log2 odds ratio of the alt allele, RNA over DNA, and its binomial standard error.

    A table with an empty cell gets the Haldane–Anscombe correction of 0.5 in every cell. Both columns are
    NaN where an allele has no reads.
    """
    dna_alt, dna_ref, rna_alt, rna_ref = (tables + 0.5 * (tables == 0).any(axis=1, keepdims=True)).T
    nan_mask = np.where(has_both_alleles(tables), 1, np.nan)
    variance = 1 / dna_alt + 1 / dna_ref + 1 / rna_alt + 1 / rna_ref
    return {
        "log2_ratio": np.log2(rna_alt * dna_ref / (dna_alt * rna_ref)) * nan_mask,
        "log2_ratio_se": np.sqrt(variance) / np.log(2) * nan_mask,
    }
