"""Removal of the differences in reference bias and copy number between one individual's samples."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.sites import SiteCounts
from birdbin.models.npbin.adaptive.nulls import estimate_site_nulls
from birdbin.models.npbin.hyperparameters import MIN_SITES
from birdbin.numerics.arrays import Floats, Ints
from birdbin.options.imbalance import ImbalanceTest

_BIAS_PRIOR_SD = 0.3  # in log odds, as for one sample
_BIAS_ITERATIONS = 8
_WELSCH_SCALE = (
    2.11  # in standard deviations: 95% efficient at the normal distribution (Holland and Welsch 1977)
)
_SKEW_RELATIVE_ERROR = 0.2  # about half the spacing of the copy ratios that a segment can have
_MIN_EQUIVALENT_READS = 5


@dataclass(frozen=True)
class AdjustedCounts:
    """Counts without background differences, with shape ``(site_count, sample_count)``.

    Attributes
    ----------
    biases
        Each sample's log odds of the counted allele, relative to the deepest sample.
    skewed_site_count
        The sites in segments whose allelic copy ratio differs between conditions.
    """

    alt: Floats
    ref: Floats
    biases: Floats
    skewed_site_count: int


def remove_backgrounds(counts: SiteCounts, conditions: Ints, options: ImbalanceTest) -> AdjustedCounts:
    """Thin the favoured allele of each sample. `conditions` labels the columns; the lowest is the baseline.

    Thinning keeps the binomial variance of a log odds at or above its true variance.
    """
    alt, ref = counts.reads.alt.astype(float), counts.reads.ref.astype(float)
    deepest = int((alt + ref).sum(0).argmax())
    biases = np.array(
        [_estimate_bias(a, r, alt[:, deepest], ref[:, deepest]) for a, r in zip(alt.T, ref.T, strict=True)]
    )
    alt, ref = _thin_counts(alt, ref, biases)
    is_skewed, is_baseline = np.zeros(len(counts), bool), conditions == conditions.min()
    if options.copy_number == "auto" and counts.position is not None:
        baseline = alt[:, is_baseline].sum(1), ref[:, is_baseline].sum(1)
        for condition in np.unique(conditions[~is_baseline]):
            columns = conditions == condition
            pooled = alt[:, columns].sum(1), ref[:, columns].sum(1)
            skew = _estimate_skew(counts, *_compute_differences(*pooled, *baseline), options)[:, None]
            thinned_alt, thinned_ref = _thin_counts(alt[:, columns], ref[:, columns], skew)
            # The skew's own error is common to the replicates, and limits their information together.
            total_alt, total_ref = thinned_alt.sum(1, keepdims=True), thinned_ref.sum(1, keepdims=True)
            information = total_alt * total_ref / np.maximum(total_alt + total_ref, 1)
            weights = 1 / (1 + information * (_SKEW_RELATIVE_ERROR * skew) ** 2)
            alt[:, columns], ref[:, columns] = thinned_alt * weights, thinned_ref * weights
            is_skewed |= skew[:, 0] != 0
    return AdjustedCounts(alt, ref, biases, int(is_skewed.sum()))


def _thin_counts(alt: Floats, ref: Floats, log_odds: Floats) -> tuple[Floats, Floats]:
    return alt * np.exp(-np.maximum(log_odds, 0)), ref * np.exp(np.minimum(log_odds, 0))


def _compute_differences(
    alt: Floats, ref: Floats, other_alt: Floats, other_ref: Floats
) -> tuple[Floats, Floats]:
    """Return log odds ratios, with pseudo-counts at the pooled fraction, and their information."""
    total, other_total = alt + ref, other_alt + other_ref
    both = np.maximum(total + other_total, 1e-9)
    fraction = (alt + other_alt + 0.5) / (both + 1)
    first, second = ((a + fraction) / (n + 1) for a, n in ((alt, total), (other_alt, other_total)))
    return logit(first) - logit(second), (alt + other_alt) * (ref + other_ref) * total * other_total / both**3


def _estimate_bias(alt: Floats, ref: Floats, other_alt: Floats, other_ref: Floats) -> float:
    """Return the mode of the log odds ratios, by a redescending M-estimate that changed sites do not move."""
    bias = 0.0
    for _ in range(_BIAS_ITERATIONS):
        differences, information = _compute_differences(
            *_thin_counts(alt, ref, np.array(bias)), other_alt, other_ref
        )
        differences = differences[information > 0]
        variances: Floats = np.reciprocal(information[information > 0])
        if len(differences) < MIN_SITES:
            return 0.0
        is_deep = variances <= np.median(variances)
        # The median of χ²₁ is 0.455.
        excess = float(np.median(differences[is_deep] ** 2) / 0.455 - np.median(variances[is_deep]))
        variances += max(excess, 0)
        weights = np.exp(-(differences**2) / variances / _WELSCH_SCALE**2) / variances
        bias += float(weights @ differences - bias / _BIAS_PRIOR_SD**2) / (weights.sum() + _BIAS_PRIOR_SD**-2)
    return bias


def _estimate_skew(
    counts: SiteCounts, differences: Floats, information: Floats, options: ImbalanceTest
) -> Floats:
    """Return each site's log change of copy ratio.

    A log odds ratio is distributed about 0 as one sample's log odds with four times its `information`
    in reads, so the model of one sample segments those equivalent counts.
    """
    total, skew = np.rint(4 * information).astype(np.int64), np.zeros(len(counts))
    rows = np.flatnonzero(total >= _MIN_EQUIVALENT_READS)
    if len(rows) < MIN_SITES:
        return skew
    alt = np.rint(total * expit(differences)).astype(np.int64)
    reads = AlleleCountMatrix((total - alt)[:, None], alt[:, None], ("difference",))
    equivalent = SiteCounts(reads, counts.chromosome, counts.position)
    nulls = estimate_site_nulls(equivalent.take(rows), options)
    magnitudes = np.abs(logit(nulls.background) - logit(nulls.mirrored_background)) / 2
    # A site with too few reads has the skew of its neighbour along the genome.
    assert counts.position is not None
    coordinates = counts.position + (0 if counts.chromosome is None else counts.chromosome * 2.0**41)
    order = np.argsort(coordinates[rows], kind="stable")
    midpoints = (coordinates[rows][order][1:] + coordinates[rows][order][:-1]) / 2
    skew = magnitudes[order][np.searchsorted(midpoints, coordinates)]
    # The direction is unknown, so each site takes the one that explains more of its difference.
    return np.where(differences > 0, skew, -skew)
