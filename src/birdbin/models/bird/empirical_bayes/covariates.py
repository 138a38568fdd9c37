"""Properties of a variant that predict its null variance or its prior, and not its allelic ratio."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from birdbin.data.variants import ReporterCounts
from birdbin.numerics.arrays import Floats, Ints, Rows


@dataclass(frozen=True)
class Covariates:
    """The totals of each condition, as in `ReporterCounts.totals`, and the barcodes of each allele."""

    totals: tuple[Ints, ...]
    barcodes_per_allele: Ints | None

    @classmethod
    def from_counts(cls, *conditions: ReporterCounts) -> Self:
        """Collect the covariates of `conditions`, which have matched rows."""
        numbers = [item.barcodes_per_allele for item in conditions if item.barcodes_per_allele is not None]
        return cls(
            tuple(counts.totals for counts in conditions), np.minimum.reduce(numbers) if numbers else None
        )

    def take(self, rows: Rows) -> Self:
        """Return the covariates of the variants `rows`."""
        numbers = None if self.barcodes_per_allele is None else self.barcodes_per_allele[rows]
        return type(self)(tuple(totals[rows] for totals in self.totals), numbers)

    @property
    def log_activity(self) -> Floats:
        """The log of RNA over DNA reads of both alleles. The test conditions on these totals."""
        ratios = [(totals[:, 2] + totals[:, 3]) / (totals[:, 0] + totals[:, 1]) for totals in self.totals]
        return np.log(np.mean(ratios, axis=0))

    @property
    def inverse_abundance(self) -> Floats:
        """1 / ref + 1 / alt DNA reads. An allele's DNA reads are roughly proportional to its barcodes."""
        values: Floats = (1 / (self.totals[0][:, :2] + 1)).sum(1)
        return values

    @property
    def inverse_barcode_count(self) -> Floats | None:
        """1 / ref + 1 / alt barcodes, if their numbers are known."""
        if self.barcodes_per_allele is None:
            return None
        values: Floats = (1 / np.maximum(self.barcodes_per_allele, 1)).sum(1)
        return values
