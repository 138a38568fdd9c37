"""Validation of loaded count columns, and their conversion to arrays."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from birdbin.io.files.table import RawTable
from birdbin.numerics.arrays import to_smallest_dtype

_BLOCK_ROW_COUNT = 2**15  # Transposing a block at a time stays in the CPU cache, and needs no second copy.


def check_paired_counts(table: RawTable, rows: pl.DataFrame, pairs: Iterable[Sequence[str]]) -> None:
    """Require that both columns of each of `pairs` are missing in a row, or neither.

    Two missing cells are a replicate that the row lacks. One could be either a zero or missing data.
    """
    for ref, alt in pairs:
        for column, other in ((ref, alt), (alt, ref)):
            if rows[column].has_nulls():
                problem = f"or NA is paired with a count in '{other}'. Write 0 for no reads, or omit both"
                table.require(rows, pl.col(column).is_not_null() | pl.col(other).is_null(), column, problem)


def to_count_matrix(
    rows: pl.DataFrame, columns: Sequence[str], *, missing: int = 0, compact: bool = False
) -> NDArray[Any]:
    """Return `columns` as an array with shape ``(row_count, column_count)``, with `missing` for null.

    The array is C-contiguous and 64-bit or, with `compact`, column-major in the smallest sufficient type.
    """
    if compact:
        return np.stack([to_smallest_dtype(rows[name].fill_null(missing).to_numpy()) for name in columns]).T
    counts = np.empty((len(rows), len(columns)), np.int64)
    for start in range(0, len(rows), _BLOCK_ROW_COUNT):
        block = rows.slice(start, _BLOCK_ROW_COUNT)[list(columns)]
        counts[start : start + _BLOCK_ROW_COUNT] = block.fill_null(missing).to_numpy()
    return counts
