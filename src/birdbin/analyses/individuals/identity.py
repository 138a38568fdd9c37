"""Evidence that samples which are taken to be of one individual are not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from birdbin.analyses.imbalance.study import SampleSites
from birdbin.analyses.individuals.matching import MatchedSites
from birdbin.data.samples import Sample
from birdbin.numerics.arrays import Bools, Ints

# Unrelated people share at most half of their heterozygous sites (Hardy and Weinberg). Of the deepest tenth,
# ten Yoruba individuals lack 70% to 82% of each other's, and a K562 library at most 2% of a shallower one's.
_MIN_MISSING_FRACTION, _DEEP_QUANTILE = 0.45, 0.9
_MIN_CONFLICT_FRACTION, _MIN_CONFLICT_READS = 0.2, 10
_MIN_SITE_COUNT, _MIN_DEPTH_CORRELATION = 30, 0.4
_MIN_DEPTH_RATIO = 2  # over the other sample's shallowest site, below which a filter on depth explains a gap


class _Genotypes(NamedTuple):
    """A sample's sites in ascending order."""

    sites: Ints
    total: Ints
    is_heterozygous: Bools
    is_homozygous: Bools


def find_distinct_samples(matched: MatchedSites, samples: Sequence[SampleSites]) -> str | None:
    """Return a clause that names two of `samples` that are different individuals, if that is evident.

    The evidence must hold in both directions, unlike that of low depth or of loss of heterozygosity.
    """
    stated = [get_stated_individual(each.sample) for each in samples]
    named = {individual: each.name for individual, each in zip(stated, samples, strict=True) if individual}
    if len(named) > 1:
        (first, first_name), (second, second_name), *_ = named.items()
        return f"{first_name} is of the individual {first}, and {second_name} of {second}"
    if all(stated):
        return None
    largest = max(samples, key=lambda each: len(each.rows))
    reference = _get_genotypes(matched, largest)
    for sample in samples:
        if sample is largest:
            continue
        genotypes = _get_genotypes(matched, sample)
        pairs = ((reference, genotypes), (genotypes, reference))
        names = f"{largest.name} and {sample.name}"
        if (fraction := min(_measure_conflicts(*pair) for pair in pairs)) > _MIN_CONFLICT_FRACTION:
            return f"{names} are each homozygous at {fraction:.0%} or more of the other's heterozygous sites"
        if (fraction := min(_measure_gaps(matched, *pair) for pair in pairs)) > _MIN_MISSING_FRACTION:
            return f"{names} each lack {fraction:.0%} or more of the other's deepest heterozygous sites"
    return None


def get_stated_individual(sample: Sample) -> str | None:
    """Return the individual of `sample`, unless it only repeats its name, as a reader's default does."""
    return None if sample.individual == sample.name.rpartition(": ")[2] else sample.individual


def _get_genotypes(matched: MatchedSites, sample: SampleSites) -> _Genotypes:
    sites, rows = np.unique(matched.site_index[sample.rows], return_index=True)
    alt, total = sample.counts.reads.alt.sum(1)[rows], sample.counts.reads.total.sum(1)[rows]
    is_deep, minor = total >= _MIN_CONFLICT_READS, np.minimum(alt, total - alt)
    is_called_homozygous = (
        matched.study.rows["status"].gather(sample.rows[rows]) == "not_heterozygous"
    ).to_numpy()
    return _Genotypes(
        sites,
        total,
        is_deep & (4 * minor >= total) & ~is_called_homozygous,
        is_called_homozygous | is_deep & (50 * minor <= total),
    )


def _measure_conflicts(first: _Genotypes, second: _Genotypes) -> float:
    """Return the fraction of the heterozygous sites of `first` that `second` calls homozygous."""
    heterozygous = first.sites[first.is_heterozygous]
    conflicts, matches = (
        int(np.isin(heterozygous, second.sites[mask]).sum())
        for mask in (second.is_homozygous, second.is_heterozygous)
    )
    return conflicts / (conflicts + matches) if conflicts + matches >= _MIN_SITE_COUNT else 0


def _measure_gaps(matched: MatchedSites, first: _Genotypes, second: _Genotypes) -> float:
    """Return the fraction of the deepest sites of `first` that `second` lacks, within the span of both."""
    shared, first_rows, second_rows = np.intersect1d(first.sites, second.sites, True, return_indices=True)
    if len(shared) < _MIN_SITE_COUNT or matched.position is None or matched.chromosome is None:
        return 0
    # The same assay gives a site a like depth in both samples. Other assays cover other sites of one genome.
    depths = np.log1p([first.total[first_rows], second.total[second_rows]])
    if not np.ptp(depths, axis=1).all() or np.corrcoef(depths)[0, 1] < _MIN_DEPTH_CORRELATION:
        return 0
    chromosome, position = matched.chromosome[first.sites], matched.position[first.sites]
    low, high = np.full(chromosome.max() + 1, np.inf), np.full(chromosome.max() + 1, -np.inf)
    np.minimum.at(low, matched.chromosome[shared], matched.position[shared])
    np.maximum.at(high, matched.chromosome[shared], matched.position[shared])
    threshold = max(np.quantile(first.total, _DEEP_QUANTILE), _MIN_DEPTH_RATIO * second.total.min())
    deep = first.sites[
        (first.total >= threshold) & (position >= low[chromosome]) & (position <= high[chromosome])
    ]
    return float(1 - np.isin(deep, shared).mean()) if len(deep) >= _MIN_SITE_COUNT else 0
