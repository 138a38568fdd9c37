"""The task of an imbalance job: test the sites and regions of one sample, or of one of its replicates."""

from dataclasses import dataclass

import numpy as np

from birdbin.data.sites import SiteCounts
from birdbin.models.calling import call_at_fdr, scatter_rows
from birdbin.models.npbin.adaptive.regions import score_regions
from birdbin.models.npbin.goodness_of_fit import PredictedHistogram, bin_fractions, predict_histogram
from birdbin.models.npbin.hyperparameters import DensityEstimate
from birdbin.models.registry import IMBALANCE_METHODS
from birdbin.numerics.arrays import Bools, Columns, Floats, Ints
from birdbin.options.imbalance import ImbalanceTest

ESTIMATE_COLUMNS = ("fraction", "fraction_low", "fraction_high", "background", "lfdr", "p_value", "q_value")
STATUSES = ("ok", "too_few_reads", "one_allele_only", "likely_homozygous")

# At a homozygous site, reads of the other allele are sequencing errors.
_GENOTYPE_ERROR_MIN_READS, _GENOTYPE_ERROR_MAX_FRACTION = 8, 0.02
# Below these totals, a sample may lack one allele everywhere through sampling alone.
_MONOALLELIC_MIN_SITES, _MONOALLELIC_MIN_READS = 3, 20
_BINOMIAL_SHAPE = 2_048.0  # stands for a null without overdispersion


@dataclass(frozen=True)
class RegionMembership:
    """Pairs of a region's ID and the index within the sample of one of its sites."""

    region: Ints
    site: Ints


@dataclass(frozen=True)
class SampleResult:
    """The test of one sample or replicate. If no site was tested, it has only `columns`.

    Attributes
    ----------
    columns
        One row for each site. ``status`` is an index into `STATUSES`, and ``call`` is +1, -1, 0 or NaN.
    histogram
        The number of tested sites in each bin of observed allele fraction.
    estimate, predicted_histogram
        None for a method that fits no density.
    regions
        One row for each region that has a tested site.
    """

    columns: Columns
    histogram: Ints | None = None
    estimate: DensityEstimate | None = None
    predicted_histogram: PredictedHistogram | None = None
    regions: Columns | None = None


def analyse_sample(
    counts: SiteCounts, is_valid: Bools, options: ImbalanceTest, membership: RegionMembership | None = None
) -> SampleResult:
    """Pool the replicates, and test the valid sites with enough reads and the regions of `membership`."""
    alt, total = counts.reads.alt.sum(1), counts.reads.total.sum(1)
    minor = np.minimum(alt, total - alt)
    tested = is_valid & (total >= options.min_reads)
    homozygous = (total >= _GENOTYPE_ERROR_MIN_READS) & (minor <= _GENOTYPE_ERROR_MAX_FRACTION * total)
    # The fit replaces most of these columns, so they share one read-only value.
    columns: Columns = dict.fromkeys(("call", *ESTIMATE_COLUMNS), np.broadcast_to(np.nan, len(alt)))
    columns |= {
        "status": np.where(tested, 0, STATUSES.index("too_few_reads")),
        "allele_reads": alt,
        "total_reads": total,
        "possible_genotype_error": homozygous & is_valid,
    }
    is_informative = tested.sum() >= _MONOALLELIC_MIN_SITES and total[tested].sum() >= _MONOALLELIC_MIN_READS
    if is_informative and not minor[tested].any():
        columns["status"][tested] = STATUSES.index("one_allele_only")
        return SampleResult(columns)
    if not tested.any():
        return SampleResult(columns)

    fit = IMBALANCE_METHODS[options.method].fit(counts if tested.all() else counts.take(tested), options)
    fitted = dict(fit.columns)
    retained = ~fitted.pop("likely_homozygous", np.zeros(tested.sum(), bool))
    excluded = np.flatnonzero(tested)[~retained]
    tested[excluded], columns["possible_genotype_error"][excluded] = False, True
    columns["status"][excluded] = STATUSES.index("likely_homozygous")
    if not tested.any():
        return SampleResult(columns)

    if len(excluded):
        fitted = {name: values[retained] for name, values in fitted.items()}
    observed = (alt / np.maximum(total, 1))[tested]
    calls = _add_calls(fitted, observed, options.fdr)
    columns |= calls if tested.all() else scatter_rows([calls], tested)
    estimate = fit.hyperparameters if isinstance(fit.hyperparameters, DensityEstimate) else None
    predicted = predict_histogram(total[tested], fitted["background"], estimate) if estimate else None
    regions = _call_regions(counts, membership, columns, estimate, options.fdr) if membership else None
    return SampleResult(columns, bin_fractions(observed), estimate, predicted, regions)


def _add_calls(columns: Columns, fraction: Floats, fdr: float) -> Columns:
    direction = np.where(fraction > columns["background"], 1.0, -1.0)
    return columns | {"call": call_at_fdr(columns["q_value"], direction, fdr)}


def _call_regions(
    counts: SiteCounts,
    membership: RegionMembership,
    sites: Columns,
    estimate: DensityEstimate | None,
    fdr: float,
) -> Columns | None:
    tested = ~np.isnan(sites["call"][membership.site])
    if not tested.any():
        return None
    site = membership.site[tested]
    region_ids, region = np.unique(membership.region[tested], return_inverse=True)
    shape, discount = (
        ((estimate.alpha + estimate.beta) / 2, estimate.discount) if estimate else (_BINOMIAL_SHAPE, 1.0)
    )
    columns = score_regions(counts.take(site), region, sites["background"][site], shape, discount)
    return _add_calls(columns, columns["fraction"], fdr) | {
        "region_id": region_ids,
        "lead": site[columns["lead"]],
    }
