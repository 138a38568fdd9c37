"""The figures of each sample of an imbalance job."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import polars as pl

from birdbin.analyses.imbalance.genome_figure import plot_genome
from birdbin.analyses.imbalance.summary import DensityCurves, Histogram, ImbalanceSummary, SampleSummary
from birdbin.figures.points import Points, select_points
from birdbin.figures.style import (
    ACCENT,
    UP,
    Figure,
    build_axis,
    build_line,
    build_log_axis,
    build_reference_line,
    escape_plotly_text,
)
from birdbin.models.registry import IMBALANCE_METHODS
from birdbin.results.result import Result
from birdbin.results.summary import get_column_roles

MAX_PLOTTED_SAMPLES = 12
_OBSERVED_FRACTION = pl.col("allele_reads") / pl.col("total_reads")
_EFFECT_SIZE = (pl.col("fraction") - pl.col("background")).abs()
_FITTED_STYLE, _NULL_STYLE = {"color": ACCENT, "dash": "solid"}, {"color": UP, "dash": "dash"}


def build_imbalance_figures(result: Result[ImbalanceSummary]) -> Iterator[Figure]:
    """Yield the figures of the first `MAX_PLOTTED_SAMPLES` samples that have a tested site."""
    samples = [sample for sample in result.summary["samples"] if sample["counts"]["tested"]]
    if len(result.summary["samples"]) == 1:
        yield from (figure for sample in samples for figure in _plot_sample(result, sample, pl.lit(True)))
        return
    note = f" Only the first {MAX_PLOTTED_SAMPLES} samples are drawn; the option “sample” selects others."
    for number, sample in enumerate(samples[:MAX_PLOTTED_SAMPLES], start=1):
        for figure in _plot_sample(result, sample, pl.col("sample") == sample["name"]):
            caption = figure.caption + (note if len(samples) > MAX_PLOTTED_SAMPLES else "")
            yield replace(figure.with_subject(sample["name"], number), caption=caption)


def _plot_sample(
    result: Result[ImbalanceSummary], sample: SampleSummary, predicate: pl.Expr
) -> Iterator[Figure]:
    has_positions = {"chromosome", "position"} <= set(result.table.columns)
    has_density = not IMBALANCE_METHODS[result.summary["method"]["name"]].ignores_overdispersion
    id_columns = [name for name, role in get_column_roles(result.summary).items() if role == "variant"]
    labels = [pl.col(name).cast(pl.String).replace(".", None) for name in id_columns if name in result.table]
    labels += [pl.format("{}:{}", "chromosome", "position")] if has_positions else []
    label = pl.coalesce(*labels, pl.format("Row {}", pl.col("row") + 1))
    points = select_points(result.table, label, _EFFECT_SIZE, predicate)
    axis_title = f"Fraction of reads with the {escape_plotly_text(result.summary['allele'])} allele"
    yield _plot_histogram(sample["histogram"], axis_title, has_density)
    yield _plot_fraction_by_depth(points, axis_title)
    if has_positions and points.rows["position"].count():
        skewed = result.tables.get("skewed_regions")
        yield plot_genome(points, _OBSERVED_FRACTION, None if skewed is None else skewed.filter(predicate))
    if has_density:
        yield _plot_densities(sample["density"], sample["pi0"])


def _plot_histogram(histogram: Histogram, axis_title: str, has_fit: bool) -> Figure:
    centres = [(low + high) / 2 for low, high in pairwise(histogram["edges"])]
    bars = {"type": "bar", "name": "Observed", "x": centres, "y": histogram["observed"]}
    traces = [bars | {"marker": {"color": "#cfd7da"}}]
    if has_fit:
        smooth = {"shape": "spline", "smoothing": 0.7}
        traces += [
            build_line(centres, histogram["fitted"], "All sites (g)", line=_FITTED_STYLE | smooth),
            build_line(centres, histogram["null"], "Balanced sites (g₀)", line=_NULL_STYLE | smooth),
        ]
    caption = "The fit g should follow the bars. Its excess over g₀ is the imbalance."
    return Figure(
        "histogram",
        "Allele fractions" + (", and the fit" if has_fit else ""),
        caption if has_fit else "The tested sites, by their observed fraction.",
        [trace | {"hovertemplate": "%{y:,.0f} sites"} for trace in traces],
        {
            "xaxis": build_axis(axis_title, range=[0, 1], showgrid=False),
            "yaxis": build_axis("Sites", rangemode="nonnegative"),
            "bargap": 0.05,
        },
    )


def _plot_fraction_by_depth(points: Points, axis_title: str) -> Figure:
    return Figure(
        "depth",
        "Fraction against depth",
        f"The more reads a site has, the smaller the imbalance that can be called.{points.note}",
        points.build_traces(pl.col("total_reads"), _OBSERVED_FRACTION, "%{y:.2f} of %{x:,} reads"),
        {
            "xaxis": build_log_axis("Reads at the site", points.rows["total_reads"].to_list()),
            "yaxis": build_axis(axis_title, range=[-0.03, 1.03]),
            "shapes": [build_reference_line(y=0.5)],
        },
    )


def _plot_densities(density: DensityCurves, pi0: float) -> Figure:
    null = [pi0 * value for value in density["g0"]]
    return Figure(
        "density",
        "True fractions",
        f"The fit without binomial sampling variance. An estimated {pi0:.0%} of sites (π₀) are balanced.",
        [
            build_line(density["fraction"], density["g"], "All sites (g)", line=_FITTED_STYLE),
            build_line(density["fraction"], null, "Balanced sites (π₀g₀)", line=_NULL_STYLE),
        ],
        {
            "xaxis": build_axis("True fraction", range=[0, 1]),
            "yaxis": build_axis("Density", rangemode="tozero"),
        },
        section="checks",
    )
