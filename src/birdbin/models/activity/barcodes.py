"""Robust weights that reduce an element's barcodes to one count in each sample.

A barcode with ``D`` DNA reads in an element of activity θ has ``R ≈ θD`` RNA reads. With ``E`` its expected
RNA reads, ``R - θD`` has variance ``(φ + θ)E + σ²E²``: φ is the reads of one RNA molecule, and σ² the
variance of log activity between barcodes. θ is Huber's M-estimate on the scale that stabilizes this variance.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from birdbin.models.glm.dispersion import fit_variance_prior
from birdbin.numerics.arrays import Floats, Ints

_HUBER_LIMIT = 1.345  # 95% efficient for normal errors (Huber 1981)
_SCALE_LIMIT = 3.0  # Clipping here lowers a normal variance by only 0.5%.
_ITERATION_COUNT = 8
_MIN_BARCODE_VARIANCE = 1e-4
_KNOWN_VARIANCE_DF = 1000.0
_MAX_TRAINING_BARCODES = 20_000  # They give φ and σ² to a few percent.
_MAX_TRAINING_ELEMENTS = 2000
_BLOCK_SIZE = 100_000  # barcodes, whose temporary arrays fit in the processor's cache


@dataclass(frozen=True)
class BarcodeFit:
    """The weight of each barcode, and the error that barcodes give each element's natural log activity.

    Attributes
    ----------
    weights
        Scaled so that an element's weighted sum of Poisson counts has a Poisson variance.
    variances, dfs
        The moderated variance between barcodes, which includes counting, and its degrees of freedom.
    counting_variances
        The part of the variance that is due to reads and molecules.
    barcode_sd
        σ, in natural logarithms.
    """

    weights: Floats
    variances: Floats
    dfs: Floats
    counting_variances: Floats
    barcode_sd: float


class _Noise(NamedTuple):
    molecule_reads: float
    barcode_variance: float


class _Terms(NamedTuple):
    """Each barcode's expected reads, variance over them, standardized residual and robust weight."""

    expected: Floats
    inflation: Floats
    residuals: Floats
    weights: Floats


@dataclass(frozen=True)
class _Block:
    """The barcodes of consecutive elements, whose indices start at 0."""

    element: Ints
    dna: Floats
    rna: Floats
    element_count: int

    @classmethod
    def from_barcodes(cls, element: Ints, dna: Floats, rna: Floats) -> Self:
        """Renumber the sorted indices `element` without gaps."""
        indices = np.cumsum(np.diff(element, prepend=element[0]) > 0)
        return cls(indices, dna, rna, int(indices[-1]) + 1)

    def sum_by_element(self, values: Floats) -> Floats:
        """Return the sum of `values` over each element's barcodes."""
        return np.bincount(self.element, values, self.element_count).astype(float, copy=False)

    def compute_ratios(self, weights: Floats) -> Floats:
        """Return each barcode's θ: its element's ratio of weighted sums, with half a read added to each."""
        pseudo_counts = 0.5 * self.sum_by_element(weights) / np.bincount(self.element)
        rna, dna = (self.sum_by_element(weights * reads) + pseudo_counts for reads in (self.rna, self.dna))
        return (rna / dna)[self.element]

    def compute_terms(self, ratios: Floats, noise: _Noise) -> _Terms:
        """Return the terms of the estimating equation ``Σ weights (R - θD) = 0`` at θ = `ratios`."""
        phi, variance = noise
        # Abundance from both libraries: weights from DNA alone would be correlated with its counting error.
        expected = ratios * np.maximum(phi * self.dna + self.rna, 0.5) / (phi + ratios)
        inflation = phi + ratios + variance * expected
        shift = phi / (2 * variance)  # log(R + shift) has a nearly constant variance
        predicted = ratios * self.dna + shift
        relative = (self.rna + shift) / predicted - 1
        relative[np.abs(relative) < 1e-9] = 1e-9
        differences = (expected + shift) * np.log1p(relative)
        residuals = differences / np.sqrt(expected * inflation)
        robustness = _HUBER_LIMIT / np.maximum(np.abs(residuals), _HUBER_LIMIT)
        return _Terms(
            expected, inflation, residuals, robustness * differences / (relative * predicted * inflation)
        )

    def estimate_initial_noise(self) -> _Noise:
        """Start from Pearson's φ. From φ = 1, barcodes without a molecule would pass for a huge σ."""
        expected = self.compute_ratios(np.ones(len(self.dna))) * (self.dna + 0.5)
        dfs = np.bincount(self.element) - 1
        means = self.sum_by_element((self.rna - expected) ** 2 / expected)[dfs > 0] / dfs[dfs > 0]
        return _Noise(max(float(np.median(means)) / 2, 1) if len(means) else 1, 0.05)

    def fit(self, noise: _Noise, *, estimates_noise: bool = False) -> tuple[_Terms, _Noise]:
        """Iterate the weights from those that approximate a mean of log ratios."""
        weights = 1 / np.sqrt((self.dna + 1) * (self.rna + self.rna.mean() / 10 + 1))
        for _ in range(_ITERATION_COUNT):
            terms = self.compute_terms(ratios := self.compute_ratios(weights), noise)
            weights = terms.weights
            if estimates_noise:
                noise = self._update_noise(terms, ratios, noise)
        return terms, noise

    def _update_noise(self, terms: _Terms, ratios: Floats, noise: _Noise) -> _Noise:
        """Take a Fisher scoring step for φ and σ². One pseudo-observation of each keeps it where it is."""
        information = terms.expected / terms.inflation
        dfs = 1 - information / self.sum_by_element(information)[self.element]
        dfs *= self.sum_by_element(self.rna)[self.element] > 0  # Without RNA, every residual is 0.
        squares = np.minimum(terms.residuals**2, _SCALE_LIMIT**2 * dfs)
        shares = np.stack([np.full(len(ratios), noise[0]), noise[1] * terms.expected]) / terms.inflation
        steps = np.linalg.solve((shares * dfs) @ shares.T + np.eye(2), shares @ (squares - dfs))
        phi, variance = np.multiply(noise, np.clip(1 + steps, 0.2, 10))
        return _Noise(max(phi, 1), max(variance, _MIN_BARCODE_VARIANCE))


