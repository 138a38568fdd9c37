"""The distinct sites of a study, and the samples of one individual as columns over them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from birdbin.analyses.imbalance.regions import Regions, find_regions
from birdbin.analyses.imbalance.study import SampleSites, Study
from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.datasets import Source
from birdbin.data.samples import Sample
from birdbin.data.sites import SiteCounts
from birdbin.errors import InvalidInputError
from birdbin.io.positions import encode_chromosomes
from birdbin.io.sites.regions import read_regions
from birdbin.numerics.arrays import Ints

MAX_MERGED_CELLS = 100_000_000
_MISSING_VALUES = frozendict(
    expected=np.nan,
    genomic_reads=np.nan,
    dosage=np.nan,
    haplotype=0,
    phase_set=0,
    counts_reference=False,
    heterozygous_probability=np.nan,
)


class Individual(NamedTuple):
    """The ascending indices of an individual's `sites`, and `counts` with one column for each replicate."""

    name: str
    sites: Ints
    counts: SiteCounts


@dataclass(frozen=True)
class MatchedSites:
    """The distinct sites of `study`, in order of first appearance.

    Attributes
    ----------
    site_index
        The site of each row of the study.
    rows
        Each site's first valid row, or else its first row.
    chromosome, position
        As in `SiteCounts`; None unless every site has a position.
    """

    study: Study
    site_index: Ints
    rows: Ints
    chromosome: Ints | None
    position: Ints | None

    @classmethod
    def from_study(cls, study: Study) -> Self:
        """Match the rows of `study` by position and alleles, or else by ID."""
        if missing_count := study.sites["key"].null_count():
            raise InvalidInputError(
                "To combine or compare samples, every site needs a position or an ID that matches it across "
                f"them; {missing_count:,} of {len(study.sites):,} rows have neither."
            )
        keys = study.sites["key"].cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy()
        first_rows = np.full(int(keys.max(initial=0)) + 1, len(keys))
        np.minimum.at(first_rows, keys, np.arange(len(keys)))
        order = np.argsort(first_rows)[: np.count_nonzero(first_rows < len(keys))]
        ranks = np.zeros(len(first_rows), np.int64)
        ranks[order] = np.arange(len(order))
        site_index, valid_rows = ranks[keys], np.flatnonzero((study.rows["status"] == "ok").to_numpy())
        rows = np.full(len(order), len(keys))
        np.minimum.at(rows, site_index[valid_rows], valid_rows)
        rows = np.where(rows < len(keys), rows, first_rows[order])
        alleles = study.rows["allele"]
        if alleles.n_unique() > 1 and not alleles[valid_rows].equals(alleles[rows[site_index[valid_rows]]]):
            raise InvalidInputError(
                "These samples cannot be combined: some count maternal reads, and some alt reads."
            )
        sites = study.sites[rows]
        if sites["position"].null_count():
            return cls(study, site_index, rows, None, None)
        return cls(
            study, site_index, rows, encode_chromosomes(sites["chromosome"]), np.array(sites["position"])
        )

    def __len__(self) -> int:
        return len(self.rows)

    def merge_samples(
        self, name: str, samples: Sequence[SampleSites], sites: Ints | None = None
    ) -> Individual:
        """Join the replicates of `samples` over `sites`, by default those that are valid in any of them."""
        indices = [self.site_index[sample.rows[sample.is_valid]] for sample in samples]
        sites = np.unique(np.concatenate(indices)) if sites is None else sites
        names = tuple(name for sample in samples for name in list_column_names(sample))
        if len(sites) * len(names) > MAX_MERGED_CELLS:
            raise InvalidInputError(
                f"One individual has {len(sites):,} sites × {len(names):,} replicates; their product may be "
                f"at most {MAX_MERGED_CELLS:,}. Combine fewer samples."
            )
        ref, alt = np.zeros((2, len(sites), len(names)), np.int64)
        targets, stop = [np.searchsorted(sites, each) for each in indices], 0
        for sample, target in zip(samples, targets, strict=True):
            reads = sample.counts.reads.take(sample.is_valid)
            start, stop = stop, stop + len(reads.names)
            ref[target, start:stop], alt[target, start:stop] = reads.ref, reads.alt
        counts = SiteCounts(
            AlleleCountMatrix(ref, alt, names),
            None if self.chromosome is None else self.chromosome[sites],
            None if self.position is None else self.position[sites],
            **dict(_gather_annotations(samples, targets, len(sites))),
        )
        return Individual(name, sites, counts)

    def build_labels(self) -> pl.DataFrame:
        """Return one row for each site, with the columns that describe it in every sample alike."""
        table, representatives = self.study.rows.drop("sample", strict=False), self.rows[self.site_index]
        if self.position is not None:  # These may be spelled differently, as chr1 and 1.
            table = table.with_columns(self.study.sites.select("chromosome", "position"))
        constant = [
            column.name
            for column in table
            if column.name in ("chromosome", "position", "status", "allele")
            or _is_constant(column, representatives)
        ]
        return table.select(pl.nth([table.columns.index(name) for name in constant]))[self.rows]

    def find_regions(self, bed: Source | None) -> Regions | None:
        """Return the regions of `bed` or of the region column, with one membership over all sites."""
        empty = np.zeros((len(self), 0), np.int64)
        reads = AlleleCountMatrix(empty, empty, ())
        everyone = SampleSites(
            Sample("the input"), np.arange(len(self)), SiteCounts(reads), np.ones(len(self), bool)
        )
        study = Study(pl.DataFrame(), self.study.sites[self.rows], [everyone])
        return find_regions(study, None if bed is None else read_regions(bed))


def list_column_names(sample: SampleSites) -> list[str]:
    """Return a name for each replicate of `sample` that is unique in its study."""
    names = sample.counts.reads.names
    return [f"{sample.name} {name}" for name in names] if len(names) > 1 else [sample.name]


def select_members(regions: Regions, sites: Ints) -> tuple[Ints, Ints]:
    """Return the pairs of a region ID and an index into `sites`, which are in ascending order."""
    membership = regions.memberships[0]
    indices = np.searchsorted(sites, membership.site)
    is_present = np.r_[sites, -1][indices] == membership.site
    return membership.region[is_present], indices[is_present]


def _is_constant(column: pl.Series, representatives: Ints) -> bool:
    """Return whether each row equals its representative or is null. A sample of rows usually settles it."""
    return all(
        (column[rows] == column.gather(representatives[rows])).all()
        for rows in (slice(None, None, max(len(column) // 1000, 1)), slice(None))
    )


def _gather_annotations(
    samples: Sequence[SampleSites], targets: Sequence[Ints], site_count: int
) -> Iterator[tuple[str, Any]]:
    """Yield the genotype fields of `SiteCounts`, from each site's first sample. Phase sets stay distinct."""
    for field, missing in _MISSING_VALUES.items():
        by_sample = [getattr(sample.counts, field) for sample in samples]
        if all(values is None for values in by_sample):
            continue
        column = np.full(site_count, missing)
        for index in reversed(range(len(samples))):
            values = missing if by_sample[index] is None else by_sample[index][samples[index].is_valid]
            column[targets[index]] = values * len(samples) + index if field == "phase_set" else values
        yield field, column
