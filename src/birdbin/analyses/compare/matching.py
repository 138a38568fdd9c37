"""Matches variants between datasets, and gives a status to those that cannot be compared."""

from dataclasses import replace

import numpy as np
import polars as pl

from birdbin.analyses.effects.table import flag_missing_reads
from birdbin.analyses.labels import build_labels
from birdbin.data.datasets import ReporterDataset
from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.duplicates import CONFLICT_STATUS
from birdbin.numerics.arrays import Ints

_JOIN_COLUMNS = ["key", "occurrence"]


def align_variants(datasets: list[ReporterDataset]) -> list[ReporterDataset]:
    """Reindex each dataset to the union of all variants, in order of first appearance.

    A variant that a dataset lacks has no reads there, and the status ``missing``.
    """
    all_keys = [_build_join_keys(dataset, number) for number, dataset in enumerate(datasets, start=1)]
    control_keys = all_keys[0]
    if all(keys.equals(control_keys) for keys in all_keys[1:]):
        return datasets
    union = pl.concat(all_keys).unique(_JOIN_COLUMNS, keep="first", maintain_order=True)
    absent_status = pl.when(union["occurrence"] > 0).then(pl.lit("duplicate")).otherwise(pl.lit("missing"))
    aligned = []
    for dataset, keys in zip(datasets, all_keys, strict=True):
        indices = union.join(keys.with_row_index(), on=_JOIN_COLUMNS, how="left", maintain_order="left")[
            "index"
        ]
        if indices[: len(control_keys)].is_null().all():
            raise InvalidInputError(
                f"{datasets[0].metadata.name} and {dataset.metadata.name} have no variant ID in common. "
                f"One has {format_list(control_keys['key'].head(3))}; "
                f"the other has {format_list(keys['key'].head(3))}."
            )
        rows = dataset.rows.select(pl.all().gather(indices))
        rows = rows.with_columns(union["variant"], status=pl.coalesce("status", absent_status))
        counts = _reindex_counts(dataset.counts, indices.cast(pl.Int64).fill_null(-1).to_numpy())
        aligned.append(replace(dataset, rows=rows, counts=counts))
    return aligned


def merge_rows(control: ReporterDataset, treated: ReporterDataset) -> pl.DataFrame:
    """Merge the rows of two aligned datasets. A row is ``ok`` if both have reads of both its alleles."""
    statuses = {"control": control.rows["status"], "treated": treated.rows["status"]}
    reasons = [
        build_labels(
            {f"missing_in_{role}": (status == "missing").to_numpy() for role, status in statuses.items()}
        ),
        *(status.set(status == "ok", None) for status in statuses.values()),
        *(build_labels(flag_missing_reads(dataset.counts.totals)) for dataset in (control, treated)),
    ]
    rows = control.rows.select("variant", status=pl.coalesce(*reasons, pl.lit("ok")))
    passthrough = (dataset.rows.drop("variant", "status") for dataset in (control, treated))
    return rows.hstack(_merge_passthrough_columns(*passthrough))


def _build_join_keys(dataset: ReporterDataset, file_number: int) -> pl.DataFrame:
    """Return keys by which a row without an ID matches nothing, and the nth duplicate matches the nth."""
    variants = dataset.rows["variant"]
    keys = pl.DataFrame(
        {"variant": variants, "key": variants if dataset.variant_keys is None else dataset.variant_keys}
    )
    if keys["key"].has_nulls():
        placeholder = pl.format(f"(no ID: row {{}} of table {file_number})", pl.int_range(pl.len()) + 1)
        keys = keys.with_columns(pl.col("key").fill_null(placeholder))
    if not dataset.rows["status"].is_in(["duplicate", CONFLICT_STATUS]).any():
        return keys.with_columns(occurrence=pl.lit(0, pl.Int64))
    return keys.with_columns(occurrence=pl.int_range(pl.len()).over("key"))


def _reindex_counts(counts: ReporterCounts, indices: Ints) -> ReporterCounts:
    """Return the rows `indices` of `counts`, where the index −1 gives a row without reads or barcodes."""
    counts, is_present = counts.take(indices), indices >= 0
    mask = is_present[:, None]
    dna, rna = (
        matrix.with_counts(matrix.compact_ref_counts * mask, matrix.compact_alt_counts * mask)
        for matrix in (counts.dna, counts.rna)
    )
    barcodes = counts.barcodes and replace(
        counts.barcodes,
        ref_oligo=np.where(is_present, counts.barcodes.ref_oligo, -1),
        alt_oligo=np.where(is_present, counts.barcodes.alt_oligo, -1),
    )
    per_allele = None if counts.barcodes_per_allele is None else counts.barcodes_per_allele * mask
    return replace(counts, dna=dna, rna=rna, barcodes=barcodes, barcodes_per_allele=per_allele)


def _merge_passthrough_columns(control: pl.DataFrame, treated: pl.DataFrame) -> list[pl.Series]:
    """Keep a column once if the tables agree on it, and otherwise twice, with a suffix for each."""
    merged = {column.name: column for column in control}
    for second in treated:
        name, first = second.name, merged.get(second.name, second)
        if first.dtype != second.dtype:
            first, second = first.cast(pl.String), second.cast(pl.String)
        if (first == second).all():
            merged[name] = first.fill_null(second)
        else:
            del merged[name]
            merged |= {f"{name}_control": first, f"{name}_treated": second}
    return [column.alias(name) for name, column in merged.items()]
