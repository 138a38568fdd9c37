"""The main table of sites, and the tables ``replicates`` and ``skewed_regions``."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from birdbin.analyses.imbalance.study import SampleSites, Study
from birdbin.analyses.imbalance.testing import ESTIMATE_COLUMNS, STATUSES, SampleResult
from birdbin.analyses.labels import label_calls, merge_statuses
from birdbin.io.passthrough import join_results
from birdbin.io.positions import parse_chromosome_number
from birdbin.models.npbin.hyperparameters import AdaptiveEstimate


def build_sites_table(study: Study, results: Sequence[SampleResult]) -> pl.DataFrame:
    """Join the result of each sample to the study's rows, in input order."""
    table = pl.concat(_build_results(study, *pair) for pair in zip(study.samples, results, strict=True))
    if len(results) > 1:
        table = table[np.argsort(np.concatenate([sample.rows for sample in study.samples]))]
    return join_results(study.rows, table.to_dict())


def build_replicates_table(
    study: Study, sample: SampleSites, replicates: Sequence[SampleResult]
) -> pl.DataFrame | None:
    """Stack the results of `replicates`. ``row`` is the 1-based row number in the main table."""
    if not replicates:
        return None
    return pl.concat(
        _build_results(study, sample, result).select(
            pl.Series("row", sample.rows + 1), pl.lit(name).alias("replicate"), pl.all()
        )
        for name, result in zip(sample.counts.reads.names, replicates, strict=True)
    )


def _build_results(study: Study, sample: SampleSites, result: SampleResult) -> pl.DataFrame:
    columns, reader_status = result.columns, study.rows["status"].gather(sample.rows)
    return pl.DataFrame(
        [
            merge_statuses(reader_status, pl.Series(STATUSES).gather(columns["status"])),
            study.rows["allele"].gather(sample.rows),
            label_calls(columns["call"]),
            *(pl.Series(name, columns[name], nan_to_null=True) for name in ESTIMATE_COLUMNS),
            *(
                pl.Series(name, columns[name])
                for name in ("allele_reads", "total_reads", "possible_genotype_error")
            ),
        ]
    )


def build_skewed_regions_table(
    study: Study, sample: SampleSites, result: SampleResult
) -> pl.DataFrame | None:
    """Return one row for each run of sites whose background has the same copy ratio, above 1."""
    if sample.counts.position is None or not isinstance(result.estimate, AdaptiveEstimate):
        return None
    dosage = np.full(len(sample.rows), np.nan) if sample.counts.dosage is None else sample.counts.dosage
    sites = pl.DataFrame(
        {
            "row": sample.rows,
            "code": sample.counts.chromosome,
            "position": sample.counts.position,
            "copy_ratio": result.columns["copy_ratio"],
            "has_dosage": np.isfinite(dosage),
        }
    )
    sites = sites.drop_nans("copy_ratio")
    skewed_codes = sites["code"].filter(sites["copy_ratio"] > 1).unique()
    runs = sites.filter(pl.col("code").is_in(skewed_codes.implode())).sort("code", "position", "copy_ratio")
    runs = runs.with_columns(run=pl.struct("code", "copy_ratio", "has_dosage").rle_id())
    skewed, ratio = runs.filter(pl.col("copy_ratio") > 1), pl.col("copy_ratio").first()
    table = skewed.group_by("run", maintain_order=True).agg(
        chromosome=pl.col("row").first(),
        start=pl.col("position").first(),
        end=pl.col("position").last(),
        sites=pl.len().cast(pl.Int64),
        copy_ratio=ratio.round(3),
        major_fraction=(ratio / (1 + ratio)).round(4),
        source=pl.when(pl.col("has_dosage").first()).then(pl.lit("dosage")).otherwise(pl.lit("learned")),
    )
    table = table.with_columns(study.sites["chromosome"].gather(table["chromosome"]))
    natural_order = parse_chromosome_number(pl.col("chromosome"))
    return table.drop("run").sort(natural_order, "chromosome", "start", nulls_last=True)
