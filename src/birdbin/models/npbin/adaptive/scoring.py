"""The estimation of one sample's mixture and backgrounds, and the posterior group of each site."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from birdbin.data.sites import SiteCounts
from birdbin.execution import report_progress
from birdbin.models.npbin.adaptive.backgrounds import InputSites, build_input_sites
from birdbin.models.npbin.adaptive.constants import Hyperparameters
from birdbin.models.npbin.adaptive.copy_number_hmm import COPY_RATIOS, CopyNumberHMM
from birdbin.models.npbin.adaptive.genotypes import apply_genotype_probabilities, update_genotypes
from birdbin.models.npbin.adaptive.likelihood import SiteRows
from birdbin.models.npbin.adaptive.mixture import (
    Mixture,
    Structure,
    compute_capped_depth_factor,
    compute_depth_scores,
)
from birdbin.models.npbin.adaptive.site_clusters import find_site_clusters
from birdbin.models.npbin.adaptive.site_model import SiteObservations, estimate_mixture
from birdbin.models.npbin.adaptive.technical import estimate_replicate_inflation
from birdbin.models.npbin.adaptive.truncation import detect_truncation_threshold
from birdbin.models.npbin.hyperparameters import MIN_SITES, BackgroundSource
from birdbin.models.npbin.quadrature import MAX_READS
from birdbin.numerics.arrays import Floats, Ints
from birdbin.numerics.fdr import compute_cumulative_fdr
from birdbin.options.imbalance import ImbalanceTest

_ROWS_PER_BATCH, _MAX_SEGMENTATIONS = 20_000, 3
# Fractions of the clusters that changed level, below which the mixture, or the segmentation, is kept.
_REFIT_TOLERANCE, _SEGMENTATION_TOLERANCE = 0.005, 0.1


class SiteScores(NamedTuple):
    """One sample's fit. `site_rows` is each site's index in the unique `rows`; other arrays are per site."""

    mixture: Mixture
    pi0: float
    threshold: int
    source: BackgroundSource
    rows: SiteRows
    site_rows: Ints
    copy_ratio: Floats
    lfdr: Floats  # the posterior probability of the null or of a homozygous genotype
    homozygous_probability: Floats

    def compute_backgrounds(self) -> tuple[Floats, Floats]:
        """Return the two null fractions of each of `rows`: first the one on the side of its reads."""
        rows, center = self.rows, self.mixture.scalars.center
        low, high = expit(center + rows.low_skew), expit(center + rows.high_skew)
        is_above = rows.alt >= rows.total * expit(center)
        return np.where(is_above, high, low), np.where(is_above, low, high)


def score_sites(counts: SiteCounts, options: ImbalanceTest, constants: Hyperparameters) -> SiteScores:
    """Fit the model to `counts`, each site of which has a read."""
    report_progress("Estimating the null")
    sites = build_input_sites(counts)
    threshold = detect_truncation_threshold(sites.rows.alt, sites.rows.ref)
    structure = Structure(
        replace(constants, component_count=options.intervals or constants.component_count),
        min_inflation=estimate_replicate_inflation(counts.reads),
        has_inflation=options.discount_duplicates,
    )
    rows, site_rows = sites.rows.deduplicate()
    mixture = estimate_mixture(rows, np.bincount(site_rows).astype(np.float64), threshold, structure)

    segmented_null = None
    if options.copy_number == "auto" and len(counts) >= MIN_SITES and not sites.known.all():
        mixture, segmented, segmented_null = _estimate_copy_number(
            counts, sites, (rows, site_rows), threshold, structure, mixture
        )
        if segmented is not sites:
            sites, (rows, site_rows) = segmented, segmented.rows.deduplicate()

    report_progress("Testing sites")
    null, imbalanced, homozygous, monoallelic = _score_rows(rows, site_rows, mixture)
    if segmented_null is not None:
        null = np.where(sites.known, null, segmented_null)
    if counts.expected is not None:
        # A genomic fraction that comes without counts is taken as exact.
        reads = np.nan_to_num(np.nan if counts.genomic_reads is None else counts.genomic_reads, nan=MAX_READS)
        counts = update_genotypes(counts, counts.expected * reads, (1 - counts.expected) * reads, constants)
    if counts.heterozygous_probability is not None:
        imbalanced, homozygous = apply_genotype_probabilities(
            counts.heterozygous_probability, null, imbalanced, homozygous, monoallelic
        )
    marginal = null + imbalanced + homozygous + 1e-300
    # Rounding removes the dependence of the sums on the order of the sites.
    pi0 = round(float(null @ (1 / marginal) / max((null + imbalanced) @ (1 / marginal), 1e-9)), 6)
    lfdr = (null + homozygous + 1e-300) / marginal
    return SiteScores(
        mixture, pi0, threshold, sites.source, rows, site_rows, sites.copy_ratio, lfdr, homozygous / marginal
    )


def compute_q_values(lfdr: Floats) -> Floats:
    """Return the mean of all `lfdr` at or below each one, and at least 2·lfdr − 1.

    Without that floor, many certain calls would leave room for sites that are more probably null than not.
    Those add few true calls, and their number is sensitive to the alternative's poorly known inner tail.
    """
    return np.maximum(compute_cumulative_fdr(lfdr), 2 * lfdr - 1)


def _score_rows(rows: SiteRows, site_rows: Ints, mixture: Mixture) -> Floats:
    """Return each site's null, imbalanced and homozygous terms, and its likelihood if it has one allele."""
    weights = np.bincount(site_rows).astype(np.float64)
    depth_factor = compute_capped_depth_factor(compute_depth_scores(rows.total, weights), mixture)
    scores = np.empty((4, len(weights)))
    for start in range(0, len(weights), _ROWS_PER_BATCH):
        batch = slice(start, start + _ROWS_PER_BATCH)
        observations = SiteObservations(rows.take(batch), weights[batch])
        terms = observations.compute_terms(mixture)
        scores[:3, batch] = terms.null[0], terms.imbalanced[0] * depth_factor[batch], terms.homozygous[0]
        scores[3, batch] = observations.compute_homozygous(mixture)[0].mean(0)
    return scores.take(site_rows, axis=1)


