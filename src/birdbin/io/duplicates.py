"""Rows with a duplicate key: those with equal values count once, and conflicting ones are not used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_count, format_list
from birdbin.io.files.table import LINE, RawTable, is_internal
from birdbin.numerics.arrays import Bools

DUPLICATE_ROWS = "exact repeats of a row"  # a key of the stored `dropped`
CONFLICT_STATUS = "conflicting_repeat"
_ROWS_PER_CONFLICT = 100  # Samples stacked in one table conflict at most of the sites that they share.
_ROW_INDEX = "\0row index"


@dataclass(frozen=True)
class Repeats:
    """Masks of the rows that repeat a key.

    Attributes
    ----------
    is_duplicate
        The row has the keys and values of an earlier one.
    is_conflicting
        Some row has its keys and other values, and nothing shows which is right.
    is_later
        The row has the keys of an earlier one.
    """

    is_duplicate: Bools
    is_conflicting: Bools
    is_later: Bools

    @property
    def status(self) -> pl.Expr:
        """The status of each row; null if it is usable."""
        status = pl.when(pl.Series(self.is_duplicate)).then(pl.lit("duplicate"))
        return status.when(pl.Series(self.is_conflicting)).then(pl.lit(CONFLICT_STATUS))

    def resolve(self, table: RawTable, rows: pl.DataFrame, values: Sequence[str]) -> pl.DataFrame:
        """Return the first of `rows` for each key, with missing `values` where they conflict."""
        table.record_dropped(DUPLICATE_ROWS, self.is_duplicate.sum())
        table.record_dropped("conflicting repeats of a row", (self.is_conflicting & ~self.is_duplicate).sum())
        if not self.is_later.any():
            return rows
        return rows.with_columns(pl.when(pl.Series(~self.is_conflicting)).then(pl.col(values))).filter(
            ~self.is_later
        )


def find_repeats(
    table: RawTable,
    rows: pl.DataFrame,
    keys: Sequence[str],
    values: Sequence[str],
    label_columns: Sequence[str] = (),
    hint: str = "",
    *,
    max_conflicts: int | None = None,
    key_option: str | None = None,
    outcome: str = "none of them was used",
) -> Repeats:
    """Find the rows whose `keys` equal another row's, and note any conflicts in `table`.

    Parameters
    ----------
    table, rows
        The input, for messages, and its loaded rows.
    keys, values
        Column names. A row whose first key is null is never a repeat.
    label_columns
        The columns that identify a row in a message; `keys` by default.
    hint
        Appended to the error message.
    max_conflicts
        How many rows may have an earlier row's `keys` but other `values`; by default 1%. More raise
        `InvalidInputError`.
    key_option
        The option with which the user can name a further key column.
    outcome
        What the caller does with conflicting rows, for the note.
    """
    repeats = Repeats(*np.zeros((3, len(rows)), bool))
    candidates = _find_hash_collisions(rows, keys)
    if candidates.is_empty():
        return repeats
    is_first = pl.struct(list(dict.fromkeys([*keys, *values]))).is_first_distinct()
    is_later = ~pl.struct(keys).is_first_distinct()
    conflicts = candidates.filter(is_first & is_later)
    if len(conflicts):
        labelled = conflicts.head(5).select(list(dict.fromkeys(label_columns or keys)))
        labels = [" ".join(str(cell) for cell in row if cell is not None)[:200] for row in labelled.rows()]
        row = conflicts.row(0, named=True)
        first_line = candidates.filter(pl.col(key).eq_missing(pl.lit(row[key])) for key in keys)[LINE][0]
        lines = f"{table.row_noun}s {first_line} and {row[LINE]}"
        problem = f"{lines} are both '{labels[0]}', but their values disagree."
        if len(conflicts) > (len(rows) // _ROWS_PER_CONFLICT if max_conflicts is None else max_conflicts):
            if column := _find_missing_key(candidates.filter(is_first), keys, values):
                advice = f"name it with the option `{key_option}`" if key_option else "name it `sample`"
                hint += f" The column '{column}' tells such rows apart. If it holds samples, {advice}."
            raise InvalidInputError(f"{problem} Remove one, or give each a unique ID.{hint}")
        table.notes.append(
            f"{problem} Such repeats are rare here ({format_count(len(conflicts), 'row')}, starting with "
            f"{format_list(labels)}), and {outcome}."
        )
    masks = candidates.select(duplicate=~is_first, conflicting=is_first.sum().over(keys) > 1, later=is_later)
    for mask, column_values in zip(vars(repeats).values(), masks, strict=True):
        mask[candidates[_ROW_INDEX].to_numpy()] = column_values.to_numpy()
    return repeats


def _find_missing_key(rows: pl.DataFrame, keys: Sequence[str], values: Sequence[str]) -> str | None:
    """Return the column with the fewest values that, with `keys`, identifies nearly all of `rows`."""
    names = [name for name in rows.columns if not (is_internal(name) or name in keys or name in values)]
    distinct_counts = {name: rows[name].n_unique() for name in names[:100]}
    candidates = sorted(
        (name for name in distinct_counts if distinct_counts[name] > 1), key=distinct_counts.__getitem__
    )
    max_conflicts = len(rows) // _ROWS_PER_CONFLICT
    return next(
        (name for name in candidates if len(rows) - rows.n_unique([*keys, name]) <= max_conflicts), None
    )


def _find_hash_collisions(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Return the rows that share a key hash. Sorting hashes needs far less memory than grouping all rows."""
    hashes = rows.select(keys).hash_rows()
    ordered = np.sort(hashes.to_numpy())
    shared = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).unique()
    if shared.is_empty():
        return rows.clear()
    return rows.with_row_index(_ROW_INDEX).filter(
        hashes.is_in(shared.implode()) & rows[keys[0]].is_not_null()
    )
