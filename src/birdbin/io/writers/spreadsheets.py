"""The formats that open in a spreadsheet, which must not be open to formula injection."""

import json
from collections.abc import Iterator
from typing import IO

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.io.writers.xlsx import write_xlsx
from birdbin.results.result import Result
from birdbin.results.summary import Summary

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS, MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767


def write_csv(table: pl.DataFrame, result: Result, stream: IO[bytes]) -> None:
    """Write CSV that is safe to open in a spreadsheet."""
    escape_formulas(table).write_csv(stream)


def escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` with an apostrophe before each formula-like cell, since CSV cannot mark it as text."""
    header = pl.select(_escape_cells(pl.lit(pl.Series(table.columns, dtype=pl.String)))).to_series()
    escaped = table.with_columns(
        _escape_cells(pl.col(name)) for name, dtype in table.schema.items() if dtype == pl.String
    )
    return escaped.rename(dict(zip(table.columns, header, strict=True)))


def _escape_cells(text: pl.Expr) -> pl.Expr:
    is_formula = text.str.contains(r"(?s)^\s*[=+\-@].") & text.cast(pl.Float64, strict=False).is_null()
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)


def check_workbook_limits(table: pl.DataFrame, result: Result) -> pl.LazyFrame:
    """Return `table` if it fits a sheet. A spreadsheet would truncate a larger one."""
    cell_length = table.select(pl.max_horizontal(0, pl.col(pl.String).str.len_chars().max())).item()
    for unit, size, maximum in (
        ("rows", len(table), MAX_SHEET_ROWS - 1),
        ("columns", table.width, MAX_SHEET_COLUMNS),
        ("characters in a cell", cell_length, MAX_CELL_LENGTH),
    ):
        if size > maximum:
            raise InvalidInputError(
                f"A sheet holds at most {maximum:,} {unit}; this table has {size:,}. Use TSV or Parquet."
            )
    return table.lazy()


def write_workbook(table: pl.DataFrame, result: Result, stream: IO[bytes]) -> None:
    """Write an xlsx workbook with `table` on one sheet, and the summary of `result` on another."""
    summary = pl.DataFrame(
        _iter_summary_rows(result.summary), {"item": pl.String, "value": pl.String}, orient="row"
    )
    write_xlsx({"results": table, "summary": summary.select(pl.all().str.head(MAX_CELL_LENGTH))}, stream)


def _iter_summary_rows(summary: Summary) -> Iterator[tuple[str, str]]:
    yield "headline", summary.get("headline", "")
    for diagnostic in summary.get("findings", []):
        yield diagnostic["level"], diagnostic["text"]
    for source in summary.get("inputs", []):
        yield f"input: {source['name']}", f"SHA-256 {source['sha256']}"
    for label, entries in (("option", summary.get("options", {})), ("version", summary.get("versions", {}))):
        for name, value in entries.items():
            if value not in (None, []):
                yield f"{label}: {name}", value if isinstance(value, str) else json.dumps(value)
