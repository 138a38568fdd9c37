"""Reading genes or peaks from a BED file."""

import polars as pl

from birdbin.data.datasets import Source
from birdbin.io.detection.column_roles import find_column
from birdbin.io.detection.companions import detect_region_schema
from birdbin.io.files.cells import get_text, parse_coordinate
from birdbin.io.files.opening import detect_sheet_schema, open_tables, wrap_input_errors
from birdbin.io.positions import has_closed_intervals, is_coordinate, parse_identifier


def read_regions(source: Source) -> pl.DataFrame:
    """Return ``chromosome``, ``start``, ``end`` (as in BED) and ``region``, a name or interval."""
    with wrap_input_errors(source):
        table, (chromosome, start, end), name = detect_sheet_schema(
            open_tables(source, has_header=False), None, detect_region_schema
        )
        is_comment = get_text(table.columns[0]).str.contains(r"^(#|(track|browser)\b)").fill_null(False)
        rows = table.load().filter(~is_comment)
        if not table.header.columns:  # Titles precede the first row with a coordinate.
            has_digit = pl.any_horizontal(get_text(column).str.contains(r"^-?\d") for column in (start, end))
            rows = rows.filter(has_digit.fill_null(False).cum_sum() > 0)
        table.require(rows, pl.col(chromosome).is_not_null(), chromosome, "is not a chromosome name")
        first, last = parse_coordinate(start), parse_coordinate(end)
        for column, number in ((start, first), (end, last)):
            table.require(rows, is_coordinate(number), column, "is not an unambiguous integer position")
        table.require(rows, first <= last, end, "is not an end at or after the start")
    is_one_based = has_closed_intervals(start, end, find_column(table.columns, "width"))
    first, last = first.cast(pl.Int64), last.cast(pl.Int64)
    return rows.select(
        chromosome=get_text(chromosome),
        start=first - is_one_based.cast(pl.Int64),
        end=last,
        region=pl.coalesce(parse_identifier(name), pl.format("{}:{}-{}", chromosome, first, last)),
    )
