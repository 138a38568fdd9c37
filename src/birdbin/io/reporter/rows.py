"""Loading the rows of a reporter assay's table, with internal columns for their keys."""

import polars as pl

from birdbin.io.count_columns import check_paired_counts, to_count_matrix
from birdbin.io.detection.allele_labels import BARCODE_IN_ID
from birdbin.io.detection.schemas import ReporterSchema
from birdbin.io.files.cells import get_text, parse_decimal, unify_labels
from birdbin.io.positions import parse_identifier
from birdbin.numerics.arrays import Ints

ID, KEY, STATUS, BARCODE = "\0id", "\0key", "\0status", "\0barcode"
ELEMENT, LABEL = "\0element", "\0label"  # an element's index, and its allele label
REF, ALT = "\0ref", "\0alt"  # the element indices of a variant's alleles
BARCODE_COUNTS = ("\0ref barcodes", "\0alt barcodes")


def load_rows(schema: ReporterSchema) -> pl.DataFrame:
    """Return the rows with `ID` and, if the input has them, `BARCODE` and `BARCODE_COUNTS`."""
    rows = schema.table.load(schema.count_columns)
    if schema.has_allele_columns:
        check_paired_counts(schema.table, rows, (sample.columns for sample in schema.samples))
    label_columns = filter(
        None, (schema.allele, *map(schema.sample_keys.get, ("material", "replicate", "condition")))
    )
    rows = rows.with_columns(unify_labels(rows[column]) for column in label_columns)
    identifier = get_text(schema.identifier)
    if schema.barcode:
        rows = rows.with_columns(pl.col(schema.barcode).alias(BARCODE))
        if schema.barcode == schema.identifier:
            identifier = identifier.str.replace(BARCODE_IN_ID, "")
    if schema.locus.has_position:
        label = schema.locus.format_label(schema.locus.position)
        identifier = pl.when(parse_identifier(schema.identifier).is_null()).then(label).otherwise(identifier)
    barcode_counts = [
        pl.max_horizontal(parse_decimal(pl.col(column)) for column in columns).alias(name)
        for name, columns in zip(BARCODE_COUNTS, schema.barcode_count_columns, strict=True)
        if all(schema.barcode_count_columns)
    ]
    return rows.with_columns(identifier.alias(ID), *barcode_counts)


def require_ids(schema: ReporterSchema, rows: pl.DataFrame) -> None:
    """Require an ID in each of `rows`, before they are grouped by it."""
    column = schema.identifier or str(schema.locus.coordinate)
    has_id = parse_identifier(ID).is_not_null()
    schema.table.require(rows.with_columns(pl.col(ID).alias(column)), has_id, column, "is not an ID")


def get_stated_barcode_counts(rows: pl.DataFrame) -> Ints | None:
    """Return the numbers of ref and alt barcodes that the input states, with shape ``(row_count, 2)``."""
    if BARCODE_COUNTS[0] not in rows.columns:
        return None
    counts = rows.select(pl.col(BARCODE_COUNTS).fill_nan(0).clip(0, 1e9).round().cast(pl.Int64))
    return to_count_matrix(counts, BARCODE_COUNTS)


def make_unique_ids(rows: pl.DataFrame, detail_columns: list[str]) -> pl.Series:
    """Append to each repeated `ID` the `detail_columns` that differ, as in ``rs1:left`` or ``rs1:G``."""
    for column in detail_columns:
        if rows[ID].is_duplicated().any():
            extended = pl.concat_str(ID, get_text(column), separator=":", ignore_nulls=True)
            differs = pl.col(column).n_unique().over(ID) > 1
            rows = rows.with_columns(pl.when(differs).then(extended).otherwise(ID).alias(ID))
    return rows[ID]
