"""Detection of the columns that locate a row, with the options that name them."""

from collections.abc import Iterable
from dataclasses import replace

from birdbin.io.files.table import RawTable
from birdbin.io.positions import LocusColumns
from birdbin.options.columns import TableColumns


def find_locus_columns(table: RawTable, columns: Iterable[str], options: TableColumns) -> LocusColumns:
    """Return the locus columns that `options` names, and those detected among `columns` for the rest."""
    return apply_locus_options(table, LocusColumns.from_names(columns), options)


def apply_locus_options(table: RawTable, locus: LocusColumns, options: TableColumns) -> LocusColumns:
    """Return `locus` with the chromosome and position columns that `options` names."""
    if chromosome := table.resolve_column("chromosome_column", options.chromosome_column):
        locus = replace(locus, chromosome=chromosome)
    if position := table.resolve_column("position_column", options.position_column):
        locus = LocusColumns(locus.chromosome, position, ref=locus.ref, alt=locus.alt)
    if (chromosome or position) and not locus.has_position:
        missing = "position_column" if chromosome else "chromosome_column"
        raise table.build_schema_error(f"A locus needs a chromosome and a position. Give `{missing}` too.")
    return locus