def fit_barcodes(element: Ints, dna: Floats, rna: Floats, element_count: int) -> BarcodeFit:
    """Weight the barcodes, given each one's `element` index and its total `dna` and `rna` reads."""
    order = np.flatnonzero((dna > 0) | (rna > 0))
    order = order[np.argsort(element[order], kind="stable")]
    sorted_elements = element[order]

    def take_block(indices: Ints) -> _Block:
        return _Block.from_barcodes(element[indices], dna[indices], rna[indices])

    stride = -(-len(order) // _MAX_TRAINING_BARCODES)
    ranks = np.cumsum(np.diff(sorted_elements, prepend=sorted_elements[0]) > 0)
    training = take_block(order[ranks % stride == 0])
    _, noise = training.fit(training.estimate_initial_noise(), estimates_noise=True)

    weights, sums, unclipped_count = np.zeros(len(element)), np.zeros((4, element_count)), 0
    starts = np.unique(np.searchsorted(sorted_elements, sorted_elements[::_BLOCK_SIZE]))
    for indices in np.split(order, starts[1:]):
        block = take_block(indices)
        terms, _ = block.fit(noise)
        first, second = (block.sum_by_element(terms.weights**power * terms.expected) for power in (1, 2))
        weights[indices] = terms.weights * (first / second)[block.element]
        information = terms.expected / terms.inflation
        counting = information * (1 - noise.barcode_variance * information)
        squares = np.minimum(terms.residuals**2, _HUBER_LIMIT**2)
        sums[:, np.unique(element[indices])] = [
            block.sum_by_element(values) for values in (information, counting, squares, np.ones(len(indices)))
        ]
        unclipped_count += int(np.count_nonzero(squares < _HUBER_LIMIT**2))

    information, counting, squares, barcode_counts = sums
    # The variance of an M-estimate is E[ψ²] / E[ψ']² over the information.
    scales, dfs = _moderate_scales(squares * (len(order) / max(unclipped_count, 1)) ** 2, barcode_counts - 1)
    information = np.maximum(information, np.finfo(float).eps)
    barcode_sd = float(np.sqrt(noise.barcode_variance))
    return BarcodeFit(weights, scales / information, dfs, counting / information**2, barcode_sd)


def _moderate_scales(squares: Floats, dfs: Floats) -> tuple[Floats, Floats]:
    """Return each element's posterior mean square, and its degrees of freedom."""
    rows = np.flatnonzero(dfs > 0)
    if not len(rows):
        return np.ones(len(dfs)), np.full(len(dfs), _KNOWN_VARIANCE_DF)
    rows = rows[:: -(-len(rows) // _MAX_TRAINING_ELEMENTS)]
    prior_variance, prior_df = fit_variance_prior(squares[rows], dfs[rows])
    posterior_dfs = prior_df + np.maximum(dfs, 0)
    return (prior_df * prior_variance + squares) / posterior_dfs, posterior_dfs
