"""Tables with one row for each variant, whose alleles are already paired."""

import polars as pl

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.io.count_columns import to_count_matrix
from birdbin.io.detection.schemas import ReporterSchema, SampleColumns
from birdbin.io.duplicates import find_repeats
from birdbin.io.files.cells import get_text
from birdbin.io.files.table import LINE
from birdbin.io.positions import normalize_chromosome, parse_identifier
from birdbin.io.reporter.rows import ID, KEY, STATUS, get_stated_barcode_counts
from birdbin.io.reporter.samples import SampleSelection

_LOCUS_KEY = "\0locus"


def count_wide_variants(
    schema: ReporterSchema, rows: pl.DataFrame, selection: SampleSelection
) -> tuple[pl.DataFrame, ReporterCounts]:
    """Return `rows` with `KEY` and `STATUS` in place of their counts, and those counts."""
    table, locus = schema.table, schema.locus
    columns = [column for sample in selection.all for column in sample.columns]
    details = [get_text(key).fill_null("") for key in schema.detail_keys]
    rows = rows.with_columns(pl.concat_str(parse_identifier(ID), *details, separator=":").alias(KEY))
    statuses = [find_repeats(table, rows, [KEY], columns, [ID]).status]
    if locus.chromosome and locus.coordinate and locus.alt:
        key = pl.concat_str(
            normalize_chromosome(pl.col(locus.chromosome)), locus.position, *details, separator=":"
        )
        located = rows.with_columns(pl.when(statuses[0].is_null()).then(key).alias(_LOCUS_KEY))
        statuses.append(find_repeats(table, located, [_LOCUS_KEY], columns, [ID]).status)
    if rows[ID].has_nulls():
        rows = rows.with_columns(pl.col(ID).fill_null(pl.format(f"{table.row_noun.lower()}_{{}}", LINE)))
    variants = rows.drop({*columns, *schema.count_columns}, strict=False).with_columns(
        pl.coalesce(*statuses, pl.lit("ok")).alias(STATUS)
    )
    dna, rna = _build_matrix(rows, selection.dna), _build_matrix(rows, selection.rna)
    return variants, ReporterCounts(dna, rna, selection.paired, None, get_stated_barcode_counts(rows))


def _build_matrix(rows: pl.DataFrame, samples: list[SampleColumns]) -> AlleleCountMatrix:
    ref, alt = (
        to_count_matrix(rows, [s.columns[allele] for s in samples], compact=True) for allele in (0, 1)
    )
    return AlleleCountMatrix(ref, alt, tuple(sample.name for sample in samples))