def _estimate_copy_number(
    counts: SiteCounts,
    sites: InputSites,
    unique: tuple[SiteRows, Ints],
    threshold: int,
    structure: Structure,
    mixture: Mixture,
) -> tuple[Mixture, InputSites, Floats | None]:
    """Estimate the skew where the input has none, and the mixture, alternately.

    Also return each site's null likelihood, summed over skews. Without skewed segments it is None.
    """
    clusters = find_site_clusters(counts, structure.constants.cluster_length)
    if clusters is None:
        return mixture, sites, None
    report_progress("Estimating the background")
    (rows, site_rows), zeros = unique, np.zeros(len(unique[0].alt))
    hmm = CopyNumberHMM(
        SiteRows(rows.alt, rows.ref, zeros, zeros, zeros), site_rows, clusters, threshold, structure.constants
    )
    # In an aneuploid genome the unsegmented null absorbs the skew, so narrower nulls are tried too.
    log_sds = np.log(mixture.null_sd) - np.log(2) * np.arange(4)
    unbounded = Mixture(replace(mixture.structure, min_null_sd=0.0), mixture.parameters)
    segmentation = hmm.segment([unbounded.with_scalars(log_null_sd=log_sd) for log_sd in log_sds])
    if not segmentation.level.any():
        return mixture, sites, None

    level = np.zeros_like(segmentation.level)
    for iteration in range(_MAX_SEGMENTATIONS):
        if iteration:
            segmentation = hmm.segment([mixture], segmentation)
        changed, level = np.mean(segmentation.level != level), segmentation.level
        if changed < _REFIT_TOLERANCE:
            break
        skew = np.log(COPY_RATIOS)[level[clusters.site_cluster]]
        rows, site_rows = _apply_skews(sites, -skew, skew).deduplicate()
        weights = np.bincount(site_rows).astype(np.float64)
        mixture = estimate_mixture(rows, weights, threshold, structure, mixture)
        if changed < _SEGMENTATION_TOLERANCE:
            break

    null, signed_level = hmm.score_sites(mixture, segmentation)
    skew = np.log(COPY_RATIOS)[np.abs(signed_level)]
    high = np.where(clusters.haplotype == 0, skew, skew * np.sign(signed_level) * clusters.haplotype)
    rows = _apply_skews(sites, np.where(clusters.haplotype == 0, -high, high), high)
    copy_ratio = np.where(sites.known, sites.copy_ratio, COPY_RATIOS[level[clusters.site_cluster]])
    source = "learned" if sites.source == "even" else sites.source
    return mixture, InputSites(rows, sites.known, copy_ratio, source), null


def _apply_skews(sites: InputSites, low: Floats, high: Floats) -> SiteRows:
    """Return the rows with the skews `low` and `high` where the input has no background."""
    rows, known = sites.rows, sites.known
    return rows._replace(
        low_skew=np.where(known, rows.low_skew, low), high_skew=np.where(known, rows.high_skew, high)
    )
