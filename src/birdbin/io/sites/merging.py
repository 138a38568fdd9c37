"""Merging the sites of several libraries into one sample with replicates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.datasets import SiteDataset
from birdbin.data.sites import SiteCounts
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io import limits
from birdbin.io.copies import find_copies
from birdbin.io.groups import RowGroups
from birdbin.io.positions import encode_chromosomes
from birdbin.numerics.arrays import Ints

_SERIES_FIELDS = ("sample_names", "regions", "chromosomes", "site_keys")
# A library that shows one allele still counts, since leaving it out would select on the outcome.
_COUNTED_STATUSES = ("ok", "one_allele_only")


def take_sites(dataset: SiteDataset, rows: Ints) -> SiteDataset:
    """Return the sites `rows` of `dataset`."""
    series = {
        name: values.gather(rows) for name in _SERIES_FIELDS if (values := getattr(dataset, name)) is not None
    }
    return replace(dataset, rows=dataset.rows[rows], counts=dataset.counts.take(rows), **series)


def merge_replicates(libraries: Sequence[SiteDataset], labels: Sequence[str]) -> SiteDataset:
    """Return one row for each site of `libraries`, with the annotations of its first valid row.

    Each distinct one of `labels` is a replicate, so libraries with the same label are summed.
    """
    if any(library.site_keys is None or library.site_keys.has_nulls() for library in libraries):
        raise InvalidInputError("To merge libraries into a sample, every site needs a position or an ID.")
    stacked = _stack_sites(libraries)
    keys = stacked.rows.select("status", "allele").with_columns(key=stacked.site_keys)
    valid = keys.filter(pl.col("status") == "ok")
    if valid.n_unique(["key", "allele"]) > valid.n_unique("key"):
        raise InvalidInputError(
            "These libraries cannot be merged: some count maternal reads, and some alt reads."
        )
    sites = RowGroups.from_keys(keys, ["key"])
    limits.CELLS.check(16 * len(sites) * len(libraries))
    order = np.lexsort(((keys["status"] != "ok").to_numpy(), sites.group_indices))
    merged = take_sites(stacked, order[np.searchsorted(sites.group_indices[order], np.arange(len(sites)))])

    is_counted = keys["status"].is_in(_COUNTED_STATUSES).to_numpy()
    library_indices = np.repeat(np.arange(len(libraries)), [len(library.rows) for library in libraries])
    counts = np.zeros((2, len(libraries), len(sites)), np.int64)
    for total, reads in zip(counts, (stacked.counts.reads.ref, stacked.counts.reads.alt), strict=True):
        total[library_indices[is_counted], sites.group_indices[is_counted]] = reads[is_counted, 0]
    columns = [(f"ref {index}", f"alt {index}") for index in range(len(libraries))]
    frame = pl.DataFrame(
        {name: counts[a, i] for i, pair in enumerate(columns) for a, name in enumerate(pair)}
    )
    if copies := find_copies(frame, columns):
        names = format_list(f"replicate {labels[index]}" for index in copies)
        merged.metadata.notes.append(f"Libraries with the same counts as another were used once: {names}.")
    replicates: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        if index not in copies:
            replicates.setdefault(label, []).append(index)
    ref, alt = np.stack([counts[:, lanes].sum(axis=1) for lanes in replicates.values()], axis=2)
    has_both_alleles = pl.Series(ref.any(axis=1) & alt.any(axis=1))
    status = (
        pl.when(has_both_alleles, pl.col("status") == "one_allele_only")
        .then(pl.lit("ok"))
        .otherwise("status")
    )
    return replace(
        merged,
        rows=merged.rows.with_columns(status=status),
        counts=replace(merged.counts, reads=AlleleCountMatrix(ref, alt, tuple(replicates))),
    )


def _stack_sites(libraries: Sequence[SiteDataset]) -> SiteDataset:
    """Concatenate `libraries`, each with its own replicates pooled. Their phase sets stay distinct."""
    frames = []
    for index, library in enumerate(libraries):
        reads = library.counts.reads.pool()
        arrays = {
            name: value for name, value in vars(library.counts).items() if isinstance(value, np.ndarray)
        }
        if "phase_set" in arrays:
            arrays["phase_set"] = arrays["phase_set"] * len(libraries) + index
        series = {name: values for name in _SERIES_FIELDS if (values := getattr(library, name)) is not None}
        frames.append(pl.DataFrame({"ref": reads.ref[:, 0], "alt": reads.alt[:, 0], **arrays, **series}))
    stacked = pl.concat(frames, how="diagonal_relaxed")
    if "position" in stacked.columns and stacked["position"].has_nulls():
        raise InvalidInputError("These libraries cannot be merged: only some have positions.")
    stacked = stacked.with_columns(
        pl.selectors.integer().fill_null(0), pl.selectors.boolean().fill_null(False)
    )
    columns = {name: stacked.get_column(name, default=None) for name in _SERIES_FIELDS}
    arrays = {c.name: c.to_numpy(writable=True) for c in stacked.drop("ref", "alt", *columns, strict=False)}
    if "chromosome" in arrays:
        arrays["chromosome"] = encode_chromosomes(stacked["chromosomes"])
    reads = AlleleCountMatrix(stacked.select("ref").to_numpy(), stacked.select("alt").to_numpy(), ("pooled",))
    rows = pl.concat([library.rows for library in libraries], how="diagonal_relaxed")
    rows = rows.select(pl.exclude("status", "allele"), "status", "allele")
    return replace(libraries[0], rows=rows, counts=SiteCounts(reads, **arrays), **columns)
