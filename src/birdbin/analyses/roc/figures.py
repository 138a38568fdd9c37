"""Simulated ROC curves, one panel for each cell of the grid."""

from collections.abc import Iterator
from math import ceil

import polars as pl

from birdbin.analyses.roc.pipeline import RocSummary
from birdbin.analyses.studies.registry import STUDIES
from birdbin.figures.style import GREY, Figure, PlotlyJson, build_axis, build_line, build_reference_line
from birdbin.results.result import Result

MAX_PANELS = 36
_MAX_COLUMNS = 4
_PREFERRED_FDR = 0.05
_UNIT_AXIS = {"range": [-0.02, 1.02], "tickvals": [0, 0.5, 1]}
_DIAGONAL = {
    "type": "line",
    "x0": 0,
    "y0": 0,
    "x1": 1,
    "y1": 1,
    "layer": "below",
    "line": {"color": GREY, "width": 1},
}
_CORNER_LABEL = {
    "x": 1,
    "y": 0.02,
    "xanchor": "right",
    "yanchor": "bottom",
    "align": "right",
    "showarrow": False,
}


def build_roc_figures(result: Result[RocSummary]) -> Iterator[Figure]:
    """Yield the ROC curves, and the plot of sensitivity against empirical FDR."""
    curves = _plot_curves(result)
    yield curves
    yield _plot_calls(result, curves.wide)


def _plot_curves(result: Result[RocSummary]) -> Figure:
    grid = result.summary["grid"]
    cells = result.table.unique("cell", maintain_order=True)
    shown = cells.head(MAX_PANELS).to_dicts()
    # The panels of a column share a value of the last axis, which varies fastest.
    column_count = min(len(list(grid.values())[-1]) if grid else 1, _MAX_COLUMNS)
    row_count = ceil(len(shown) / column_count)

    traces: list[PlotlyJson] = []
    layout: PlotlyJson = {
        "grid": {
            "rows": row_count,
            "columns": column_count,
            "pattern": "independent",
            "xgap": 0.16,
            "ygap": 0.18,
        },
        "height": max(340, 100 + 230 * row_count),
        "annotations": [],
        "shapes": [],
    }
    for index, cell in enumerate(shown):
        suffix = str(index + 1) if index else ""  # plotly's axes are x, x2, x3, ...
        x, y = f"x{suffix}", f"y{suffix}"
        panel = {"xaxis": x, "yaxis": y, "showlegend": index == 0}
        traces += [curve | panel for curve in _build_traces(result, cell["cell"])]
        in_last_row, in_first_column = index >= len(shown) - column_count, index % column_count == 0
        layout[f"xaxis{suffix}"] = build_axis("False positive rate" if in_last_row else "", **_UNIT_AXIS)
        layout[f"yaxis{suffix}"] = build_axis("Sensitivity" if in_first_column else "", **_UNIT_AXIS)
        label = "<br>".join(f"{name} {cell[name]:g}" for name in grid) or " "
        layout["shapes"].append(_DIAGONAL | {"xref": x, "yref": y})
        layout["annotations"].append(_CORNER_LABEL | {"xref": x, "yref": y, "text": label})

    caption = "The nearer a curve runs to the top left corner, the better its method ranks the true effects."
    if len(cells) > len(shown):
        caption += f" These are the first {len(shown)} of {len(cells):,} designs; the download has them all."
    return Figure("roc", "ROC curves", caption, traces, layout, wide=len(cells) > 1)


def _build_traces(result: Result[RocSummary], cell: int) -> Iterator[PlotlyJson]:
    areas = dict(result.table.filter(cell=cell).select("method", "auc").rows())
    for style, (method, area) in enumerate(areas.items()):
        curve = result.tables["curves"].filter(cell=cell, method=method)
        yield build_line(
            curve["false_positive_rate"].round(4).to_list(),
            curve["true_positive_rate"].round(4).to_list(),
            _get_method_title(result, method),
            style,
            legendgroup=method,
            hovertemplate="Sensitivity %{y:.2f} at %{x:.3f}"
            + ("" if area is None else f"<br>AUC {area:.3f}"),
        )


def _get_method_title(result: Result[RocSummary], method: str) -> str:
    return STUDIES[result.summary["options"]["study"]].methods[method].title


def _plot_calls(result: Result[RocSummary], wide: bool) -> Figure:
    table = result.table
    nominal = min(
        table["fdr"].drop_nulls(), key=lambda rate: abs(rate - _PREFERRED_FDR), default=_PREFERRED_FDR
    )
    nominal_rows = table.filter(pl.col("fdr").eq(nominal).fill_null(True))
    traces = [
        build_line(
            rows["realised_fdr"].to_list(),
            rows["sensitivity"].to_list(),
            _get_method_title(result, method),
            style,
            mode="markers",
            marker={"size": 10, "symbol": style},
            cliponaxis=False,
            hovertemplate="Sensitivity %{y:.0%}, empirical FDR %{x:.1%}",
        )
        for style, ((method,), rows) in enumerate(nominal_rows.group_by("method", maintain_order=True))
    ]
    return Figure(
        "calls",
        "True and false calls",
        f"One point for each design and method, at a nominal false discovery rate of {nominal:g}. "
        "Far right of the dotted line, a method makes more false calls than it claims.",
        traces,
        {
            "xaxis": build_axis("Empirical FDR", rangemode="tozero", tickformat=".0%"),
            "yaxis": build_axis("Sensitivity", range=[0, 1.02], tickformat=".0%"),
            "shapes": [build_reference_line(x=nominal)],
            "showlegend": True,
        },
        wide=wide,
    )
