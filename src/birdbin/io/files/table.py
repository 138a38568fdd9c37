"""An opened table of any origin: its first rows for detection, and one validating pass over all rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, SupportsInt

import polars as pl

from birdbin.data.metadata import InputMetadata
from birdbin.errors import InvalidInputError
from birdbin.execution import report_progress
from birdbin.formatting import format_list
from birdbin.io import limits
from birdbin.io.detection.header import Header, Row, build_header, is_comment, is_number, make_default_names
from birdbin.io.detection.sample_names import is_count_name, normalize_name
from birdbin.io.files.cells import (
    INVALID_COUNT,
    MISSING_VALUES,
    describe_invalid_count,
    is_missing,
    parse_counts,
)
from birdbin.io.patterns import match_names

HEAD_ROW_COUNT = 200
# The names of internal columns start with NUL, which is removed from every header.
LINE = "\0line"  # a row's line number in the file
WIDTH = "\0width"  # the number of cells in that line
UNUSED_ROLE = "not used"
_MIN_SUMMED_ROWS = 5  # A row of small counts can equal the sum of fewer by chance.


def is_internal(column: str) -> bool:
    """Return whether a reader added `column`."""
    return column.startswith("\0")


@dataclass
class RawTable:
    """An input before interpretation. Readers record their decisions in `notes`, `dropped` and `companions`.

    Attributes
    ----------
    head
        The first rows, as text.
    iter_batches
        Yields all rows with `LINE`, given the names of the count columns.
    header
        The column names, and what precedes the body.
    row_noun
        What messages call a row.
    decimal_mark
        The decimal mark, if the format implies it.
    unmatched_options
        For one of several inputs, the options and patterns that matched no column, since they may be meant
        for another input. None for a sole input, for which that is an error.
    sample_pools
        The donor pool of each sample, if the format states it.
    sheet, name, sha256, notes, dropped, companions
        As in `InputMetadata`.
    """

    head: pl.DataFrame
    iter_batches: Callable[[Collection[str]], Iterator[pl.DataFrame]]
    header: Header
    row_noun: str = "Line"
    decimal_mark: str | None = None
    sheet: str | None = None
    name: str = ""
    sha256: str = ""
    notes: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    companions: dict[str, str] = field(default_factory=dict)
    unmatched_options: set[tuple[str, str]] | None = None
    sample_pools: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if titles := [
            " ".join(filter(None, row)) for row in self.header.title_rows if not is_comment(row[0])
        ]:
            self.notes.append(f"Skipped above the table: {format_list(map(repr, titles), 3)}.")

    @property
    def columns(self) -> list[str]:
        """The column names, without later columns of the same name."""
        return [name for name in self.head.columns if name not in self.header.duplicates]

    @cached_property
    def examples(self) -> dict[str, list[str]]:
        """Each column's non-missing cells in `head`, without comments and repeated headers."""
        rows = [row for row in self.head.rows() if not is_comment(row[0] or "")]
        return {
            name: [c for row in rows if (c := row[index]) and c != name and c.lower() not in MISSING_VALUES]
            for index, name in enumerate(self.head.columns)
        }

    @cached_property
    def numeric_columns(self) -> Collection[str]:
        """The columns that may be counts. Invalid cells do not exclude one, so that they are reported."""
        return dict.fromkeys(
            name
            for name in self.columns
            if not (cells := self.examples[name]) or any(map(is_number, cells[:20])) or is_count_name(name)
        )

    def resolve_columns(self, option: str, patterns: Sequence[str]) -> list[str]:
        """Return the columns that match the `patterns` of `option`. Each pattern must match one."""
        for pattern in patterns:
            if not match_names(self.columns, [pattern]):
                if self.unmatched_options is None:
                    raise self.build_option_error(option, pattern)
                self.unmatched_options.add((option, pattern))
        return match_names(self.columns, patterns)

    def resolve_column(self, option: str, pattern: str | None) -> str | None:
        """Return the only column that matches the `pattern` of `option`, or None if `pattern` is unset."""
        matches = self.resolve_columns(option, [pattern] if pattern else [])
        if len(matches) > 1:
            raise InvalidInputError(
                f"The option `{option}` must name one column, and matches {format_list(matches)}."
            )
        return matches[0] if matches else None

    def build_option_error(self, option: str, pattern: str) -> InvalidInputError:
        """Return the error for a `pattern` of `option` that matches no column."""
        return self.build_schema_error(f"The option `{option}` names '{pattern}', which is not a column.")

    def build_schema_error(self, problem: str) -> InvalidInputError:
        """Return an error that states `problem` and lists the columns."""
        if not self.header.columns:
            return InvalidInputError(f"{problem} Input has no header.")
        return InvalidInputError(f"{problem} The columns are: {format_list(self.columns)}.")

    def build_row_error(self, line: int, problem: str, column: str | None = None) -> InvalidInputError:
        """Return an error that locates `problem` at `line` and `column`."""
        location = f"{self.row_noun} {line}" + (f" of sheet '{self.sheet}'" if self.sheet else "")
        if column:
            location += f", column '{column}'" if self.header.columns else ", " + column.replace("_", " ")
        return InvalidInputError(f"{location}: {problem}.")

    def require(self, rows: pl.DataFrame, is_valid: pl.Expr, column: str, problem: str) -> None:
        """Raise for the first of `rows` that is not valid, quoting its cell in `column` before `problem`."""
        if (index := rows.select(is_valid.not_().arg_true().first()).item()) is not None:
            cell = "an empty cell" if rows[column][index] is None else f"'{str(rows[column][index])[:60]}'"
            raise self.build_row_error(rows[LINE][index], f"{cell} {problem}", column)

    def load(
        self,
        count_columns: Collection[str] = (),
        row_limit: limits.Limit | None = None,
        exclude: Collection[str] = (),
    ) -> pl.DataFrame:
        """Return the data rows with `LINE` and without `exclude`. `count_columns` become integers."""
        batches, row_count = [], 0
        copies = {copy: name for copy, name in self.header.duplicates.items() if name in count_columns}
        for batch in self.iter_batches({*count_columns, *copies}):
            batch = self._drop_non_data_rows(batch)
            present = [name for name in batch.columns if name in count_columns]
            row_count += len(batch)
            (row_limit or limits.ROWS).check(row_count)
            batch = self._check_shape(batch, present, copies).drop(exclude)
            limits.CELLS.check(row_count * batch.width)
            batches.append(batch.with_columns(self._parse_counts(batch, name) for name in present))
            report_progress("Reading")
        if not row_count:
            raise InvalidInputError("Input has a header, but no rows below it.")
        if copied := dict.fromkeys(copies.values()):
            self.notes.append(
                f"Columns with a duplicate name and counts were used once: {format_list(copied)}."
            )
        frame = pl.concat(batches, how="diagonal_relaxed")
        return self._drop_totals_row(frame, [name for name in frame.columns if name in count_columns])

    def with_header(self, columns: list[str]) -> Self:
        """Return this table with its first columns renamed to `columns`."""
        renamed = dict(zip(self.head.columns, columns, strict=False))

        def iter_batches(count_columns: Collection[str]) -> Iterator[pl.DataFrame]:
            for batch in self.iter_batches([old for old, new in renamed.items() if new in count_columns]):
                yield batch.rename(renamed, strict=False)

        head = self.head.rename(renamed)
        header = Header(self.header.body_start, head.columns)
        return replace(self, head=head, iter_batches=iter_batches, header=header)

    def with_header_row(self, index: int) -> Self:
        """Return this headerless table with row `index` of `head` as its header, and only the rows below."""
        header = build_header([cell or "" for cell in self.head.row(index)])
        named = self.with_header(header.columns or [])

        def iter_batches(count_columns: Collection[str]) -> Iterator[pl.DataFrame]:
            for number, batch in enumerate(named.iter_batches(count_columns)):
                has_value = pl.any_horizontal(pl.exclude(LINE, WIDTH).is_not_null())
                is_row = has_value & ~pl.first().str.starts_with("##").fill_null(False)
                yield batch if number else batch.filter(is_row)[index + 1 :]

        return replace(named, head=named.head[index + 1 :], iter_batches=iter_batches, header=header)

    def record_dropped(self, reason: str, count: SupportsInt) -> None:
        """Add `count` to the items dropped for `reason`, which is a stored key."""
        if count:
            self.dropped[reason] += int(count)

    def to_metadata(self, layout: str, roles: dict[str, str]) -> InputMetadata:
        """Return the metadata of this input. Columns that `roles` lacks are passthrough columns."""
        roles = {name: roles.get(name, "carried") for name in self.head.columns}
        return InputMetadata(
            self.name, self.sha256, layout, roles, dict(self.dropped), self.notes, self.sheet, self.companions
        )

    def _drop_non_data_rows(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Drop blank lines, comments, and the repeated headers of concatenated files."""
        first, *others = (pl.col(name) for name in batch.columns if name not in (LINE, WIDTH))
        text = first.cast(pl.String)
        is_header_cell = [pl.col(name) == name for name in batch.select(pl.col(pl.String)).columns]
        is_empty_cell = (cell.is_null() for cell in [first, *others][:2])
        is_candidate = pl.any_horizontal(*is_empty_cell, text.str.starts_with("#"), *is_header_cell[:2])
        if not batch.select(is_candidate.any()).item():
            return batch
        has_one_cell = pl.all_horizontal(pl.lit(True), *(cell.is_null() for cell in others))
        is_prose = text.str.contains(r"^#|^```|: |\S\s+\S+\s+\S") & ~text.str.contains(r"(\d[\s,;]+){2}\d+$")
        reason = pl.coalesce(
            pl.when(has_one_cell & first.is_null()).then(pl.lit("blank")),
            pl.when(first.is_null(), *map(is_missing, others)).then(pl.lit("rows without a value")),
            pl.when(pl.sum_horizontal(pl.lit(0), *is_header_cell) > 1).then(pl.lit("repeats of the header")),
            pl.when(text.str.contains("^#[# ]") | (has_one_cell & is_prose)).then(pl.lit("lines of comment")),
        )
        dropped = batch.filter(is_candidate).select(LINE, reason=reason).drop_nulls()
        self.dropped.update(dropped["reason"].filter(dropped["reason"] != "blank"))
        return batch.filter(~pl.col(LINE).is_in(dropped[LINE].implode()))

    def _check_shape(
        self, batch: pl.DataFrame, count_columns: list[str], copies: dict[str, str]
    ) -> pl.DataFrame:
        """Reject rows that exceed the header or end before their counts, and `copies` that differ."""
        width = len(self.header.columns or ())
        extra = [name for name in batch.columns if name.startswith("\0column")]
        if width and WIDTH in batch.columns:
            min_width = batch.columns.index(count_columns[-1]) + 1 if count_columns else 0
            ragged = batch.filter(
                pl.any_horizontal(pl.col(WIDTH) < min_width, *(pl.col(name).is_not_null() for name in extra))
            )
            if len(ragged):
                problem = f"the header has {width} cells, and this row {ragged[WIDTH][0]}"
                raise self.build_row_error(ragged[LINE][0], problem)
        for copy, name in copies.items():
            if not batch[copy].equals(batch[name]):
                raise InvalidInputError(
                    f"Two columns are named '{name}', and their counts differ. Rename one."
                )
        return batch.drop(WIDTH, *extra, *copies, strict=False)

    def _parse_counts(self, batch: pl.DataFrame, column: str) -> pl.Series:
        counts = parse_counts(batch[column], self.decimal_mark)
        if counts.min() == INVALID_COUNT:
            line, cell = batch.select(LINE, column).row(counts.index_of(INVALID_COUNT) or 0)
            raise self.build_row_error(line, f"'{str(cell)[:60]}' {describe_invalid_count(cell)}", column)
        return counts

    def _drop_totals_row(self, frame: pl.DataFrame, count_columns: list[str]) -> pl.DataFrame:
        """Drop a row that equals the sums of the others, unless it is unlabelled and could be coincidence."""
        if not count_columns or len(frame) < 2:
            return frame
        # Only the row with the most reads, or the last of two equal ones, can be the totals.
        counts = frame.select(count_columns)
        first = next((column for column in counts if column.max()), counts.to_series())
        index = len(frame) - 1 - (first.reverse().arg_max() or 0)
        stated = {name: count for name, count in counts.row(index, named=True).items() if count is not None}
        if not stated or any(
            2 * count != counts[name].cast(pl.Int64).sum() for name, count in stated.items()
        ):
            return frame
        labels = {normalize_name(cell) for cell in frame.row(index) if isinstance(cell, str)}
        is_improbable = len(stated) > 1 and (first > 0).sum() > _MIN_SUMMED_ROWS
        if not (labels & {"total", "totals", "sum", "grandtotal"} or is_improbable):
            return frame
        self.record_dropped("rows of totals", 1)
        self.notes.append(f"{self.row_noun} {frame[LINE][index]} equals the column sums, and was left out.")
        return pl.concat([frame[:index], frame[index + 1 :]])


def build_head(rows: Sequence[Row], header: Header) -> pl.DataFrame:
    """Return the non-blank `rows` below `header` as a frame of text, with null for empty cells."""
    body = [row for row in rows[header.body_start :] if any(row)]
    columns = header.columns or make_default_names(max(map(len, body), default=0))
    cells = {
        name: [row[i] or None if i < len(row) else None for row in body] for i, name in enumerate(columns)
    }
    return pl.DataFrame(cells, schema=dict.fromkeys(columns, pl.String))
