"""Passthrough columns: input columns that are copied to the result without overwriting its own."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from birdbin.io.detection.header import is_default_name
from birdbin.io.files.cells import replace_decimal_comma

# No leading zeros, and an exponent only after a decimal point or with a sign: `007` and `1E5` are labels.
_NUMBER = r"^-?((0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+)?|\.[0-9]+)$"
_MISSING_NUMBERS = ("NA", "N/A", "#N/A", "NaN", "nan", ".")


def join_results(rows: pl.DataFrame, results: Mapping[str, NDArray[Any] | pl.Series]) -> pl.DataFrame:
    """Insert `results` after the reader's columns of `rows`, which they may replace. NaN becomes null."""
    is_site_table = rows.columns[-2:] == ["status", "allele"]
    reader_columns = ["status", "allele"] if is_site_table else ["variant", "status"]
    added = (pl.Series(name, values, nan_to_null=True) for name, values in results.items())
    columns = rows.select(reader_columns).with_columns(added)
    passthrough = rename_conflicting_columns(rows.drop(reader_columns), columns.columns)
    return pl.DataFrame([*passthrough, *columns] if is_site_table else [*columns, *passthrough])


def rename_conflicting_columns(passthrough: pl.DataFrame, reserved: Collection[str]) -> pl.DataFrame:
    """Prefix each column whose name is in `reserved` with ``input_``, repeatedly until it is unique."""
    used, renamed = {*reserved, *passthrough.columns}, {}
    for name in passthrough.columns:
        if name in reserved:
            new_name = name
            while new_name in used:
                new_name = f"input_{new_name}"
            used.add(new_name)
            renamed[name] = new_name
    return passthrough.rename(renamed)


def infer_passthrough_types(
    columns: pl.DataFrame, identifiers: Collection[str | None], decimal_mark: str | None = None
) -> pl.DataFrame:
    """Cast text `columns` to numbers where that keeps each value. ``007`` and ``1E5`` stay as typed.

    The columns named in `identifiers` stay text. Columns without a name or a value are dropped.
    """
    kept = (c for c in columns if not (is_default_name(c.name) and c.null_count() == len(c)))
    with ThreadPoolExecutor(pl.thread_pool_size()) as executor:
        return pl.DataFrame(
            [*executor.map(lambda c: c if c.name in identifiers else _infer_type(c, decimal_mark), kept)]
        )


def _infer_type(column: pl.Series, decimal_mark: str | None) -> pl.Series:
    if column.dtype != pl.String:
        return column
    if decimal_mark == ",":
        numbers = _infer_type(replace_decimal_comma(column), None)
        return numbers if numbers.dtype.is_numeric() else column
    for cells in (column[:20], column):  # A short prefix is tested first, since it usually fails.
        present = cells.filter(~cells.is_in(_MISSING_NUMBERS))
        if not present.str.contains(_NUMBER).all():
            return column
    if present.is_empty():
        return column
    if not present[:20].cast(pl.Int64, strict=False).has_nulls():
        integers = column.cast(pl.Int64, strict=False)
        if integers.count() == len(present):
            return integers
    numbers = column.cast(pl.Float64, strict=False).fill_nan(None)
    magnitudes = np.abs(numbers.drop_nulls().to_numpy())
    if magnitudes.min() > 0 and magnitudes.max() <= 2**53:
        return numbers
    has_underflow = present.filter(magnitudes == 0).str.contains(r"^[^eE]*[1-9]").any()
    has_long_integer = present.filter(magnitudes > 2**53).str.contains(r"^-?\d+$").any()
    return column if has_underflow or has_long_integer or np.isinf(magnitudes).any() else numbers
