"""The figures of a comparison of imbalance, and the details of one site."""

from collections.abc import Iterator
from math import log

import polars as pl

from birdbin.analyses.compare_imbalance.summary import CompareImbalanceSummary
from birdbin.analyses.individuals.details import (
    SiteDetail,
    build_interval,
    build_site_detail,
    build_volcano_plot,
    read_site_counts,
    select_site_points,
)
from birdbin.figures.style import (
    Figure,
    build_axis,
    build_diagonal,
    build_log_axis,
    build_reference_line,
    escape_plotly_text,
)
from birdbin.results.result import Result


def build_comparison_figures(result: Result[CompareImbalanceSummary]) -> Iterator[Figure]:
    """Yield one condition against the other, the volcano plot, and change against depth."""
    points, levels = select_site_points(result), result.summary["levels"]
    if len(levels) == 2:
        x_axis, y_axis = (build_axis(f"Allele fraction in {escape_plotly_text(level)}") for level in levels)
        yield Figure(
            "conditions",
            "One condition against the other",
            f"Sites on the diagonal have the same allelic ratio in both conditions.{points.note}",
            points.build_traces(
                pl.col("fraction_control"), pl.col("fraction_treated"), "%{x:.2f} to %{y:.2f}"
            ),
            {"xaxis": x_axis, "yaxis": y_axis, "shapes": [build_diagonal(0, 1)]},
        )
    yield build_volcano_plot(points, "log₂ odds ratio")
    yield Figure(
        "depth",
        "Change against depth",
        f"A band that drifts from zero indicates an artefact.{points.note}",
        points.build_traces(pl.col("total_reads"), pl.col("log2_effect"), "log₂ %{y:.2f}<br>%{x:,} reads"),
        {
            "xaxis": build_log_axis("Reads", points.rows["total_reads"].to_list()),
            "yaxis": build_axis("log₂ odds ratio"),
            "shapes": [build_reference_line(y=0)],
        },
        section="checks",
    )


def get_comparison_detail(result: Result[CompareImbalanceSummary], row_index: int) -> SiteDetail:
    """Return the counts of the site `row_index`, and each individual's change."""
    counts, forest = read_site_counts(result, row_index), []
    sums = (
        counts.drop_nulls("role")
        .group_by("individual", "role")
        .agg(pl.col("adjusted_ref", "adjusted_alt").sum())
    )
    for (name,), rows in sums.sort("individual", "role").group_by("individual", maintain_order=True):
        if len(rows) == 2:
            a, b, c, d = cells = rows.select("adjusted_ref", "adjusted_alt").to_numpy().ravel() + 0.5
            forest.append(build_interval(name or "Observed", log(a * d / (b * c)), (1 / cells).sum()))
    conditions = {sample["name"]: sample["condition"] or "" for sample in result.summary["samples"]}
    displayed = counts.select(
        pl.col("sample").alias("Sample"),
        pl.col("sample").cast(pl.String).replace(conditions).alias("Condition"),
        pl.col("ref_count").alias("Ref reads"),
        pl.col("alt_count").alias("Alt reads"),
    )
    return build_site_detail(result, row_index, displayed, forest)
