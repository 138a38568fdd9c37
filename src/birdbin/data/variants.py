"""Read counts of the variants of a reporter assay."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix, order_by_content
from birdbin.data.immutable import ImmutableArrays, make_read_only
from birdbin.numerics.arrays import Ints, Rows, sum_rows


@dataclass(frozen=True)
class BarcodeCounts(ImmutableArrays):
    """Read counts of each barcode. Barcodes belong to oligos, since variants may share a reference oligo.

    Attributes
    ----------
    oligo
        The oligo index of each barcode, with shape ``(barcode_count,)``.
    dna, rna
        Counts with shape ``(barcode_count, replicate_count)``.
    ref_oligo, alt_oligo
        The oligo index of each variant's allele, or -1 where it has no barcode.
    """

    oligo: Ints
    dna: Ints
    rna: Ints
    ref_oligo: Ints
    alt_oligo: Ints


@dataclass(frozen=True)
class ReporterCounts(ImmutableArrays):
    """Allele counts of each variant in the plasmid DNA and in the RNA transcribed from it.

    Attributes
    ----------
    dna, rna
        Counts summed over barcodes.
    paired
        Whether DNA replicate ``i`` and RNA replicate ``i`` came from the same cells.
    barcodes
        The counts before summing, if the input has them.
    barcodes_per_allele
        The number of ref and of alt barcodes, with shape ``(variant_count, 2)``, if known.
    """

    dna: AlleleCountMatrix
    rna: AlleleCountMatrix
    paired: bool = False
    barcodes: BarcodeCounts | None = None
    barcodes_per_allele: Ints | None = None

    def __len__(self) -> int:
        return len(self.dna)

    def take(self, rows: Rows) -> Self:
        """Return the counts of the variants `rows`."""
        barcodes = self.barcodes and replace(
            self.barcodes, ref_oligo=self.barcodes.ref_oligo[rows], alt_oligo=self.barcodes.alt_oligo[rows]
        )
        per_allele = None if self.barcodes_per_allele is None else self.barcodes_per_allele[rows]
        return type(self)(self.dna.take(rows), self.rna.take(rows), self.paired, barcodes, per_allele)

    def compact(self) -> Self:
        """Return the sums in the smallest integer type, without `barcodes`."""
        return replace(self, dna=self.dna.compact(), rna=self.rna.compact(), barcodes=None)

    @cached_property
    def totals(self) -> Ints:
        """Sums over replicates, with shape ``(variant_count, 4)``: DNA alt, DNA ref, RNA alt, RNA ref."""
        totals = np.empty((len(self), 4), np.int64, order="F")
        for index, matrix in enumerate((self.dna, self.rna)):
            totals[:, 2 * index] = sum_rows(matrix.compact_alt_counts)
            totals[:, 2 * index + 1] = sum_rows(matrix.compact_ref_counts)
        return make_read_only(totals)

    @cached_property
    def order(self) -> Ints:
        """The variant indices as `order_by_content` permutes them."""
        return make_read_only(order_by_content(self.dna, self.rna))
