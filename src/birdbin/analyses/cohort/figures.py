"""The figures of a cohort analysis, and the details of one site."""

from collections.abc import Iterator

import polars as pl
from scipy.special import logit

from birdbin.analyses.cohort.summary import CohortSummary
from birdbin.analyses.individuals.details import (
    SiteDetail,
    build_interval,
    build_site_detail,
    build_volcano_plot,
    read_site_counts,
    select_site_points,
)
from birdbin.figures.points import select_points
from birdbin.figures.style import (
    ACCENT,
    Figure,
    build_axis,
    build_log_axis,
    build_reference_line,
    escape_plotly_text,
)
from birdbin.results.result import Result


def build_cohort_figures(result: Result[CohortSummary]) -> Iterator[Figure]:
    """Yield the figures of the sites, of the regions and of the individuals."""
    points = select_site_points(result)
    yield build_volcano_plot(points, "Pooled log₂ allelic ratio")
    yield Figure(
        "heterogeneity",
        "Agreement between individuals",
        f"A causal site has a like effect in everyone; a linked one has a high I².{points.note}",
        points.build_traces(pl.col("log2_effect"), pl.col("heterogeneity"), "log₂ %{x:.2f}<br>I² %{y:.2f}"),
        {"xaxis": build_axis("Pooled log₂ allelic ratio"), "yaxis": build_axis("Heterogeneity (I²)")},
    )
    if result.summary["regions"]:
        yield _build_regions_plot(result.get_table("regions"))
    yield _build_individuals_plot(result.get_table("individuals").filter(pl.col("sites") > 0))


def get_cohort_detail(result: Result[CohortSummary], row_index: int) -> SiteDetail:
    """Return the counts of the site `row_index`, and each individual's deviation from its background."""
    counts, forest = read_site_counts(result, row_index), []
    for each in counts.iter_rows(named=True):
        alt = each["effective_reads"] * each["alt_count"] / (each["alt_count"] + each["ref_count"]) + 0.5
        ref = each["effective_reads"] + 1 - alt
        deviation = logit(alt / (alt + ref)) - logit(each["background"])
        forest.append(build_interval(each["individual"], deviation, 1 / alt + 1 / ref))
    displayed = counts.select(
        pl.col("individual").alias("Individual"),
        pl.col("ref_count").alias("Ref reads"),
        pl.col("alt_count").alias("Alt reads"),
        pl.col("background").cast(pl.Float64).round(3).alias("Background"),
        pl.col("homozygous_probability").cast(pl.Float64).round(3).alias("P(genotype error)"),
    )
    return build_site_detail(result, row_index, displayed, forest)


def _build_regions_plot(regions: pl.DataFrame) -> Figure:
    points = select_points(regions, pl.col("region"), pl.col("log2_effect"))
    traces = points.build_traces(
        pl.col("imbalanced_fraction"), pl.col("log2_effect"), "%{x:.0%}<br>log₂ %{y:.2f}"
    )
    return Figure(
        "regions",
        "Imbalanced regions",
        f"In how many individuals each region is imbalanced, and by how much.{points.note}",
        # Without `customdata`, a click does not open the site of the same row number.
        [{key: value for key, value in trace.items() if key != "customdata"} for trace in traces],
        {
            "xaxis": build_axis("Fraction of individuals imbalanced"),
            "yaxis": build_axis("log₂ major / minor"),
        },
    )


def _build_individuals_plot(individuals: pl.DataFrame) -> Figure:
    depths = (individuals["total_reads"] / individuals["sites"]).to_list()
    trace = {
        "type": "scatter",
        "mode": "markers",
        "x": depths,
        "y": individuals["background"].to_list(),
        "text": [escape_plotly_text(name) for name in individuals["individual"]],
        "marker": {"color": ACCENT, "size": (7 + 30 * individuals["outlier_rate"]).to_list(), "opacity": 0.7},
        "hovertemplate": "<b>%{text}</b><br>%{x:.1f} reads per site<br>background %{y:.3f}<extra></extra>",
    }
    return Figure(
        "individuals",
        "Depth and bias of each individual",
        "Each individual is tested against its own background. Larger points have more outlying sites.",
        [trace],
        {
            "xaxis": build_log_axis("Mean reads per site", depths),
            "yaxis": build_axis("Background fraction"),
            "shapes": [build_reference_line(y=0.5)],
        },
        section="checks",
    )
