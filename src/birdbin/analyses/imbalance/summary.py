"""The summary of an imbalance job. Its keys are stored."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np
import polars as pl

from birdbin.analyses.imbalance.consistency import PairConsistency
from birdbin.analyses.imbalance.study import SampleSites
from birdbin.analyses.imbalance.testing import SampleResult
from birdbin.analyses.labels import count_labels
from birdbin.models.npbin.goodness_of_fit import BIN_EDGES
from birdbin.models.npbin.hyperparameters import (
    DENSITY_DECIMALS,
    DENSITY_GRID,
    AdaptiveEstimate,
    BackgroundSource,
    SplineEstimate,
)
from birdbin.results.summary import Summary


class SiteTotals(TypedDict, closed=True):
    """Numbers of rows, by outcome."""

    sites: int
    tested: int
    called: int
    up: int
    down: int
    possible_genotype_errors: int
    statuses: dict[str, int]


class Histogram(TypedDict, closed=True):
    """Tested sites by observed fraction and, if a density was fitted, the fields of `PredictedHistogram`."""

    edges: list[float]
    observed: list[int]
    fitted: NotRequired[list[float]]
    null: NotRequired[list[float]]


class DensityCurves(TypedDict, closed=True):
    """The densities of the true `fraction`, for all sites and for null sites."""

    fraction: list[float]
    g: list[float]
    g0: list[float]


class FitSummary(TypedDict, total=False):
    """The serialized `DensityEstimate` and goodness of fit. Which keys are present depends on the method."""

    pi0: float
    alpha: float
    beta: float
    density: DensityCurves
    intervals: int
    log_likelihood: float
    reference_bias: float
    background: BackgroundSource
    min_allele_reads: int
    noise_inflation: float
    discount: float
    histogram: Histogram
    misfit: float


class ReplicateSummary(TypedDict, closed=True):
    """The test of one replicate alone."""

    name: str
    reads: int
    tested: int
    called: int
    pi0: float | None


class SampleSummary(FitSummary):
    """The test of one sample. It has the keys of `FitSummary` only if a site was tested."""

    name: str
    counts: SiteTotals
    has_background: bool
    has_positions: bool
    replicates: list[ReplicateSummary]


class RegionTotals(TypedDict, closed=True):
    """Numbers of rows of the table ``regions``."""

    regions: int
    tested: int
    called: int


class SkewedRegionTotals(TypedDict, closed=True):
    """Totals of the table ``skewed_regions``, and its `chromosomes` by descending number of sites."""

    regions: int
    sites: int
    chromosomes: list[str]


class ImbalanceMethodSummary(TypedDict, closed=True):
    """The method's key in the registry, and its title."""

    name: str
    title: str


class ImbalanceSummary(Summary):
    """The summary of ``imbalance``. `allele` names the counted allele."""

    method: ImbalanceMethodSummary
    allele: str
    counts: SiteTotals
    samples: list[SampleSummary]
    consistency: list[PairConsistency]
    regions: RegionTotals | None
    skewed_regions: SkewedRegionTotals | None


def count_sites(table: pl.DataFrame) -> SiteTotals:
    """Count the rows of the main table, or of a subset of it."""
    up, down = (int((table["call"] == direction).sum()) for direction in ("up", "down"))
    statuses = count_labels(table["status"])
    return SiteTotals(
        sites=len(table),
        tested=statuses.get("ok", 0),
        called=up + down,
        up=up,
        down=down,
        possible_genotype_errors=int(table["possible_genotype_error"].sum()),
        statuses=statuses,
    )


def summarize_sample(
    table: pl.DataFrame, sample: SampleSites, result: SampleResult, replicates: Sequence[SampleResult]
) -> SampleSummary:
    """Summarize `sample`, whose rows are in the main `table`."""
    columns = table.select("status", "allele", "call", "possible_genotype_error")
    rows = columns if len(sample.rows) == len(table) else columns[sample.rows]
    fit = _serialize_fit(result)
    if (rows["allele"] != "alt").any() and sample.counts.counts_reference is None:
        fit.pop("reference_bias", None)  # the input does not say which parent has the reference allele
    return {
        "name": sample.name,
        "counts": count_sites(rows),
        "has_background": sample.counts.expected is not None or sample.counts.dosage is not None,
        "has_positions": sample.counts.position is not None,
        **fit,
        "replicates": list(map(_summarize_replicate, sample.counts.reads.names, replicates, strict=False)),
    }


def _serialize_fit(result: SampleResult) -> FitSummary:
    if result.histogram is None:
        return {}
    estimate, predicted = result.estimate, result.predicted_histogram
    histogram = Histogram(edges=BIN_EDGES.round(5).tolist(), observed=result.histogram.tolist())
    if estimate is None or predicted is None:
        return {"histogram": histogram}
    histogram["fitted"], histogram["null"] = (
        predicted.fitted.round(1).tolist(),
        predicted.null.round(1).tolist(),
    )
    density = DensityCurves(
        fraction=DENSITY_GRID.round(DENSITY_DECIMALS).tolist(),
        g=estimate.density.tolist(),
        g0=estimate.null_density.tolist(),
    )
    fit = FitSummary(
        pi0=estimate.pi0,
        alpha=estimate.alpha,
        beta=estimate.beta,
        density=density,
        intervals=estimate.intervals,
    )
    if isinstance(estimate, SplineEstimate):
        fit["log_likelihood"] = estimate.log_likelihood
    if isinstance(estimate, AdaptiveEstimate):
        fit["reference_bias"], fit["background"] = estimate.reference_bias, estimate.background_source
        fit["min_allele_reads"] = estimate.min_allele_reads
        fit["noise_inflation"], fit["discount"] = estimate.variance_inflation, estimate.discount
    return fit | {"histogram": histogram, "misfit": round(predicted.compute_misfit(result.histogram), 4)}


def _summarize_replicate(name: str, result: SampleResult) -> ReplicateSummary:
    return ReplicateSummary(
        name=name,
        reads=int(result.columns["total_reads"].sum()),
        tested=int(np.isfinite(result.columns["call"]).sum()),
        called=int(np.nansum(np.abs(result.columns["call"]))),
        pi0=result.estimate.pi0 if result.estimate else None,
    )


def count_regions(regions: pl.DataFrame | None) -> RegionTotals | None:
    """Count the rows of the table ``regions``, if there is one."""
    if regions is None:
        return None
    called = int(regions["call"].is_in(["up", "down"]).sum())
    return RegionTotals(regions=len(regions), tested=regions["call"].count(), called=called)


def count_skewed_regions(skewed: pl.DataFrame | None) -> SkewedRegionTotals | None:
    """Count the rows and sites of the table ``skewed_regions``, if there is one."""
    if skewed is None:
        return None
    totals = skewed.group_by("chromosome").agg(pl.col("sites").sum()).sort(-pl.col("sites"), "chromosome")
    chromosomes = totals["chromosome"].head(30).to_list()
    return SkewedRegionTotals(regions=len(skewed), sites=int(skewed["sites"].sum()), chromosomes=chromosomes)
