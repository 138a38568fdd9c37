"""The figures of an activity analysis."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from birdbin.analyses.effects.qc_figures import build_p_value_histogram
from birdbin.figures.points import Points, select_points
from birdbin.figures.style import ACCENT, GREY, Figure, build_axis, build_log_axis, build_reference_line
from birdbin.results.result import Result
lazy from birdbin.analyses.activity.summary import ActivitySummary

_BIN_COUNT = 60
_MIN_P_VALUE = 1e-300
_EFFECT = pl.col("log2_effect")


def build_activity_figures(result: Result[ActivitySummary]) -> Iterator[Figure]:
    """Yield, for each condition, the distribution of activity, a volcano plot and the checks."""
    tests = result.summary["tests"]
    title = "log₂ change in activity" if result.summary["design"] else "log₂ activity"
    for number, test in enumerate(tests, start=1):
        predicate = pl.col("condition").eq_missing(pl.lit(test["condition"], pl.String))
        points = select_points(result.table, pl.col("element"), _EFFECT.abs(), predicate)
        caption = "Inactive elements have uniform p-values. The controls are left out."
        figures = [
            _build_distribution(result.table.filter(predicate, status="ok"), title),
            _build_volcano_plot(points, title),
            _build_depth_plot(points, title),
            build_p_value_histogram("p-values", "p-values", caption, test["p_values"], "elements"),
        ]
        for figure in figures:
            yield figure.with_subject(str(test["condition"]), number) if len(tests) > 1 else figure


def _build_distribution(rows: pl.DataFrame, title: str) -> Figure:
    edges = np.histogram_bin_edges(rows["log2_effect"], _BIN_COUNT)
    traces = [
        {
            "type": "bar",
            "name": f"{name} ({len(values):,})",
            "x": ((edges[1:] + edges[:-1]) / 2).round(4).tolist(),
            "y": (np.histogram(values, edges)[0] / len(values)).round(5).tolist(),
            "marker": {"color": colour, "opacity": opacity},
            "hovertemplate": "log₂ %{x:.2f}<br>%{y:.1%}<extra></extra>",
        }
        for is_control, name, colour, opacity in (
            (False, "Elements", GREY, 1),
            (True, "Negative controls", ACCENT, 0.6),
        )
        if len(values := rows.filter(is_control=is_control)["log2_effect"])
    ]
    return Figure(
        "distribution",
        "Distribution",
        "Zero is the center of the null. Each group is scaled to its own size.",
        traces,
        {
            "xaxis": build_axis(title),
            "yaxis": build_axis("Fraction of the group", tickformat=".0%"),
            "barmode": "overlay",
            "bargap": 0,
            "showlegend": True,
            "shapes": [build_reference_line(x=0)],
        },
    )


def _build_volcano_plot(points: Points, title: str) -> Figure:
    return Figure(
        "volcano",
        "Volcano plot",
        f"One point per element: further out is larger, and higher is more significant.{points.note}",
        points.build_traces(_EFFECT, -pl.col("p_value").clip(_MIN_P_VALUE).log10(), "log₂ %{x:.2f}"),
        {"xaxis": build_axis(title), "yaxis": build_axis("−log₁₀ p"), "shapes": [build_reference_line(x=0)]},
    )


def _build_depth_plot(points: Points, title: str) -> Figure:
    return Figure(
        "depth",
        "Estimate against DNA reads",
        f"Calls clustered among rare plasmids, or a band that drifts from zero, are artefacts.{points.note}",
        points.build_traces(pl.col("dna_reads"), _EFFECT, "log₂ %{y:.2f}<br>%{x:,} DNA reads"),
        {
            "xaxis": build_log_axis("DNA reads", points.rows["dna_reads"].to_list()),
            "yaxis": build_axis(title),
            "shapes": [build_reference_line(y=0)],
        },
        section="checks",
    )
