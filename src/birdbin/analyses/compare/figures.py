"""The figures of a comparison of conditions."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from birdbin.analyses.effects.figures import build_depth_plot, build_volcano_plot, select_variant_points
from birdbin.analyses.effects.qc_figures import build_qc_figures
from birdbin.figures.points import Points
from birdbin.figures.style import Figure, build_axis, build_diagonal, escape_plotly_text
from birdbin.results.result import Result
lazy from birdbin.analyses.compare.summary import CompareSummary


def build_compare_figures(result: Result[CompareSummary]) -> Iterator[Figure]:
    """Yield the figures of each treated condition, then the quality control figures."""
    comparisons = result.summary["comparisons"]
    for number, comparison in enumerate(comparisons, start=1):
        treated = comparison["condition"]
        points = select_variant_points(result.table, pl.col("condition") == treated)
        figures = [
            _build_condition_plot(points, result.summary["control"], treated),
            *build_volcano_plot(points, "Change of log₂ effect (treated − control)"),
        ]
        if len(comparisons) == 1:
            yield from figures
            yield replace(build_depth_plot(points, "Change"), section="checks")
        else:
            yield from (figure.with_subject(treated, number) for figure in figures)
    yield from build_qc_figures(result.summary)


def _build_condition_plot(points: Points, control: str, treated: str) -> Figure:
    x, y = pl.col("log2_effect_control"), pl.col("log2_effect_treated")
    limit = points.rows.select(pl.max_horizontal(x.abs(), y.abs()).max()).item() or 1
    return Figure(
        "conditions",
        "One condition against the other",
        f"Variants on the diagonal have the same effect in both conditions.{points.note}",
        points.build_traces(x, y, "control %{x:.2f}<br>treated %{y:.2f}"),
        {
            "xaxis": build_axis(f"log₂ effect in {escape_plotly_text(control)}"),
            "yaxis": build_axis(f"log₂ effect in {escape_plotly_text(treated)}"),
            "shapes": [build_diagonal(-limit, limit)],
        },
    )
