"""Read counts at heterozygous sites."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.immutable import ImmutableArrays
from birdbin.numerics.arrays import Bools, Floats, Ints, Rows


@dataclass(frozen=True)
class SiteCounts(ImmutableArrays):
    """Allele counts and annotations of sites. An annotation has shape ``(site_count,)``, or is None.

    Attributes
    ----------
    reads
        `reads.alt` is the counted allele: the alternative, or the maternal where the input names parents.
    chromosome
        An integer code for each chromosome name.
    position
        1-based.
    expected
        The counted allele's fraction in genomic DNA; NaN where unknown.
    genomic_reads
        The genomic DNA reads from which `expected` was estimated.
    dosage
        Major over minor copy number, with unknown direction; NaN where unknown.
    haplotype
        +1 or -1 for the haplotype that carries the counted allele; 0 if unphased.
    phase_set
        Haplotypes are comparable only within one phase set.
    counts_reference
        Whether the counted allele is the genome's reference allele, for input that names parents.
    heterozygous_probability
        The probability that the genotype is heterozygous, from genotyping alone; NaN where unknown.
    """

    reads: AlleleCountMatrix
    chromosome: Ints | None = None
    position: Ints | None = None
    expected: Floats | None = None
    genomic_reads: Floats | None = None
    dosage: Floats | None = None
    haplotype: Ints | None = None
    phase_set: Ints | None = None
    counts_reference: Bools | None = None
    heterozygous_probability: Floats | None = None

    def __len__(self) -> int:
        return len(self.reads)

    def take(self, rows: Rows) -> Self:
        """Return the counts and annotations of the sites `rows`."""
        arrays = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, reads=self.reads.take(rows), **arrays)
