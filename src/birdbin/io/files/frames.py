"""Inputs that need no tokenizing: data frames and Parquet files."""

import hashlib
import io
import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.io import limits
from birdbin.io.detection.header import ROW_NAMES, Header, build_header, make_default_names
from birdbin.io.files.parquet_footer import read_uncompressed_size
from birdbin.io.files.table import HEAD_ROW_COUNT, LINE, RawTable

_BATCH_ROW_COUNT = 500_000
_GENERATED_NAME = re.compile(r"(column_|V|X)?\d+")  # as polars, R and pandas name headerless columns


def open_frame(source: Any, name: str) -> RawTable:
    """Open a polars or pandas frame. Its checksum is that of its cells."""
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    table = _build_frame_table(source if isinstance(source, pl.DataFrame) else _convert_pandas_frame(source))
    digest = hashlib.sha256("\t".join(table.columns).encode())
    for batch in table.iter_batches(()):
        batch.drop(LINE).write_csv(buffer := io.BytesIO(), include_header=False)
        digest.update(buffer.getbuffer())
    table.name, table.sha256 = name, digest.hexdigest()
    return table


def open_parquet(content: bytes, limit: limits.Limit) -> RawTable:
    """Open a Parquet file, unless it decodes to more bytes than `limit`."""
    try:
        limit.check(read_uncompressed_size(content))
        scan = pl.scan_parquet(io.BytesIO(content))
        row_count, schema = scan.select(pl.len()).collect().item(), scan.collect_schema()
        limits.ROWS.check(row_count)
        limits.CELLS.check(row_count * len(schema))
        limit.check(8 * row_count * len(schema))
        _check_column_types(schema)
        # Repeated text shares one buffer until it is transformed, so it can be measured first.
        frame = scan.collect()
    except pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError:
        raise InvalidInputError("The Parquet file is corrupt or truncated.") from None
    # Unnamed, since polars would take a name such as `^a$` for a pattern.
    texts = [column.alias("") for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum)]
    limit.check(sum(int(text.cast(pl.String).str.len_bytes().cast(pl.Int64).sum()) for text in texts))
    return _build_frame_table(frame)


def _check_column_types(schema: pl.Schema) -> None:
    for name, dtype in schema.items():
        if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
            raise InvalidInputError(f"Column '{name}' has type {dtype}; expected text or numbers.")


def _build_frame_table(frame: pl.DataFrame) -> RawTable:
    if frame.is_empty():
        raise InvalidInputError("Input has no rows.")
    limits.COLUMNS.check(frame.width)
    has_header = not all(map(_GENERATED_NAME.fullmatch, frame.columns))
    header = build_header(frame.columns) if has_header else Header(0, None)
    frame = frame.rechunk()
    frame.columns = header.columns or make_default_names(frame.width)
    _check_column_types(frame.schema)
    text_like = pl.selectors.by_dtype(pl.Null) | pl.selectors.categorical() | pl.selectors.enum()
    frame = normalize_cells(frame.with_columns(text_like.cast(pl.String)))
    return RawTable(
        frame.head(HEAD_ROW_COUNT).cast(pl.String), partial(iter_frame_batches, frame, 1), header, "Row"
    )


def normalize_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """Strip whitespace, and replace empty text and NaN with null."""
    frame = frame.with_columns(pl.col(pl.String).str.strip_chars(), pl.selectors.float().fill_nan(None))
    with_empty = (
        pl.nth(i) for i, cells in enumerate(frame) if cells.dtype == pl.String and (cells == "").any()
    )
    return frame.with_columns(pl.when(text != "").then(text) for text in with_empty)


def iter_frame_batches(
    frame: pl.DataFrame, first_row: int, count_columns: Collection[str]
) -> Iterator[pl.DataFrame]:
    """Yield `frame` as the batches of a `RawTable`, with its rows numbered from `first_row`."""
    numbered = frame.with_columns((pl.int_range(pl.len(), dtype=pl.Int64) + first_row).alias(LINE))
    return numbered.iter_slices(_BATCH_ROW_COUNT)


def _convert_pandas_frame(frame: Any) -> pl.DataFrame:
    """Convert column by column, because `polars.from_pandas` needs pyarrow."""
    if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
        raise InvalidInputError(
            f"Expected a path, or a polars or pandas frame, and got a {type(frame).__name__}."
        )
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        index_names = [name or ROW_NAMES for name in frame.index.names]
        frame = frame.reset_index(names=index_names, allow_duplicates=True)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise InvalidInputError(f"Two columns are named '{max(names, key=names.count)}'.")
    return pl.DataFrame([_convert_pandas_column(name, frame.iloc[:, i]) for i, name in enumerate(names)])


def _convert_pandas_column(name: str, column: Any) -> pl.Series:
    if column.dtype.kind in "iufb" and (values := column.to_numpy()).dtype.kind != "O":
        return pl.Series(name, values)
    return pl.Series(name, column.astype("string").to_numpy(object, na_value=None).tolist(), pl.String)
