"""What a reader returns: a sample table, counts, row annotations and input metadata."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from birdbin.data.elements import ElementDataset
from birdbin.data.metadata import InputMetadata
from birdbin.data.samples import SampleTable
from birdbin.data.sites import SiteCounts
from birdbin.data.variants import ReporterCounts
from birdbin.numerics.arrays import Ints

type Source = str | Path | pl.DataFrame | Any
"""A path, ``-`` for standard input, or a polars or pandas frame."""


@dataclass(frozen=True)
class ReporterDataset:
    """The variants of a reporter assay, in input order.

    Attributes
    ----------
    rows
        ``variant``, ``status`` (``ok``, or why reading excluded the row), then the passthrough columns.
    counts
        One row for each of `rows`.
    metadata
        How the input was interpreted.
    samples
        One row for each DNA column of `counts`, then one for each RNA column.
    variant_keys
        Equal for the same variant in any file; null for a row without an ID.
    elements, allele_elements
        On request, and if the input has rows of oligos: all elements, and the index among them of each
        variant's ref and alt, with shape ``(2, variant_count)`` and -1 for none. An allele of several oligos
        has the index of its first.
    """

    rows: pl.DataFrame
    counts: ReporterCounts
    metadata: InputMetadata
    samples: SampleTable
    variant_keys: pl.Series | None = None
    elements: ElementDataset | None = None
    allele_elements: Ints | None = None

    def compact(self) -> Self:
        """Return only what the result table needs, to keep while the tasks run."""
        return replace(
            self, counts=self.counts.compact(), variant_keys=None, elements=None, allele_elements=None
        )


@dataclass(frozen=True)
class SiteDataset:
    """Heterozygous sites, with one row for each site and sample. Every series has one value for each row.

    Attributes
    ----------
    rows
        The passthrough columns, ``status`` and ``allele``.
    counts
        One row for each of `rows`, and one column for each replicate of a sample.
    metadata
        How the input was interpreted.
    samples
        One row for each sample. An input that names none is one sample, named after the input.
    sample_names
        The sample of each row; None if the input names none.
    regions, chromosomes
        The gene or peak, and the chromosome name.
    site_keys
        Equal for the same site in any sample or file.
    """

    rows: pl.DataFrame
    counts: SiteCounts
    metadata: InputMetadata
    samples: SampleTable
    sample_names: pl.Series | None = None
    regions: pl.Series | None = None
    chromosomes: pl.Series | None = None
    site_keys: pl.Series | None = None
