"""A canonical allele orientation, so that swapping the alleles of the input mirrors the result exactly."""

from dataclasses import replace

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.sites import SiteCounts
from birdbin.numerics.arrays import Bools, Columns


def orient_alleles(counts: SiteCounts) -> tuple[SiteCounts, Bools, bool]:
    """Count the reference or the alternative allele at every site: whichever has fewer reads in total.

    Also return a mask of the flipped sites, and whether the counted allele is now the reference.
    """
    flipped = np.zeros(len(counts), bool) if counts.counts_reference is None else counts.counts_reference
    excess = counts.reads.alt.sum(1) - counts.reads.ref.sum(1)
    excess = np.where(flipped, -excess, excess).astype(np.float64)
    mirrored = bool((excess.sum() or (excess**3).sum()) > 0)
    flipped = flipped ^ mirrored

    ref, alt, rows = counts.reads.ref, counts.reads.alt, flipped[:, None]
    oriented = replace(
        counts,
        reads=AlleleCountMatrix(np.where(rows, alt, ref), np.where(rows, ref, alt), counts.reads.names),
        expected=None if counts.expected is None else np.where(flipped, 1 - counts.expected, counts.expected),
        haplotype=None if counts.haplotype is None else np.where(flipped, -1, 1) * counts.haplotype,
        counts_reference=None,
    )
    return oriented, flipped, mirrored


def restore_orientation(fractions: Columns, flipped: Bools) -> Columns:
    """Convert `fractions` back to the allele that the input counts."""
    opposite = {"fraction_low": "fraction_high", "fraction_high": "fraction_low"}
    return {
        name: np.where(flipped, 1 - fractions[opposite.get(name, name)], values)
        for name, values in fractions.items()
    }
