"""Workbooks, with each sheet as a table of text."""

from functools import partial

import numpy as np
import polars as pl
lazy import fastexcel

from birdbin.errors import InvalidInputError
from birdbin.io import limits
from birdbin.io.detection.header import Header, detect_header, make_default_names
from birdbin.io.files.compression import ZIP_SIGNATURE
from birdbin.io.files.frames import iter_frame_batches, normalize_cells
from birdbin.io.files.sheet_layout import SheetLayout, scan_sheets
from birdbin.io.files.table import HEAD_ROW_COUNT, RawTable, build_head

_SPREADSHEET_PRECISION = 1e-15  # Spreadsheets show 15 digits, so 12.000000000000002 is 12.


def open_workbook(content: bytes, limit: limits.Limit, has_header: bool) -> list[RawTable]:
    """Open each sheet that contains a table, unless the workbook decodes to more bytes than `limit`."""
    layouts = scan_sheets(content, limit) if content.startswith(ZIP_SIGNATURE) else {}
    try:
        workbook = fastexcel.read_excel(content)
        sheets = {
            name: _load_cells(workbook, name, layouts.get(name, SheetLayout()))
            for name in workbook.sheet_names
        }
    except fastexcel.FastExcelError, pl.exceptions.PanicException:
        raise InvalidInputError("Input is not a readable workbook. Save it as xlsx or CSV.") from None
    tables = [_build_sheet_table(name, cells, has_header) for name, cells in sheets.items() if len(cells) > 1]
    if not (tables := [table for table in tables if len(table.head)]):
        raise InvalidInputError("No sheet of the workbook contains a table.")
    return tables


def _load_cells(workbook: fastexcel.ExcelReader, name: str, layout: SheetLayout) -> pl.DataFrame:
    """Return the cells as text. Numbers keep their digits, and a merged cell fills each of its rows."""
    load = partial(workbook.load_sheet, name, header_row=None, skip_rows=0)
    cells = load(dtypes="string").to_polars()
    if layout.has_long_numbers:
        cells = pl.DataFrame(list(map(_restore_digits, cells, load(dtypes="float").to_polars(), strict=True)))
    source_rows: dict[int, np.ndarray] = {}
    for column, first_row, last_row in layout.merges:
        if 0 <= (index := column - layout.first_column) < cells.width and first_row < len(cells):
            if index not in source_rows:
                source_rows[index] = np.arange(len(cells))
            source_rows[index][first_row : last_row + 1] = first_row
    return cells.with_columns(cells.to_series(index).gather(rows) for index, rows in source_rows.items())


def _restore_digits(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Return `text`, with the exact one of `numbers` wherever it was rounded."""
    is_rounded = (
        text.cast(pl.Float64, strict=False) - numbers
    ).abs() > _SPREADSHEET_PRECISION * numbers.abs()
    return (
        numbers.cast(pl.String).zip_with(is_rounded.fill_null(False), text.cast(pl.String)).alias(text.name)
    )


def _build_sheet_table(name: str, cells: pl.DataFrame, has_header: bool) -> RawTable:
    cells = pl.DataFrame([column for column in cells if column.null_count() < len(column)] or cells)
    cells = normalize_cells(cells)
    rows = cells.head(HEAD_ROW_COUNT).fill_null("").rows()
    header = detect_header(rows, has_header) if any(map(any, rows)) else Header(0, None)
    cells.columns = header.columns or make_default_names(cells.width)
    iter_batches = partial(iter_frame_batches, cells[header.body_start :], header.body_start + 1)
    return RawTable(build_head(rows, header), iter_batches, header, "Row", decimal_mark=".", sheet=name)
