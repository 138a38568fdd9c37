"""The selection, order, headings and number formats of displayed columns."""

import re
from collections.abc import Container, Mapping

import polars as pl

from birdbin.reporting.glossary import CHANGE_COLUMN, COLUMNS, LEADING_COLUMNS
from birdbin.results.columns import Column

_ESTIMATE_COLUMNS = (
    "call",
    "log2_effect",
    "log2_effect_control",
    "log2_effect_treated",
    "fraction",
    "fraction_control",
    "fraction_treated",
    "heterogeneity",
    "q_value",
    "prob_regulatory",
)
_DETAIL_COLUMNS = re.compile(
    r"prob_(down|up)|log2_(activity_.*|se|.*_se|(low|high)_.*)|barcode_df|[dr]na_.*_control"
    r"|seed|(auc|auprc|sensitivity|realised_fdr)_se"
)
_HIDDEN_IF_CONSTANT = re.compile(
    r"status|condition|allele|possible_genotype_error|[dr]na_reads|rna_replicates|concentration"
)


def select_display_columns(table: pl.DataFrame, roles: Mapping[str, str]) -> list[str]:
    """Return the informative columns of `table` in display order.

    By `roles`, the input's own identifier column is first, and its coordinates are omitted as duplicates.
    """
    names = [
        column.name
        for column in table
        if column.count()
        and not _DETAIL_COLUMNS.fullmatch(column.name)
        and not (_HIDDEN_IF_CONSTANT.fullmatch(column.name) and column.eq_missing(column[0]).all())
        and (column.name in LEADING_COLUMNS or roles.get(column.name) not in ("chromosome", "position"))
    ]
    if {"log2_effect", "log2_ratio"} <= set(names):
        names.remove("log2_ratio")
    names.sort(key=lambda name: _is_passthrough(name, table.columns, roles))
    leading = [*(name for name, role in roles.items() if role == "variant"), *LEADING_COLUMNS]
    return list(dict.fromkeys([*(name for name in leading if name in names), *names]))


def describe_column(
    name: str, names: Container[str], own_columns: Mapping[str, Column], roles: Mapping[str, str]
) -> Column:
    """Describe the column `name` of a table with `names`, for an analysis that declares `own_columns`."""
    if _is_passthrough(name, names, roles):
        return Column(name, "From your input.")
    if name == "log2_effect" and "log2_effect_control" in names:
        return own_columns.get(name, CHANGE_COLUMN)
    return (
        own_columns.get(name)
        or COLUMNS.get(name)
        or Column(name, "From your input." if name in roles else "")
    )


def _is_passthrough(name: str, names: Container[str], roles: Mapping[str, str]) -> bool:
    # An input column that has the name of a result's column was renamed with this prefix.
    is_renamed = name.startswith("input_") and name.removeprefix("input_") in roles
    return is_renamed or (roles.get(name) == "carried" and f"input_{name}" not in names)


def format_column(column: pl.Series, is_estimate: bool) -> list[str]:
    """Format each value. Numbers that the user entered, such as a design's, keep their digits."""
    if column.dtype.is_float() and not is_estimate and column.equals(column.round(4)):
        return ["" if value is None else f"{value:,.12g}" for value in column]
    return [format_cell(value) for value in column]


def format_cell(value: object) -> str:
    """Format `value` for display, with three decimals for a float. Downloads have full precision."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}".replace("-", "−")
    if isinstance(value, float):
        text = f"{value:.1e}".replace("e-0", "e-") if 0 < abs(value) < 1e-3 else f"{value:,.3f}"
        return text.replace("-", "−")
    return "" if value is None else str(value)


def format_estimates(row: Mapping[str, object], own_columns: Mapping[str, Column]) -> dict[Column, str]:
    """Return the main estimates of `row`, without those that its method does not provide."""
    estimates = {name: format_cell(row.get(name)) for name in _ESTIMATE_COLUMNS}
    if estimates["log2_effect"] and row.get("log2_low") is not None:
        estimates["log2_effect"] += f" ({format_cell(row['log2_low'])} to {format_cell(row['log2_high'])})"
    return {describe_column(name, row, own_columns, {}): text for name, text in estimates.items() if text}
