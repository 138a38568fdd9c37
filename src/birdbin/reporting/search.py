"""The search of a table, by text and by genomic position or range."""

import re
from collections.abc import Mapping

import polars as pl

_NUMBER = r"\d[\d,]{0,14}(?:\.\d{1,9})?\s*(?:[km]b?)?"
_LOCUS = re.compile(
    rf"(?:(?P<chromosome>[^\s:]+)\s*[:\s]\s*)?(?P<start>{_NUMBER})(?:\s*(?:[-–]|\.\.)\s*(?P<end>{_NUMBER}))?",
    re.ASCII | re.IGNORECASE,
)
_UNITS = {"": 1, "k": 1000, "m": 1_000_000}


def build_search_filter(search: str, table: pl.DataFrame, roles: Mapping[str, str]) -> pl.Expr:
    """Return whether each row has `search` in a text column, or lies at the locus that `search` names."""
    if not (search := search.strip()):
        return pl.lit(True)
    if name := find_column("chromosome", table, roles):
        chromosome = _strip_prefix(select_column(table, name).cast(pl.String))
        # As text, chr1 would also match chr10 to chr19.
        is_on_chromosome = chromosome == _strip_prefix(pl.lit(search))
        if search.lower().startswith("chr") and table.select(is_on_chromosome.any()).item():
            return is_on_chromosome
    pattern = f"(?i){pl.escape_regex(search)}"
    names = [name for name, dtype in table.schema.items() if dtype == pl.String and name != "call"]
    matches = [select_column(table, name).str.contains(pattern) for name in names]
    return pl.any_horizontal(_build_locus_filter(search, table, roles), *matches)


def select_column(table: pl.DataFrame, name: str) -> pl.Expr:
    """Return the column `name`. It is selected by index, because polars reads some names as patterns."""
    return pl.nth(table.columns.index(name))


def find_column(role: str, table: pl.DataFrame, roles: Mapping[str, str]) -> str | None:
    """Return the result's own column named `role` or else, by `roles`, the input's column with that role."""
    names = [role, *(name for name, other in roles.items() if other == role)]
    return next((name for name in names if name in table), None)


def _build_locus_filter(search: str, table: pl.DataFrame, roles: Mapping[str, str]) -> pl.Expr:
    """Match a position or range such as ``chr1:1,000-2,000``, with both ends included."""
    position = find_column("position", table, roles)
    bounds = (position, position) if position else ("start", "end")
    if not (locus := _LOCUS.fullmatch(search)) or not all(name in table for name in bounds):
        return pl.lit(False)
    low, high = sorted(_parse_position(text) for text in (locus["start"], locus["end"] or locus["start"]))
    start, end = (select_column(table, name).cast(pl.Float64, strict=False) for name in bounds)
    overlaps = (start <= high) & (end >= low)
    if not locus["chromosome"]:
        return overlaps
    if not (name := find_column("chromosome", table, roles)):
        return pl.lit(False)
    chromosome = select_column(table, name).cast(pl.String)
    return overlaps & (_strip_prefix(chromosome) == _strip_prefix(pl.lit(locus["chromosome"])))


def _parse_position(text: str) -> float:
    text = text.lower().replace(",", "")
    number = text.rstrip("kmb")
    return float(round(float(number) * _UNITS[text[len(number) :][:1]]))


def _strip_prefix(chromosome: pl.Expr) -> pl.Expr:
    return chromosome.str.to_lowercase().str.strip_prefix("chr")
