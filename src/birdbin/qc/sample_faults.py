"""Detection of empty, duplicated, allele-swapped, mislabelled and outlier samples in a reporter assay."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.numerics.arrays import Bools, Floats, Ints
from birdbin.qc.correlation import Z_THRESHOLD, concatenate_samples, detect_swapped_alleles
from birdbin.qc.overdispersion import compute_squared_residuals, estimate_sample_inflation

type Fault = Literal["no_reads", "copy", "swapped", "mislabelled", "disagrees"]

MIN_VARIANTS = 20  # with fewer, sampling error can imitate most faults
OUTLIER_VARIANCE_RATIO = 4.0  # relative to a sample's replicates
MISLABEL_DISTANCE_RATIO = 3.0  # how much closer to the other group a sample is than its replicates are
MIN_REPLICATE_DISTANCE = 0.01  # that of two good libraries, which a single sample cannot estimate


@dataclass(frozen=True)
class SampleChecks:
    """The variance inflation factor (NaN if unknown) and fault of each DNA sample, then each RNA sample."""

    inflation: Floats
    faults: list[Fault | None]


def check_samples(counts: ReporterCounts) -> SampleChecks:
    """Check each sample, for the most evident fault first. A faulty one is excluded from later checks."""
    reads = concatenate_samples(counts.dna, counts.rna)
    is_rna = np.arange(len(reads.names)) >= len(counts.dna.names)
    faults = np.full(len(is_rna), "", dtype=object)
    faults[~reads.total.any(axis=0)] = "no_reads"
    faults[_detect_duplicate_samples(reads, is_rna) & (faults == "")] = "copy"
    faults[detect_swapped_alleles(reads, is_rna, faults == "")] = "swapped"
    for group in (is_rna, ~is_rna):
        is_valid = faults == ""
        faults[_detect_mislabelled_samples(reads, group & is_valid, ~group & is_valid)] = "mislabelled"

    inflation = np.full(len(is_rna), np.nan)
    for group, replicates in ((is_rna, counts.rna), (~is_rna, counts.dna)):
        is_valid = faults == ""
        if (group & is_valid).sum() == 2:
            faults[_detect_outlier_in_pair(reads, group & is_valid, ~group & is_valid)] = "disagrees"
        else:
            faults[np.flatnonzero(group)[_detect_outlier_samples(replicates, is_valid[group])]] = "disagrees"
        inflation[group] = estimate_sample_inflation(replicates, faults[group] == "")
    return SampleChecks(inflation, [fault or None for fault in faults])


def list_mislabelled_samples(first: AlleleCountMatrix, second: AlleleCountMatrix) -> list[str]:
    """Return the names of the samples in either group that cluster with the other group."""
    reads = concatenate_samples(first, second)
    is_first = np.arange(len(reads.names)) < len(first.names)
    masks = [_detect_mislabelled_samples(reads, group, ~group) for group in (is_first, ~is_first)]
    return [reads.names[index] for index in np.flatnonzero(np.logical_or(*masks))]


def _detect_duplicate_samples(reads: AlleleCountMatrix, is_rna: Bools) -> Bools:
    """Flag the samples whose counts equal those of an earlier sample of the same library type."""
    keys = [column.tobytes() for column in np.vstack([reads.ref, reads.alt, is_rna]).T]
    is_duplicate = np.array([key in keys[:index] for index, key in enumerate(keys)])
    is_duplicate &= np.count_nonzero(np.minimum(reads.ref, reads.alt), axis=0) >= MIN_VARIANTS
    return is_duplicate


def _detect_mislabelled_samples(reads: AlleleCountMatrix, group: Bools, others: Bools) -> Bools:
    """Flag the samples of `group` that cluster with `others`, while the rest of `group` is distant."""
    is_mislabelled = np.zeros(len(group), bool)
    if distances := _AbundanceDistances.from_groups(reads, group, others):
        to_others, tolerance, bounds = distances.to_others, distances.tolerance, distances.lower_bound
        leave_one_out = np.array([np.median(np.delete(bounds, index)) for index in range(len(bounds))])
        is_close = to_others < OUTLIER_VARIANCE_RATIO * distances.within_others + tolerance
        is_closer = MISLABEL_DISTANCE_RATIO * (to_others + tolerance) < leave_one_out
        is_mislabelled[distances.sample_indices] = is_close & is_closer
    return is_mislabelled


def _detect_outlier_in_pair(reads: AlleleCountMatrix, pair: Bools, others: Bools) -> Bools:
    """Flag the one of two replicates that is far more distant from `others`, in abundance or allele fraction.

    Two replicates have no majority, so the other library type is the reference.
    """
    is_outlier = np.zeros(len(pair), bool)
    if distances := _AbundanceDistances.from_groups(reads, pair, others):
        upper_bound = distances.to_others[::-1] + distances.tolerance.max()
        is_outlier[pair] = distances.lower_bound > OUTLIER_VARIANCE_RATIO * upper_bound

        alt, total = (np.c_[counts[:, pair], counts @ others] for counts in (reads.alt, reads.total))
        alt, total = alt[total.all(axis=1)], total[total.all(axis=1)]
        angle = np.arcsin(np.sqrt(alt / total))  # its binomial variance is about 1 / 4n for n reads
        squares = (angle[:, :2] - angle[:, 2:]) ** 2
        extra_binomial = (squares - 1 / total[:, :2]).mean(axis=0) - _compute_error_margin(squares)
        is_outlier[pair] |= extra_binomial > OUTLIER_VARIANCE_RATIO * squares.mean(axis=0)[::-1]
    return is_outlier


def _detect_outlier_samples(reads: AlleleCountMatrix, is_valid: Bools) -> Bools:
    """Flag, one at a time, the samples far more overdispersed than their replicates, allowing for depth."""
    retained, depth = is_valid.copy(), reads.total.sum(axis=0)
    while retained.sum() > 2:
        worst = np.argmax(np.where(retained, np.nan_to_num(estimate_sample_inflation(reads, retained)), -1))
        others = retained & (np.arange(len(retained)) != worst)
        inflation = np.nan_to_num(estimate_sample_inflation(reads, others), nan=1)
        expected = 1 + (np.median(inflation[others]) - 1) * max(depth[worst] / np.median(depth[others]), 1)
        residuals = compute_squared_residuals(reads, others)[0][:, worst]
        residuals = residuals[~np.isnan(residuals)]
        if (
            len(residuals) < MIN_VARIANTS
            or inflation[worst] - _compute_error_margin(residuals) <= OUTLIER_VARIANCE_RATIO * expected
        ):
            break
        retained = others
    return is_valid & ~retained


def _compute_error_margin(values: Floats) -> Floats:
    """Return three standard errors of each column's mean. This exceeds a mean that a few rows dominate."""
    margin: Floats = 3 * values.std(axis=0) / np.sqrt(len(values))
    return margin


