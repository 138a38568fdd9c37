"""Grouping rows by key, such as the barcodes of an oligo, and pivoting long tables to wide."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from birdbin.io import limits
from birdbin.io.duplicates import DUPLICATE_ROWS, find_repeats
from birdbin.io.files.table import LINE, RawTable
from birdbin.numerics.arrays import Ints


@dataclass(frozen=True)
class RowGroups:
    """Rows with equal keys, numbered in order of first appearance.

    Attributes
    ----------
    group_indices
        The group of each row, with shape ``(row_count,)``.
    first_rows
        The first row of each group, with shape ``(group_count,)``.
    """

    group_indices: Ints
    first_rows: Ints

    @classmethod
    def from_keys(cls, rows: pl.DataFrame, keys: Sequence[str]) -> Self:
        """Group `rows` by the columns `keys`."""
        first = _find_first_equal_rows(rows[keys[0]])
        for key in keys[1:]:  # One key at a time, since grouping by several copies all their text.
            first = _find_first_equal_rows(pl.Series(first * len(rows) + _find_first_equal_rows(rows[key])))
        is_first = first == np.arange(len(rows))
        return cls((np.cumsum(is_first) - 1)[first], np.flatnonzero(is_first))

    def __len__(self) -> int:
        return len(self.first_rows)

    def is_constant(self, column: pl.Series) -> bool:
        """Return whether `column` has one value within each group. A short prefix is tested first."""
        return all(
            column[:row_count].equals(column.gather(self.first_rows[self.group_indices[:row_count]]))
            for row_count in (1000, len(column))
        )

    def collapse(
        self, rows: pl.DataFrame, keys: Collection[str], exclude: Collection[str | None]
    ) -> pl.DataFrame:
        """Return each group's first row, with `keys`, `LINE` and the constant columns not in `exclude`."""
        candidates = (name for name in rows.columns if name not in exclude)
        kept = [name for name in candidates if name in (LINE, *keys) or self.is_constant(rows[name])]
        return rows.select(kept)[self.first_rows]


def _find_first_equal_rows(column: pl.Series) -> Ints:
    """Return, for each row, the index of the first row with the same value."""
    numbered = column.to_frame("value").with_row_index("row")
    return numbered.select(pl.col("row").min().over("value").cast(pl.Int64)).to_series().to_numpy()


def pivot_counts(
    table: RawTable,
    rows: pl.DataFrame,
    units: RowGroups,
    unit_keys: Sequence[str],
    sample_keys: Sequence[str],
    count_columns: Sequence[str],
    samples_per_replicate: int = 1,
) -> tuple[pl.DataFrame, list[pl.Series]]:
    """Pivot the `count_columns` of long `rows` to one column for each sample.

    Parameters
    ----------
    table, rows
        The input, in which dropped duplicates are recorded, and its loaded rows.
    units, unit_keys
        The rows of each variant, oligo, barcode or site, and the columns by which they were grouped.
    sample_keys
        The columns that identify a row's sample.
    count_columns
        The columns to pivot.
    samples_per_replicate
        The divisor of the sample count for `limits.REPLICATES`: 2 for DNA and RNA.

    Returns
    -------
    samples
        The first row of each sample.
    counts
        Columns named by `get_pivoted_name`, with one value for each unit; null where it lacks the sample.
    """
    repeats = find_repeats(table, rows, [*unit_keys, *sample_keys], count_columns)
    table.record_dropped(DUPLICATE_ROWS, repeats.is_duplicate.sum())
    samples = RowGroups.from_keys(rows, sample_keys)
    limits.REPLICATES.check(len(samples) // samples_per_replicate)
    limits.CELLS.check(len(units) * len(samples))
    counts = []
    for column in count_columns:
        grid = np.full((len(samples), len(units)), -1, np.int64)
        grid[samples.group_indices, units.group_indices] = np.where(
            repeats.is_conflicting, -1, rows[column].fill_null(-1).to_numpy()
        )
        counts += [
            pl.Series(get_pivoted_name(column, i), row).replace(-1, None) for i, row in enumerate(grid)
        ]
    return rows[samples.first_rows], counts


def get_pivoted_name(column: str, sample_index: int) -> str:
    """Return the internal name of one sample's part of `column`."""
    return f"\0{column} {sample_index}"
