"""Filtering, searching, sorting and paging of a result's tables."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl
from pydantic import BaseModel, Field

from birdbin.analyses.registry import ANALYSES
from birdbin.errors import InvalidInputError
from birdbin.reporting.columns import describe_column, format_column, select_display_columns
from birdbin.reporting.search import build_search_filter, find_column, select_column
from birdbin.results.columns import Column

_MAX_TOP_K_ROWS = 10_000  # up to this many rows, a partial sort is faster than a full one
_MISSING_LABELS = ("", "NA", "N/A", "#N/A", "NaN", "nan", ".", "-")
_SEX_AND_ORGANELLE_CHROMOSOMES = ("x", "y", "z", "w", "m", "mt")
_SIGNIFICANCE_COLUMNS = (
    "p_value",
    "lfdr",
    "q_value",
    "prob_regulatory",
)  # the first with values is the sort key


class RowQuery(BaseModel):
    """The filter, order and range of one page."""

    table: str | None = Field(
        None, description="An additional table of the result. The main table by default."
    )
    search: str = Field(
        "",
        max_length=200,
        description="Text in any text column, or a locus such as chr1:1000 or chr1:1000-2000.",
    )
    show: Literal["all", "called", "up", "down", "none", "untested"] = Field(
        "all", description="Which calls."
    )
    sort: str | None = Field(None, description="A column. By default the most significant row is first.")
    descending: bool = Field(False, description="Sort in descending order.")
    offset: int = Field(0, ge=0, lt=2**31, description="The number of rows to skip.")
    limit: int = Field(20, ge=1, le=1000, description="The maximum number of rows to return.")
    all_columns: bool = Field(False, description="Also return the detail columns and the empty columns.")


class Header(NamedTuple):
    """The header of one displayed column."""

    name: str
    heading: str
    description: str
    is_numeric: bool


@dataclass(frozen=True)
class TablePage:
    """One page of a table.

    Attributes
    ----------
    query
        The query, with the sort order that was applied.
    row_indices
        The 0-based index in the whole table of each of `rows`.
    match_count, total_count
        The number of rows that pass the filters, and that the table has.
    roles
        The role of each column of the input.
    """

    query: RowQuery
    rows: pl.DataFrame
    row_indices: list[int]
    match_count: int
    total_count: int
    roles: Mapping[str, str]

    def list_headers(self, own_columns: Mapping[str, Column]) -> list[Header]:
        """Return the headers of `rows`, for an analysis that declares `own_columns`."""
        schema = self.rows.schema
        return [
            Header(name, *describe_column(name, schema, own_columns, self.roles), dtype.is_numeric())
            for name, dtype in schema.items()
        ]

    def format_rows(self, headers: Iterable[Header]) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Return each row's index and formatted cells. A column with its own heading is an estimate."""
        columns = (format_column(self.rows[header.name], header.heading != header.name) for header in headers)
        return zip(self.row_indices, zip(*columns, strict=True), strict=True)


def get_table_titles(analysis_name: str, additional_tables: Iterable[str]) -> dict[str | None, str]:
    """Return the title of each displayed table by name. The main table's name is None."""
    analysis = ANALYSES[analysis_name]
    names = sorted(set(additional_tables).difference(analysis.download_only_tables))
    return {None: analysis.table_title, **{name: name.replace("_", " ").capitalize() for name in names}}


def select_page(table: pl.DataFrame, query: RowQuery, roles: Mapping[str, str]) -> TablePage:
    """Apply `query` to `table`. `roles` maps the input's column names to their roles."""
    if query.sort is None:
        sort, descending = _choose_default_order(table)
        query = query.model_copy(update={"sort": sort, "descending": descending})
    elif query.sort not in table:
        raise InvalidInputError(f"sort: the table has no column {query.sort!r}.")

    keys = {f"key{index}": key for index, key in enumerate(_build_sort_keys(table, query.sort, roles))}
    is_match = _build_call_filter(query.show, table.schema) & build_search_filter(query.search, table, roles)
    matches = table.select(index=pl.int_range(pl.len()), is_match=is_match, **keys).filter("is_match")
    row_indices = _sort_matches(matches, list(keys), query)["index"].slice(query.offset, query.limit)
    columns = table.columns if query.all_columns else select_display_columns(table, roles)
    rows = pl.DataFrame([table[name].gather(row_indices) for name in columns])
    return TablePage(query, rows, row_indices.to_list(), len(matches), len(table), roles)


def select_calls(table: pl.DataFrame) -> pl.DataFrame:
    """Return the called rows of `table`, most significant first."""
    calls = table.filter(_build_call_filter("called", table.schema))
    sort, descending = _choose_default_order(calls)
    return calls.sort(sort, descending=descending, maintain_order=True) if sort else calls


def _choose_default_order(table: pl.DataFrame) -> tuple[str | None, bool]:
    """Return the column that ranks the most significant row first, and whether its order is descending."""
    sort = next((name for name in _SIGNIFICANCE_COLUMNS if name in table and table[name].count()), None)
    return sort, sort == "prob_regulatory"


def _build_sort_keys(table: pl.DataFrame, name: str | None, roles: Mapping[str, str]) -> list[pl.Expr]:
    """Return the keys that order `table` by the column `name`: loci as in a genome, and numbers by value."""
    if name is None:
        return [pl.int_range(pl.len())]
    column = select_column(table, name)
    if name == "chromosome" or roles.get(name) == "chromosome":
        names = sorted(table[name].drop_nulls().unique().cast(pl.String), key=_get_chromosome_key)
        position = find_column("position", table, roles) or find_column("start", table, roles)
        return [
            column.cast(pl.String).cast(pl.Enum(names)).to_physical(),
            *_build_sort_keys(table, position, {}),
        ]
    if table.schema[name] == pl.String:  # older results, and IDs such as 007, keep numbers as text
        numbers = column.cast(pl.Float64, strict=False).fill_nan(None)
        if table.select((numbers.is_not_null() | column.is_in(_MISSING_LABELS)).all()).item():
            return [numbers]
    return [column]


def _get_chromosome_key(name: str) -> tuple[int, list[str]]:
    """Order numbered chromosomes first, then X, Y and M, then other contigs."""
    name = name.lower().removeprefix("chr")
    parts = [part.zfill(12) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
    if name in _SEX_AND_ORGANELLE_CHROMOSOMES:
        return 1 + _SEX_AND_ORGANELLE_CHROMOSOMES.index(name), parts
    return (0 if re.fullmatch(r"\d+[a-z]?", name) else 1 + len(_SEX_AND_ORGANELLE_CHROMOSOMES)), parts


def _sort_matches(matches: pl.DataFrame, keys: list[str], query: RowQuery) -> pl.DataFrame:
    """Sort stably, so that consecutive pages neither repeat nor skip a row."""
    if (end := query.offset + query.limit) <= _MAX_TOP_K_ROWS:
        reverse = [*(not query.descending for _ in keys), True]
        matches = matches.top_k(end, by=[*keys, "index"], reverse=reverse).sort("index")
    return matches.sort(keys, descending=query.descending, nulls_last=True, maintain_order=True)


def _build_call_filter(show: str, schema: pl.Schema) -> pl.Expr:
    if show == "all" or "call" not in schema:
        return pl.lit(True)
    if show == "untested":
        return pl.col("status") != "ok"
    return pl.col("call").is_in(["up", "down"] if show == "called" else [show])