@dataclass(frozen=True)
class _AbundanceDistances:
    """Mean squared differences in the relative abundance of alleles, less the Poisson variance.

    Abundance separates DNA from RNA even if no allele has an effect, since elements differ in activity.

    Attributes
    ----------
    sample_indices
        The samples of the group that have enough reads. The other arrays have one value for each.
    to_others
        The median distance to the samples of the other group.
    lower_bound
        `to_others` less its error margin.
    tolerance
        How far sampling error, or totals fixed by design, can lower `to_others`.
    within_others
        The median distance between samples of the other group.
    """

    sample_indices: Ints
    to_others: Floats
    lower_bound: Floats
    tolerance: Floats
    within_others: float

    @classmethod
    def from_groups(cls, reads: AlleleCountMatrix, group: Bools, others: Bools) -> Self | None:
        """Measure the distances from `group` to `others`. Return None with too few samples or variants."""
        used = (group | others) & ((reads.total > 0).mean(axis=0) > 0.5)
        rows = reads.total[:, used].all(axis=1)
        if rows.sum() < MIN_VARIANTS or (group & used).sum() < 2 or not (others & used).any():
            return None
        alleles = np.vstack([reads.ref[rows], reads.alt[rows]])[:, used].astype(np.float64)
        alleles = alleles[alleles.any(axis=1)]
        abundance = (alleles / alleles.sum(axis=0)).mean(axis=1, keepdims=True)
        scale = abundance * (alleles / abundance).mean(axis=0)
        relative, poisson_variance = alleles / scale, (alleles / scale**2).mean(axis=0)
        products = relative.T @ relative / len(relative)
        squares = np.diag(products) - poisson_variance
        distance = squares[:, None] + squares - 2 * products

        in_group, in_others = group[used], others[used]
        pairs = distance[np.ix_(in_others, in_others)][np.triu_indices(in_others.sum(), 1)]
        variance = poisson_variance[in_group] + np.median(poisson_variance[in_others])
        to_others = np.median(distance[np.ix_(in_group, in_others)], axis=1)
        deviations = relative[:, in_group] - relative[:, in_others].mean(axis=1, keepdims=True)
        return cls(
            sample_indices=np.flatnonzero(group & used),
            to_others=to_others,
            lower_bound=to_others - _compute_error_margin(deviations**2),
            tolerance=variance * (0.5 + Z_THRESHOLD / np.sqrt(rows.sum())),
            within_others=max(float(np.median(pairs)) if len(pairs) else 0, MIN_REPLICATE_DISTANCE),
        )
