"""Heterozygous genotypes that the other samples of an individual confirm."""

from dataclasses import replace

import numpy as np
import polars as pl

from birdbin.analyses.imbalance.study import Study
from birdbin.data.sites import SiteCounts
from birdbin.models.npbin.adaptive.genotypes import update_genotypes
from birdbin.numerics.arrays import sum_rows


def update_genotypes_across_samples(study: Study) -> Study:
    """Confirm each sample's genotypes with the reads of the other samples that name the same individual."""
    individuals = [each.sample.individual for each in study.samples]
    named = [individual for individual in individuals if individual is not None]
    if len(set(named)) == len(named):
        return study
    reads = pl.concat(
        pl.DataFrame(
            {
                "key": study.sites["key"].gather(each.rows) + study.rows["allele"].gather(each.rows),
                "alt": sum_rows(each.counts.reads.alt) * each.is_valid,
                "ref": sum_rows(each.counts.reads.ref) * each.is_valid,
            }
        ).with_columns(individual=pl.lit(individual, pl.String))
        for each, individual in zip(study.samples, individuals, strict=True)
    )
    is_matched = pl.col("key").is_not_null() & pl.col("individual").is_not_null()
    others = reads.select(
        (pl.col(name).sum().over("individual", "key") - pl.col(name)) * is_matched for name in ("alt", "ref")
    )
    by_sample = np.split(others.to_numpy(), np.cumsum([len(each.rows) for each in study.samples])[:-1])
    samples = [
        replace(each, counts=update_genotypes(each.counts, *other.T))
        for each, other in zip(study.samples, by_sample, strict=True)
    ]
    return replace(study, samples=samples)


def select_replicate(counts: SiteCounts, replicate: int) -> SiteCounts:
    """Return the counts of one `replicate`, with the genotypes that the other replicates confirm."""
    reads = counts.reads
    alt, ref = (sum_rows(each) - each[:, replicate] for each in (reads.alt, reads.ref))
    return update_genotypes(replace(counts, reads=reads.select([replicate])), alt, ref)
