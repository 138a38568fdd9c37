"""The tables of a cohort analysis."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from birdbin.analyses.individuals.tables import NORMAL_QUANTILE, build_test_columns, compute_q_values
from birdbin.analyses.labels import build_labels, merge_statuses
from birdbin.data.alleles import AlleleCountMatrix
from birdbin.io.passthrough import join_results
from birdbin.models.cohort.observations import Observations
from birdbin.models.cohort.regions import RegionLikelihood, fit_regions
from birdbin.models.cohort.sites import CohortFit
from birdbin.numerics.arrays import Floats, Ints


class FittedIndividual(NamedTuple):
    """One individual's `reads` and `observations` at `sites`, and the likelihood of its regions."""

    name: str
    sites: Ints
    reads: AlleleCountMatrix
    observations: Observations
    region_likelihood: RegionLikelihood | None


def build_sites_table(
    labels: pl.DataFrame, individuals: Sequence[FittedIndividual], fit: CohortFit | None, fdr: float
) -> pl.DataFrame:
    """Return `labels`, with the test of each site."""
    values = np.full((5, len(labels)), np.nan)
    if fit:
        values[:, fit.sites] = *fit.pooled, fit.tests.p_value, fit.tests.lfdr
    effect, standard_error, heterogeneity, p_value, lfdr = values
    individual_count, alt, ref = np.zeros((3, len(labels)), np.int64)
    for each in individuals:
        individual_count[each.sites] += 1
        alt[each.sites] += each.reads.compact_alt_counts[:, 0].astype(np.int64)
        ref[each.sites] += each.reads.compact_ref_counts[:, 0].astype(np.int64)
    results = {
        "status": merge_statuses(labels["status"], _label_statuses(lfdr)),
        **build_test_columns(
            effect, NORMAL_QUANTILE * standard_error, p_value, compute_q_values(lfdr), fdr
        ).to_dict(),
        "lfdr": lfdr,
        "fraction": expit(effect),
        "heterogeneity": heterogeneity,
        "individual_count": individual_count,
        "allele_reads": alt,
        "total_reads": alt + ref,
    }
    return join_results(labels, results)


def build_region_results(
    individuals: Sequence[FittedIndividual], id_count: int, min_individuals: int, fdr: float
) -> pl.DataFrame:
    """Test the regions, and return one row for each of `id_count` region IDs."""
    likelihoods = [each.region_likelihood for each in individuals if each.region_likelihood]
    rates = [float(each.observations.outlier_rate[0]) for each in individuals if each.region_likelihood]
    individual_count = np.zeros(id_count, np.int64)
    for likelihood in likelihoods:
        individual_count[likelihood.regions] += 1
    values = np.full((5, id_count), np.nan)
    if likelihoods and (fit := fit_regions(likelihoods, rates, min_individuals)):
        values[:, fit.regions] = (
            fit.magnitude,
            fit.magnitude_sd,
            fit.prevalence,
            fit.tests.p_value,
            fit.tests.lfdr,
        )
    magnitude, deviation, prevalence, p_value, lfdr = values
    columns = {
        "status": _label_statuses(lfdr),
        **build_test_columns(
            magnitude, NORMAL_QUANTILE * deviation, p_value, compute_q_values(lfdr), fdr
        ).to_dict(),
        "lfdr": lfdr,
        "individual_count": individual_count,
        "imbalanced_fraction": (1 - lfdr) * prevalence,
        "imbalanced_count": (1 - lfdr) * prevalence * individual_count,
    }
    return pl.DataFrame(columns, nan_to_null=True).with_columns(pl.col("log2_low").clip(0))


def build_individuals_table(
    individuals: Sequence[FittedIndividual], sample_counts: Mapping[str, int]
) -> pl.DataFrame:
    """Return one row for each individual of `sample_counts`, with its null."""
    rows = [
        {
            "individual": name,
            "sites": len(sites),
            "total_reads": sum(reads.library_sizes),
            "background": float(expit(np.median(each.offset + each.mirrored_offset) / 2)),
            "overdispersion": float(np.median(each.overdispersion)),
            "skewed_fraction": float(np.mean(each.offset != each.mirrored_offset)),
            "genotype_error_rate": float(each.homozygous_probability.mean()),
            "outlier_rate": float(each.outlier_rate[0]),
        }
        for name, sites, reads, each, _ in individuals
    ]
    names = pl.DataFrame({"individual": list(sample_counts), "sample_count": list(sample_counts.values())})
    table = names.join(pl.DataFrame(rows), on="individual", how="left", maintain_order="left")
    return table.with_columns(pl.col("sites", "total_reads").fill_null(0))


def build_counts_table(individuals: Sequence[FittedIndividual]) -> pl.DataFrame:
    """Return one row for each individual and site. ``row`` is the 1-based row number in the main table."""
    names = pl.Enum([each.name for each in individuals])
    return pl.concat(
        pl.DataFrame(
            {
                "row": (sites + 1).astype(np.int32),
                "individual": pl.repeat(name, len(sites), dtype=names, eager=True),
                "ref_count": reads.compact_ref_counts[:, 0].astype(np.int64),
                "alt_count": reads.compact_alt_counts[:, 0].astype(np.int64),
                "background": expit(each.offset),
                "effective_reads": (each.alt + each.ref) * each.compute_read_weights(),
                "homozygous_probability": each.homozygous_probability,
            }
        )
        for name, sites, reads, each, _ in individuals
    )


def _label_statuses(lfdr: Floats) -> pl.Series:
    return build_labels({"ok": np.isfinite(lfdr), "too_few_individuals": np.isnan(lfdr)})
