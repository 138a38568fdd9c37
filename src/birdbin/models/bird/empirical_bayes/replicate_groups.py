"""Detection of replicates that are not independent: copies, and sequencing lanes of one library.

Both hide the overdispersion that the test must allow for. A copy differs from its original by far less than
sampling. Lanes differ by sampling alone, although the library has more scatter than that.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtr

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.empirical_bayes.contrasts import Contrast
from birdbin.models.bird.empirical_bayes.dispersion import CountModel
from birdbin.models.bird.empirical_bayes.null_scale import MEDIAN_CHI_SQUARE, estimate_null_scale
from birdbin.models.bird.empirical_bayes.replicated_dispersion import estimate_replicated_dispersion
from birdbin.models.bird.empirical_bayes.training_subset import (
    MAX_SCAN_SIZE,
    take_systematic_sample,
)
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.numerics.arrays import Bools, Floats, Ints

_MIN_MINOR_COUNT = 3  # in a variant's median replicate
_MAX_RESIDUAL = 5.0  # in standard deviations, so that an edited cell or a jackpot has bounded influence
_COPY_ALPHA = 1e-6


@dataclass(frozen=True)
class ReplicateGroups:
    """The replicates of one library type that count as one. The lists hold indices into `names`.

    Attributes
    ----------
    copies
        Groups of an original, followed by its copies.
    lanes
        Groups of originals whose counts are summed.
    """

    names: list[str]
    copies: list[list[int]]
    lanes: list[list[int]]

    def __bool__(self) -> bool:
        return bool(self.copies or self.lanes)

    def merge_counts(self, counts: Ints) -> Ints:
        """Return `counts`, with shape ``(row_count, replicate_count)``, with one column for each group."""
        return np.stack([counts[:, group].sum(1, dtype=np.int64) for group in self._list_groups()], 1)

    def merge(self, reads: AlleleCountMatrix) -> AlleleCountMatrix:
        """Return `reads` with one replicate for each group."""
        if not self:
            return reads
        ref, alt = reads.ref.copy(), reads.alt.copy()
        for original, *copies in self.copies:
            for copy in copies:  # a variant keeps its reads if only an edited copy has any
                rows = ref[:, original] + alt[:, original] == 0
                ref[rows, original], alt[rows, original] = ref[rows, copy], alt[rows, copy]
        names = tuple("+".join(self.names[index] for index in group) for group in self._list_groups())
        return AlleleCountMatrix(self.merge_counts(ref), self.merge_counts(alt), names)

    def _list_groups(self) -> list[list[int]]:
        merged = {index for group in (*self.copies, *self.lanes) for index in group[1:]}
        lanes = {group[0]: group for group in self.lanes}
        return [lanes.get(index, [index]) for index in range(len(self.names)) if index not in merged]


@dataclass(frozen=True)
class AssayGroups:
    """The groups of the DNA and of the RNA replicates."""

    dna: ReplicateGroups
    rna: ReplicateGroups

    @classmethod
    def detect(cls, counts: ReporterCounts) -> Self:
        """Find the copies and the lanes of `counts`."""
        rows = take_systematic_sample(counts.order, MAX_SCAN_SIZE)
        dna, rna = counts.dna.take(rows), counts.rna.take(rows)
        (dna_groups, _), (rna_groups, rna_candidates) = _group_replicates(dna), _group_replicates(rna)
        # Barcodes explain excess scatter as well as lanes do, and the model of their variance covers both.
        if counts.barcodes is not None or counts.barcodes_per_allele is not None or not rna_candidates:
            return cls(dna_groups, rna_groups)
        model = CountModel(merged_dna := dna_groups.merge(dna), merged_dna)
        model = replace(model, dispersion=estimate_replicated_dispersion(model))
        lanes = [group for group in rna_candidates if _has_excess_scatter(model, rna.select(group))]
        return cls(dna_groups, replace(rna_groups, lanes=lanes))

    def merge(self, counts: ReporterCounts) -> ReporterCounts:
        """Return `counts` with one replicate for each group."""
        if not (self.dna or self.rna):
            return counts
        barcodes = counts.barcodes and replace(
            counts.barcodes,
            dna=self.dna.merge_counts(counts.barcodes.dna),
            rna=self.rna.merge_counts(counts.barcodes.rna),
        )
        return replace(
            counts, dna=self.dna.merge(counts.dna), rna=self.rna.merge(counts.rna), barcodes=barcodes
        )


def _group_replicates(reads: AlleleCountMatrix) -> tuple[ReplicateGroups, list[list[int]]]:
    """Return the groups that `reads` shows by itself, and further groups that differ by sampling alone."""
    inflation, variant_counts = _compute_pairwise_inflation(reads)
    is_known, df = variant_counts >= Tuning.MIN_NULL_VARIANTS, np.maximum(variant_counts, 1)
    is_copy = is_known & (inflation < Tuning.MAX_COPY_INFLATION) & (chdtr(df, df * inflation) < _COPY_ALPHA)
    sizes = reads.total.sum(0)
    copies = _cluster(is_copy, list(range(len(sizes))))
    # A copy may be rescaled, which understates its sampling variance unless the smallest is kept.
    copies = [sorted(group, key=lambda index: sizes[index] > 1.05 * sizes[group].min()) for group in copies]
    originals = [index for index in range(len(sizes)) if not any(index in group[1:] for group in copies)]

    # A much shallower replicate is binomial against any other, since sampling hides its overdispersion.
    is_similar = np.maximum.outer(sizes, sizes) <= Tuning.MAX_LANE_SIZE_RATIO * np.minimum.outer(sizes, sizes)
    is_binomial = is_known & is_similar & (inflation < Tuning.MAX_LANE_INFLATION + 3 * np.sqrt(2 / df))
    candidates = _cluster(is_binomial, originals)
    if len(candidates) > 1:
        between = [inflation[a[0], b[0]] for index, a in enumerate(candidates) for b in candidates[:index]]
        within = [inflation[a, b] for group in candidates for a in group for b in group if a < b]
        if np.median(between) > Tuning.MIN_LANE_CONTRAST * np.median(within):
            return ReplicateGroups(list(reads.names), copies, candidates), []
    return ReplicateGroups(list(reads.names), copies, []), candidates


def _compute_pairwise_inflation(reads: AlleleCountMatrix) -> tuple[Floats, Floats]:
    """Return each pair's variance of allele fractions over the binomial, and its number of variants."""
    minor_counts = np.minimum(reads.ref, reads.alt)
    rows = np.median(minor_counts, axis=1) >= _MIN_MINOR_COUNT
    alt, total, is_used = reads.alt[rows], np.maximum(reads.total[rows], 1), (minor_counts[rows] > 0) * 1.0
    if not rows.any():
        return np.ones((len(reads.names),) * 2), np.zeros((len(reads.names),) * 2)
    fraction = alt.sum(1, keepdims=True) / total.sum(1, keepdims=True)
    z_scores = (alt - total * fraction) / np.sqrt(total * fraction * (1 - fraction))
    bound = _MAX_RESIDUAL * np.sqrt(max(np.median(z_scores**2) / MEDIAN_CHI_SQUARE, 1))
    variances = np.median(total, axis=1, keepdims=True) / total * is_used
    residuals = z_scores.clip(-bound, bound) * np.sqrt(variances)
    squares, expected = (residuals**2).T @ is_used, variances.T @ is_used
    differences = np.maximum(squares + squares.T - 2 * residuals.T @ residuals, 0)
    return differences / np.maximum(expected + expected.T, 1e-9), is_used.T @ is_used


def _cluster(is_linked: Bools, indices: list[int]) -> list[list[int]]:
    """Return the greedy complete-linkage clusters of `indices` that have at least two members."""
    clusters: list[list[int]] = []
    for index in indices:
        if cluster := next((members for members in clusters if is_linked[index, members].all()), None):
            cluster.append(index)
        else:
            clusters.append([index])
    return [members for members in clusters if len(members) > 1]


def _has_excess_scatter(dna: CountModel, rna: AlleleCountMatrix) -> bool:
    """Return whether the null majority differs between `dna` and the sum of `rna` by more than sampling."""
    rows = np.minimum(rna.ref, rna.alt).all(1)  # a dropout in one replicate would also scatter the sum
    if rows.sum() < Tuning.MIN_NULL_VARIANTS:
        return False
    effect, variance, _ = Contrast(dna, CountModel(rna.pool(), dna.dna)).take(rows).estimates
    scale = estimate_null_scale((effect - np.median(effect)) / np.sqrt(variance))
    return scale.is_inflated and scale.estimate_excess() > Tuning.MIN_LANE_EXCESS
