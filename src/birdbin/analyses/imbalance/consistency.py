"""Agreement between replicates and between samples, as Zhang and Keleş (2018) measure it."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TypedDict

import numpy as np
import polars as pl

from birdbin.analyses.imbalance.study import Study
from birdbin.analyses.imbalance.testing import SampleResult

MIN_SHARED_SITES = 10
_MAX_INDEX_DISTANCE = 11  # limits the number of pairs in a large study


class PairConsistency(TypedDict, closed=True):
    """Correlations over the sites tested in two replicates of `sample`, or in two samples if it is None."""

    sample: str | None
    first: str
    second: str
    sites: int
    rank_correlation: float | None  # Spearman's, of signed significance
    fraction_correlation: float | None  # Pearson's, of observed allele fractions


def measure_consistency(
    study: Study, results: Sequence[SampleResult], replicates: Sequence[Sequence[SampleResult]]
) -> list[PairConsistency]:
    """Correlate the `replicates` of each sample, and then the samples' pooled `results`."""
    pairs: list[PairConsistency] = []
    for sample, sample_replicates in zip(study.samples, replicates, strict=True):
        scores = [_compute_signed_significance(pl.Series(sample.rows), each) for each in sample_replicates]
        pairs += _compare_pairs(sample.name, sample.counts.reads.names, scores)
    if len(study.samples) > 1:
        keys = study.sites["key"] + study.rows["allele"]
        scores = [
            _compute_signed_significance(keys.gather(sample.rows), result)
            for sample, result in zip(study.samples, results, strict=True)
        ]
        pairs += _compare_pairs(None, [sample.name for sample in study.samples], scores)
    return pairs


def _compare_pairs(
    sample_name: str | None, names: Sequence[str], scores: Sequence[pl.DataFrame]
) -> Iterator[PairConsistency]:
    for first, second in combinations(range(len(scores)), 2):
        if second - first > _MAX_INDEX_DISTANCE:
            continue
        shared = scores[first].join(scores[second], on="key")
        correlations = shared.select(
            rank=pl.corr("score", "score_right", method="spearman"),
            fraction=pl.corr("observed", "observed_right"),
        ).select(pl.when(len(shared) >= MIN_SHARED_SITES).then(pl.all().fill_nan(None).round(4)).name.keep())
        yield PairConsistency(
            sample=sample_name,
            first=names[first],
            second=names[second],
            sites=len(shared),
            rank_correlation=correlations["rank"].item(),
            fraction_correlation=correlations["fraction"].item(),
        )


def _compute_signed_significance(keys: pl.Series, result: SampleResult) -> pl.DataFrame:
    columns = result.columns
    observed = columns["allele_reads"] / np.maximum(columns["total_reads"], 1)
    score = -np.log(columns["q_value"] + 1e-300) * np.sign(observed - columns["background"])
    return pl.DataFrame({"key": keys, "score": score, "observed": observed}).drop_nans("score")
