"""The regression of each element's RNA reads on a design, relative to its DNA reads."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from birdbin.data.elements import ElementCounts
from birdbin.errors import InvalidInputError
from birdbin.models.activity.barcodes import BarcodeFit, fit_barcodes
from birdbin.models.glm.design import Design
from birdbin.models.glm.families import BinomialObservations
from birdbin.models.glm.libraries import DnaLibraries, SampleSubset, add_variances
from birdbin.models.glm.regression import ContrastEstimates, Regression
from birdbin.numerics.arrays import Bools, Floats, sum_rows

# A count is Poisson if it is binomial against this many times its expectation.
_POISSON_LIMIT = 1e5
_MAX_SIZE_FACTOR_ROWS = 20_000


@dataclass(frozen=True)
class ElementRatios:
    """The counts of the elements that have DNA reads, with barcodes reduced to weighted sums.

    Attributes
    ----------
    is_measured
        The mask of those elements among all.
    dna, rna
        Their reads in each sample, with NaN where the input has no value.
    libraries
        Which DNA belongs to which RNA.
    barcodes
        The fit of all elements' barcodes, if the input has them.
    """

    is_measured: Bools
    dna: Floats
    rna: Floats
    libraries: DnaLibraries
    barcodes: BarcodeFit | None

    @classmethod
    def from_counts(cls, counts: ElementCounts, subset: SampleSubset) -> Self:
        """Select the samples of `subset`. A barcode has one weight in all, so that its effect can cancel."""
        dna = np.where(counts.is_dna_missing, np.nan, counts.dna)[:, subset.dna]
        rna = np.where(counts.is_rna_missing, np.nan, counts.rna)[:, subset.rna]
        has_dna = subset.libraries.pool(np.nan_to_num(dna)) > 0
        is_measured, fit = (has_dna & ~np.isnan(rna)).any(axis=1), None
        if not is_measured.any():
            raise InvalidInputError(
                "No element has both DNA reads and an RNA count; at least one is required."
            )
        if barcodes := counts.barcodes:
            columns = [barcodes.dna[:, i] for i in subset.dna], [barcodes.rna[:, i] for i in subset.rna]
            dna_totals, rna_totals = (np.asarray(sum(group), float) for group in columns)
            fit = fit_barcodes(barcodes.element, dna_totals, rna_totals, len(counts))
            dna, rna = (
                np.column_stack([np.bincount(barcodes.element, fit.weights * c, len(counts)) for c in group])
                for group in columns
            )
        return cls(is_measured, dna[is_measured], rna[is_measured], subset.libraries, fit)

    @property
    def log2_barcode_sd(self) -> float | None:
        """The standard deviation of log2 activity between an element's barcodes, if the input has them."""
        return None if self.barcodes is None else float(self.barcodes.barcode_sd / np.log(2))

    def compute_expected_reads(self) -> Floats:
        """Return the RNA reads of each element and sample at a typical activity; 0 if it is not measured."""
        dna = self.libraries.pool(np.nan_to_num(self.dna))
        if np.isnan(self.dna).any():  # Scale up to the size of the whole library.
            sizes = np.nansum(self.dna, axis=0, keepdims=True)
            observed = self.libraries.pool(~np.isnan(self.dna) * sizes)
            dna *= self.libraries.pool(sizes) / np.maximum(observed, 1)
        # A paired sample without DNA reads still counts, or the ratio would be selected on its denominator.
        is_present = ~np.isnan(self.rna) & (self.libraries.pool(~np.isnan(self.dna) * 1.0) > 0)
        dna = np.where(is_present & ((dna > 0) | self.libraries.paired), np.maximum(dna, 0.5), 0)
        return dna * estimate_size_factors(np.nan_to_num(self.rna), dna)

    def build_observations(self, expected: Floats, coefficient_count: int) -> BinomialObservations:
        """Return the RNA as observations whose linear predictor is the log of its ratio to `expected`."""
        if not self.libraries.paired:
            return _build_poisson_observations(np.nan_to_num(self.rna), expected, coefficient_count)
        # Given their sum, paired Poisson counts are binomial, which includes the DNA's counting error.
        is_present = expected > 0
        dna, rna = (np.where(is_present, reads, 0) for reads in (self.dna, self.rna))
        offsets = np.log(np.where(is_present, expected, 1) / np.maximum(dna, 0.5))
        return BinomialObservations.from_counts(rna, dna, coefficient_count, offsets)

    def fit_design(self, expected: Floats, design: Design) -> tuple[ContrastEstimates, Regression]:
        """Test the contrasts of `design` in the log of RNA over `expected`, with the error of the DNA."""
        observations = self.build_observations(expected, design.matrix.shape[1])
        regression = Regression.from_observations(observations, design)
        estimates, loadings = (
            regression.estimate_contrasts(observations),
            self.libraries.compute_loadings(design),
        )
        if loadings.any():
            reads, is_present = np.nan_to_num(self.dna), ~np.isnan(self.dna)
            means = is_present * (sum_rows(reads)[:, None] + 0.5)
            dna = _build_poisson_observations(
                reads, means * estimate_size_factors(reads, means), loadings.shape[1]
            )
            estimates = add_variances(estimates, self.libraries.estimate_variances(dna) @ loadings.T**2)
        return estimates, regression


def estimate_size_factors(reads: Floats, exposures: Floats) -> Floats:
    """Return each sample's `reads` per unit of exposure: the median of ratios (Anders and Huber 2010).

    The median is over the half of the rows with most reads, since zeros would bias it.
    """
    factors = (reads.sum(axis=0) + 0.5) / (exposures.sum(axis=0) + 0.5)
    rows = np.flatnonzero((exposures > 0).all(axis=1) & (sum_rows(reads) >= np.median(sum_rows(reads))))
    if len(rows):
        rows = rows[:: -(-len(rows) // _MAX_SIZE_FACTOR_ROWS)]
        log_ratios = np.log((reads[rows] + 0.5) / (exposures[rows] * factors + 0.5))
        factors *= np.exp(np.median(log_ratios - log_ratios.mean(axis=1, keepdims=True), axis=0))
    return np.asarray(factors, float)


def _build_poisson_observations(
    reads: Floats, expected: Floats, coefficient_count: int
) -> BinomialObservations:
    """Add half a read for each coefficient, shared among the samples in proportion to `expected`."""
    shares = expected / np.maximum(sum_rows(expected), np.finfo(float).tiny)[:, None]
    successes = np.where(expected > 0, reads, 0) + coefficient_count / 2 * shares
    offsets = np.broadcast_to(-np.log(_POISSON_LIMIT), reads.shape)
    return BinomialObservations(successes, successes + _POISSON_LIMIT * expected, offsets)
