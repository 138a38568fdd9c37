"""The fixed hyperparameters of the default imbalance model."""

from dataclasses import dataclass
from math import log

MIN_LOG_DEPTH_VARIANCE = 0.02  # added to the variance of log depth, which is 0 if depths are equal


@dataclass(frozen=True)
class Normal:
    """A normal prior."""

    mean: float
    sd: float


@dataclass(frozen=True)
class Hyperparameters:
    """Every constant that affects a call. Deviations and their standard deviations (SD) are in log odds.

    Those marked "tuned" were chosen on the public data and on seeds 1 to 8 of
    ``validation.imbalance_simulated``, which reports on other seeds.

    Attributes
    ----------
    center
        The prior of the mapping bias. Two SD reach a reference fraction of 0.65.
    log_null_sd
        The prior of the null's biological SD. Its median is wider than most samples', so that the widest
        null that fits is preferred (tuned).
    log_excess_inflation
        The prior of the technical variance inflation, beyond 1 or beyond what replicates show (tuned).
    log_skew_sd
        The prior of the error of a background, at complete skew.
    logit_error_rate, max_error_rate
        The prior and the bound of the other allele's fraction at a homozygous site. The bound is Phred 20,
        and the prior is tuned.
    log_homozygous_odds
        The prior odds of each homozygous genotype. Two SD span 1 in 30,000 to 1 in 10.
    depth_shift, max_depth_shift
        The prior and the bound of the decrease in mean log depth at imbalanced sites. Losing an allele gives
        log 2, and a larger shift would imitate duplicate reads (tuned).
    max_depth_factor
        The bound of the odds ratio from depth in the lfdr, so that depth alone makes no call (tuned).
    imbalanced_odds
        The prior odds of imbalance, spread uniformly over allele fractions (tuned).
    fixed_pi0
        The proportion of null regions, where there are too few regions to estimate it.
    level_sd, shape_sd, shape_length, side_correlation
        The Gaussian process on the alternative's log weights: the SD of their common level; the SD and the
        correlation length (as a fraction of one side) of their shape; and the correlation of the two sides.
    component_count, max_deviation, monoallelic_shapes
        The alternative's Beta components: their number, the largest mean of the regular ones, and the shapes
        of the last on each side, which is too wide to imitate homozygous sites (tuned).
    taper
        The z-scores of the null between which the alternative rises from 0 to full weight (tuned).
    null_pseudo_count, null_pseudo_fraction
        Sites added to the null: a number, and a fraction of the sample, because a misspecified null gains
        likelihood in proportion to the number of sites (tuned).
    min_pi0
        Below this, the two groups are not identifiable, and the null is widened to hold the median site.
    min_confirming_reads, min_confirming_fraction
        What another sample must show of an allele to confirm a heterozygous genotype. Errors at the maximum
        rate give both with a probability under 0.005.
    cluster_length, fragment_length
        Bases within which sites share regulation, and may share reads.
    segment_length, min_jump_probability
        The mean bases between copy-number breakpoints, and the floor of a breakpoint's probability.
    switch_error, phase_error
        The rates of long-range and of single-site errors in statistical phasing.
    min_run_clusters, min_run_length
        A skewed run with fewer clusters and fewer bases may be one imbalanced gene, and is no background.
    focal_gain_ratios, max_focal_gain_rate
        A genome with long gains at these ratios also has short ones, which the HMM cannot detect. Their
        probability is the genome's fraction in such gains, up to the rate, times its skewed fraction (tuned
        on K562).
    site_outlier_rate, region_outlier_rate
        The probabilities that one site of a region, or all of them, do not follow the region's fraction.
    """

    center: Normal = Normal(0.0, 0.3)
    log_null_sd: Normal = Normal(log(0.5), 1.0)
    log_excess_inflation: Normal = Normal(log(0.3), 1.5)
    log_skew_sd: Normal = Normal(log(0.3), 1.0)
    logit_error_rate: Normal = Normal(-0.5, 1.5)
    max_error_rate: float = 0.01
    log_homozygous_odds: Normal = Normal(log(0.002), 2.0)
    depth_shift: Normal = Normal(0.0, 0.35)
    max_depth_shift: float = 0.8
    max_depth_factor: float = 40.0

    imbalanced_odds: float = 0.03
    fixed_pi0: float = 0.9
    level_sd: float = 1.5
    shape_sd: float = 2.0
    shape_length: float = 0.25
    side_correlation: float = 0.6
    component_count: int = 28
    max_deviation: float = 3.0
    monoallelic_shapes: tuple[float, float] = (0.5, 8.0)
    taper: tuple[float, float] = (2.0, 3.0)
    null_pseudo_count: float = 10.0
    null_pseudo_fraction: float = 0.005
    min_pi0: float = 0.5
    min_confirming_reads: int = 3
    min_confirming_fraction: float = 0.1

    cluster_length: int = 1_000
    fragment_length: int = 500
    segment_length: float = 20e6
    min_jump_probability: float = 1e-4
    switch_error: float = 0.005
    phase_error: float = 0.02
    min_run_clusters: int = 60
    min_run_length: int = 300_000
    focal_gain_ratios: tuple[float, float] = (3.5, 6)
    max_focal_gain_rate: float = 0.02
    site_outlier_rate: float = 0.01
    region_outlier_rate: float = 0.001


DEFAULTS = Hyperparameters()
