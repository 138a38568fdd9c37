"""The inputs of an imbalance job as one table of rows, partitioned by sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from birdbin.data.datasets import SiteDataset
from birdbin.data.samples import Sample
from birdbin.data.sites import SiteCounts
from birdbin.errors import InvalidInputError
from birdbin.io import limits
from birdbin.io.passthrough import rename_conflicting_columns
from birdbin.numerics.arrays import Bools, Ints

MAX_SAMPLES = 2_000
_SITE_SCHEMA = {"key": pl.String, "chromosome": pl.String, "position": pl.Int64, "region": pl.String}


@dataclass(frozen=True)
class SampleSites:
    """The sites of one sample.

    Attributes
    ----------
    sample
        Its row of the sample table, with a name that is unique in the study.
    rows
        The index in the study of each site.
    counts
        One row for each of `rows`.
    is_valid
        Whether the reader gave the site the status ``ok``.
    """

    sample: Sample
    rows: Ints
    counts: SiteCounts
    is_valid: Bools

    @property
    def name(self) -> str:
        """The name of the sample."""
        return self.sample.name


@dataclass(frozen=True)
class Study:
    """The sites of all inputs.

    Attributes
    ----------
    rows
        The passthrough columns, then ``status`` and ``allele``.
    sites
        The ``key``, ``chromosome``, ``position`` and ``region`` of each row; null where unknown.
    samples
        A partition of the rows.
    """

    rows: pl.DataFrame
    sites: pl.DataFrame
    samples: list[SampleSites]


def build_study(datasets: Sequence[SiteDataset]) -> Study:
    """Concatenate `datasets`, and partition the rows by sample."""
    limits.SITES.check(sum(len(dataset.rows) for dataset in datasets))
    if (sample_count := sum(len(dataset.samples) for dataset in datasets)) > MAX_SAMPLES:
        raise InvalidInputError(
            f"The input has {sample_count:,} samples, and a job takes at most {MAX_SAMPLES:,}. "
            "Select some with the option sample."
        )
    names, offset = iter(_make_unique_names(datasets)), 0
    samples: list[SampleSites] = []
    sites, frames = [], []
    for dataset in datasets:
        is_valid = (dataset.rows["status"] == "ok").to_numpy()
        sample_index, rows_by_name = np.empty(len(is_valid), np.int64), _group_rows_by_sample(dataset)
        unique_names = [next(names) for _ in dataset.samples]
        for index, (sample, name) in enumerate(zip(dataset.samples, unique_names, strict=True)):
            rows = rows_by_name[sample.name]
            sample_index[rows] = index
            counts = dataset.counts if len(rows) == len(is_valid) else dataset.counts.take(rows)
            samples.append(SampleSites(replace(sample, name=name), offset + rows, counts, is_valid[rows]))
        sites.append(_build_site_annotations(dataset))
        labels = sites[-1].select("chromosome", "position")
        if sample_count > 1:
            labels = labels.with_columns(sample=pl.Series(unique_names, dtype=pl.String).gather(sample_index))
        frames.append(_add_standard_columns(dataset.rows, labels))
        offset += len(is_valid)
    stacked = pl.concat(frames, how="diagonal_relaxed")
    passthrough = (name for name in stacked.columns if name not in ("status", "allele"))
    return Study(stacked.select(*passthrough, "status", "allele"), pl.concat(sites), samples)


def _group_rows_by_sample(dataset: SiteDataset) -> dict[str, Ints]:
    if dataset.sample_names is None:
        return {dataset.samples[0].name: np.arange(len(dataset.rows))}
    groups = pl.DataFrame({"sample": dataset.sample_names}).with_row_index().group_by("sample")
    return {str(name): rows["index"].to_numpy().astype(np.int64) for (name,), rows in groups}


def _make_unique_names(datasets: Sequence[SiteDataset]) -> list[str]:
    """Return each sample's name. Duplicates get their file's name as a prefix and, if needed, a number."""
    samples = [(name, dataset.metadata.name) for dataset in datasets for name in dataset.samples.names]
    counts = Counter(name for name, _ in samples)
    names = [name if counts[name] == 1 or name == file else f"{file}: {name}" for name, file in samples]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]


def _build_site_annotations(dataset: SiteDataset) -> pl.DataFrame:
    position = dataset.counts.position
    columns = (
        dataset.site_keys,
        None if position is None else dataset.chromosomes,
        position,
        dataset.regions,
    )
    return pl.DataFrame(
        pl.Series(name, dtype=dtype).extend_constant(None, len(dataset.rows))
        if values is None
        else pl.Series(name, values, dtype)
        for (name, dtype), values in zip(_SITE_SCHEMA.items(), columns, strict=True)
    )


def _add_standard_columns(rows: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of `labels` that have no nulls, renaming conflicting columns of `rows`."""
    complete = [column for column in labels if column.null_count() == 0]
    conflicts = [
        column.name
        for column in complete
        if column.name in rows and not rows[column.name].cast(pl.String).equals(column.cast(pl.String))
    ]
    return rename_conflicting_columns(rows, conflicts).with_columns(complete)
