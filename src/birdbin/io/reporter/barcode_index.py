"""A barcode index: the companion file that assigns the barcodes of a table without oligo names."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from birdbin.data.datasets import Source
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.detection.column_roles import find_column
from birdbin.io.files.opening import detect_sheet_schema, open_tables, wrap_input_errors
from birdbin.io.files.table import LINE, RawTable


def find_unassigned_barcodes(table: RawTable) -> str | None:
    """Return the barcode column of `table` if all its other columns are numbers."""
    barcode = find_column(table.columns, "barcode")
    others = [name for name in table.columns if name != barcode]
    has_names = find_column(others, "oligo") or any(name not in table.numeric_columns for name in others)
    return None if has_names else barcode


def assign_barcodes(table: RawTable, barcode: str, source: Source) -> RawTable:
    """Return `table` with the columns of the index `source`, and only the rows that it assigns once."""
    with wrap_input_errors(source):
        index_table, key = detect_sheet_schema(open_tables(source), None, _detect_index_schema)
        index = index_table.load().drop(LINE).cast(pl.String)
    index = index.select(
        pl.col(key).alias(barcode), *(c for c in index.columns if c not in (key, *table.columns))
    )
    index = index.unique(maintain_order=True)
    is_ambiguous = index[barcode].is_duplicated()
    ambiguous, index = index[barcode].filter(is_ambiguous).implode(), index.filter(~is_ambiguous)
    table.companions["variant_map"] = index_table.sha256

    def iter_batches(count_columns: Collection[str]) -> Iterator[pl.DataFrame]:
        assigned_count = 0
        for batch in table.iter_batches(count_columns):
            batch = batch.with_columns(pl.col(barcode).cast(pl.String)).drop_nulls(barcode)
            assigned = batch.join(index, barcode, maintain_order="left")
            ambiguous_count = int(batch[barcode].is_in(ambiguous).sum())
            table.record_dropped("barcodes with several assignments", ambiguous_count)
            table.record_dropped(
                "barcodes that the index lacks", len(batch) - len(assigned) - ambiguous_count
            )
            assigned_count += len(assigned)
            yield assigned
        if not assigned_count:
            raise InvalidInputError(
                f"None of its barcodes is in the index {index_table.name}. The counts have "
                f"{format_list(table.examples[barcode][:2])}; it has {format_list(index[barcode][:2])}."
            )

    row_count = min(len(table.head), len(index))  # The heads serve only detection, so they need not match.
    head = table.head[:row_count].with_columns(index[:row_count].drop(barcode))
    return replace(table, head=head, iter_batches=iter_batches)


def _detect_index_schema(table: RawTable) -> tuple[RawTable, str]:
    if not (barcode := find_column(table.columns, "barcode")):
        raise table.build_schema_error(
            "The counts name only barcodes, so `variant_map` needs the columns barcode, variant and allele."
        )
    return table, barcode
