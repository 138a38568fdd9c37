"""Read counts of the elements (oligos) of a reporter assay, before they are paired into variants."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from birdbin.data.immutable import ImmutableArrays
from birdbin.data.metadata import InputMetadata
from birdbin.data.samples import SampleTable
from birdbin.numerics.arrays import Bools, Ints


@dataclass(frozen=True)
class ElementBarcodeCounts(ImmutableArrays):
    """Read counts of each barcode.

    Attributes
    ----------
    element
        The element index of each barcode, with shape ``(barcode_count,)``.
    dna, rna
        Counts with shape ``(barcode_count, replicate_count)``.
    """

    element: Ints
    dna: Ints
    rna: Ints


@dataclass(frozen=True)
class ElementCounts(ImmutableArrays):
    """Read counts of each element in the plasmid DNA and in the RNA transcribed from it.

    Attributes
    ----------
    dna, rna
        Counts summed over barcodes, with shape ``(element_count, replicate_count)``.
    is_dna_missing, is_rna_missing
        With the same shapes, true where the input has no value. The count is 0 there, but was not measured.
    paired
        Whether DNA replicate ``i`` and RNA replicate ``i`` came from the same cells.
    barcodes
        The counts before summing, if the input has them.
    barcodes_per_element
        The number of barcodes, with shape ``(element_count,)``, if known.
    """

    dna: Ints
    rna: Ints
    is_dna_missing: Bools
    is_rna_missing: Bools
    paired: bool = False
    barcodes: ElementBarcodeCounts | None = None
    barcodes_per_element: Ints | None = None

    @classmethod
    def from_barcodes(cls, barcodes: ElementBarcodeCounts, element_count: int, paired: bool) -> Self:
        """Sum `barcodes` by element. A barcode that a replicate lacks has 0 reads, so no sum is missing."""
        dna, rna = (
            np.zeros((counts.shape[1], element_count), np.int64).T for counts in (barcodes.dna, barcodes.rna)
        )
        for total, column in zip([*dna.T, *rna.T], [*barcodes.dna.T, *barcodes.rna.T], strict=True):
            np.add.at(total, barcodes.element, column)
        per_element = np.bincount(barcodes.element, minlength=element_count)
        return cls(
            dna, rna, np.zeros(dna.shape, bool), np.zeros(rna.shape, bool), paired, barcodes, per_element
        )

    def __len__(self) -> int:
        return len(self.dna)


@dataclass(frozen=True)
class ElementDataset:
    """All elements of a reporter assay, whether or not they are alleles of a variant.

    Attributes
    ----------
    rows
        ``element``, a unique name, then the passthrough columns.
    counts
        One row for each of `rows`.
    metadata
        How the input was interpreted.
    samples
        One row for each DNA column of `counts`, then one for each RNA column.
    """

    rows: pl.DataFrame
    counts: ElementCounts
    metadata: InputMetadata
    samples: SampleTable
