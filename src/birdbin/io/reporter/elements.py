"""Counting the reads of every oligo, from rows of alleles or barcodes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from birdbin.data.elements import ElementBarcodeCounts, ElementCounts
from birdbin.io.count_columns import to_count_matrix
from birdbin.io.detection.schemas import ReporterSchema
from birdbin.io.duplicates import DUPLICATE_ROWS, find_repeats
from birdbin.io.files.table import RawTable
from birdbin.io.groups import RowGroups
from birdbin.io.reporter.rows import (
    BARCODE,
    BARCODE_COUNTS,
    ELEMENT,
    ID,
    LABEL,
    get_stated_barcode_counts,
    require_ids,
)
from birdbin.io.reporter.samples import SampleSelection
from birdbin.numerics.arrays import Bools, Ints

_BARCODES_PER_COLLISION = 100_000  # Random barcodes do collide, and so few cannot hide an unread key column.


@dataclass(frozen=True)
class ElementRows:
    """The input's rows grouped by element.

    Attributes
    ----------
    elements, keys
        One row for each element, with its index as `ELEMENT`, and the columns that distinguish them.
    element_indices, counts
        The element of each input row, and its counts without any text, so that the text can be freed.
    """

    elements: pl.DataFrame
    keys: list[str]
    element_indices: Ints
    counts: pl.DataFrame


def group_elements(schema: ReporterSchema, rows: pl.DataFrame, selection: SampleSelection) -> ElementRows:
    """Drop duplicate `rows`, and group the others by element. A row with both alleles is two elements."""
    keys, count_columns = [ID, *schema.detail_keys], [sample.columns[0] for sample in selection.all]
    require_ids(schema, rows)
    barcode_counts = [name for name in BARCODE_COUNTS if name in rows.columns]
    if schema.has_allele_columns:
        pairs = [sample.columns for sample in selection.all] + ([BARCODE_COUNTS] if barcode_counts else [])
        alts = rows.with_columns(pl.lit("alt").alias(LABEL), **{ref: pl.col(alt) for ref, alt in pairs})
        rows = pl.concat([rows.with_columns(pl.lit("ref").alias(LABEL)), alts], how="vertical_relaxed")
        keys.append(LABEL)
    rows = _drop_duplicates(schema, rows, keys, count_columns)
    groups = RowGroups.from_keys(rows, keys)
    excluded = {BARCODE, schema.barcode, schema.identifier, *schema.count_columns, *count_columns}
    elements = groups.collapse(rows, keys, excluded).with_row_index(ELEMENT)
    return ElementRows(elements, keys, groups.group_indices, rows.select(*count_columns, *barcode_counts))


def count_elements(
    schema: ReporterSchema,
    rows: ElementRows,
    selection: SampleSelection,
    min_barcode_dna: int,
    is_reported: Bools | None = None,
) -> ElementCounts:
    """Return the counts of all elements of `rows`.

    Barcodes without reads, or with fewer than `min_barcode_dna` DNA reads, are dropped. The metadata counts
    them for the elements in the mask `is_reported`, by default all, and lists the others as in no variant.
    """
    columns = [[sample.columns[0] for sample in samples] for samples in (selection.dna, selection.rna)]
    if not schema.barcode:
        dna, rna = (to_count_matrix(rows.counts, names, missing=-1) for names in columns)
        stated = get_stated_barcode_counts(rows.counts)
        per_element = None if stated is None else stated[:, 0]
        return ElementCounts(dna.clip(0), rna.clip(0), dna < 0, rna < 0, selection.paired, None, per_element)
    # An empty cell is a barcode that was not observed.
    dna_totals, rna_totals = (
        rows.counts.select(pl.sum_horizontal(pl.col(names).cast(pl.Int64))).to_series().to_numpy()
        for names in columns
    )
    reported = np.ones(len(dna_totals), bool) if is_reported is None else is_reported[rows.element_indices]
    schema.table.record_dropped("barcodes of oligos that are in no variant", (~reported).sum())
    kept = _filter_barcodes(schema.table, dna_totals, rna_totals > 0, min_barcode_dna, reported)
    dna, rna = (to_count_matrix(rows.counts.select(names).filter(kept), names) for names in columns)
    barcodes = ElementBarcodeCounts(rows.element_indices[kept], dna, rna)
    return ElementCounts.from_barcodes(barcodes, len(rows.elements), selection.paired)


def _drop_duplicates(
    schema: ReporterSchema, rows: pl.DataFrame, keys: list[str], columns: list[str]
) -> pl.DataFrame:
    table = schema.table
    if not schema.barcode:
        hint = " If the rows are barcodes, name their column with the option `barcode_column`."
        return find_repeats(table, rows, keys, columns, hint=hint).resolve(table, rows, columns)
    limit = len(rows) // _BARCODES_PER_COLLISION
    is_duplicate = find_repeats(
        table,
        rows,
        [BARCODE, *keys],
        columns,
        [*keys, BARCODE],
        max_conflicts=limit,
        outcome="all were counted",
    ).is_duplicate
    table.record_dropped(DUPLICATE_ROWS, is_duplicate.sum())
    return rows.filter(~is_duplicate) if is_duplicate.any() else rows


def _filter_barcodes(
    table: RawTable, dna_totals: Ints, has_rna: Bools, min_dna: int, is_reported: Bools
) -> Bools:
    """Return a mask of the barcodes to keep. Requiring both DNA and RNA reads would select on the outcome."""
    filters = {
        "barcodes with no reads": (dna_totals > 0) | has_rna,
        f"barcodes with fewer than {min_dna} DNA reads": dna_totals >= min_dna,
    }
    kept = np.ones(len(dna_totals), bool)
    for reason, passes in filters.items():
        table.record_dropped(reason, (is_reported & kept & ~passes).sum())
        kept &= passes
    reported = is_reported & kept
    dna_only_count, rna_only_count = (reported & ~has_rna).sum(), (reported & (dna_totals == 0)).sum()
    if dna_only_count or rna_only_count:
        table.notes.append(
            f"Of {reported.sum():,} barcodes, {dna_only_count:,} were seen only in DNA and "
            f"{rna_only_count:,} only in RNA. They were kept."
        )
    return kept
