"""The details of one site, with its forest plot, and the points of a result's scatter plots."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
import polars as pl

from birdbin.analyses.individuals.tables import NORMAL_QUANTILE
from birdbin.figures.points import Points, select_points
from birdbin.figures.style import (
    ACCENT,
    UP,
    Figure,
    PlotlyJson,
    build_axis,
    build_reference_line,
    escape_plotly_text,
)
from birdbin.results.result import Result
from birdbin.results.summary import Summary, get_column_roles

MAX_FOREST_ROWS = 60


class Interval(TypedDict, closed=True):
    """One line of a forest plot, in log2."""

    name: str
    log2_effect: float
    log2_low: float
    log2_high: float


class SiteDetail(TypedDict, closed=True):
    """A `row` of the main table, its `counts` by heading, and the lines of its `forest` plot."""

    row: dict[str, Any]
    noun: str
    name: str
    counts: list[dict[str, str | int | float]]
    forest: list[Interval]


def read_site_counts(result: Result[Any], row_index: int) -> pl.DataFrame:
    """Return the rows of the table ``counts`` that belong to the site `row_index`."""
    return result.lazy_tables["counts"].lazy().filter(pl.col("row") == row_index + 1).collect()


def build_site_detail(
    result: Result[Any], row_index: int, counts: pl.DataFrame, forest: list[Interval]
) -> SiteDetail:
    """Return the details of the site `row_index`."""
    row = result.table.slice(row_index, 1)
    name = row.select(_build_label(row, result.summary)).item() or f"Row {row_index + 1}"
    return SiteDetail(
        row=row.row(0, named=True), noun="Site", name=name, counts=counts.to_dicts(), forest=forest
    )


def build_interval(name: str, log_odds: float, variance: float) -> Interval:
    """Return the 95% interval of an estimate in `log_odds`."""
    low, effect, high = (log_odds + NORMAL_QUANTILE * np.sqrt(variance) * np.array([-1, 0, 1])) / np.log(2)
    return Interval(name=name, log2_effect=float(effect), log2_low=float(low), log2_high=float(high))


def build_forest_plot(detail: SiteDetail, x_title: str, caption: str) -> list[Figure]:
    """Plot the intervals of `detail`, or the most precise of them, above the pooled estimate."""
    intervals, row = detail["forest"], detail["row"]
    if not intervals:
        return []
    if len(intervals) > MAX_FOREST_ROWS:
        caption += f" The {MAX_FOREST_ROWS} most precise of {len(intervals):,} individuals are drawn."
        intervals = sorted(intervals, key=lambda each: each["log2_high"] - each["log2_low"])[:MAX_FOREST_ROWS]
    traces, names = [_build_trace(intervals, 0, ACCENT, "square")], [each["name"] for each in intervals]
    if row["log2_effect"] is not None:
        pooled = Interval(
            name="Pooled",
            log2_effect=row["log2_effect"],
            log2_low=row["log2_low"],
            log2_high=row["log2_high"],
        )
        traces.append(_build_trace([pooled], len(names), UP, "diamond"))
        names.append("Pooled")
    ticks: PlotlyJson = {
        "tickvals": list(range(len(names))),
        "ticktext": list(map(escape_plotly_text, names)),
    }
    layout = {
        "height": 110 + 20 * len(names),
        "showlegend": False,
        "xaxis": build_axis(x_title),
        "yaxis": build_axis(range=[len(names) - 0.3, -0.7], automargin=True, showgrid=False, **ticks),
        "shapes": [build_reference_line(x=0)],
    }
    return [Figure("forest", "Forest plot", caption, traces, layout, wide=True)]


def build_volcano_plot(points: Points, x_title: str) -> Figure:
    """Plot the significance of `points` against their effect."""
    height = -pl.col("p_value").clip(1e-300).log10()
    return Figure(
        "volcano",
        "Volcano plot",
        f"One point per site.{points.note}",
        points.build_traces(pl.col("log2_effect"), height, "log₂ %{x:.2f}<br>−log₁₀ p %{y:.1f}"),
        {
            "xaxis": build_axis(x_title),
            "yaxis": build_axis("−log₁₀ p"),
            "shapes": [build_reference_line(x=0)],
        },
    )


def select_site_points(result: Result[Any]) -> Points:
    """Select the tested sites to plot."""
    return select_points(
        result.table, _build_label(result.table, result.summary), pl.col("log2_effect").abs()
    )


def _build_label(table: pl.DataFrame, summary: Summary) -> pl.Expr:
    """Return a site's ID, or else its position."""
    roles = get_column_roles(summary)
    labels = [
        pl.nth(index).cast(pl.String)
        for index, name in enumerate(table.columns)
        if roles.get(name) == "variant"
    ]
    if {"chromosome", "position"} <= set(table.columns):
        labels.append(pl.concat_str("chromosome", "position", separator=":"))
    return pl.coalesce(*(label.replace(".", None) for label in labels), pl.lit(""))


def _build_trace(intervals: Sequence[Interval], first_row: int, colour: str, symbol: str) -> PlotlyJson:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": [each["log2_effect"] for each in intervals],
        "y": list(range(first_row, first_row + len(intervals))),
        "text": [escape_plotly_text(each["name"]) for each in intervals],
        "error_x": {
            "array": [each["log2_high"] - each["log2_effect"] for each in intervals],
            "color": colour,
            "width": 0,
        },
        "marker": {"color": colour, "symbol": symbol, "size": 9},
        "hovertemplate": "<b>%{text}</b><br>log₂ %{x:.2f}<extra></extra>",
    }
