"""The figures of a reporter assay's effects."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from birdbin.analyses.effects.qc_figures import build_qc_figures
from birdbin.figures.points import Points, select_points
from birdbin.figures.style import Figure, build_axis, build_log_axis, build_reference_line
from birdbin.results.result import Result
lazy from birdbin.analyses.effects.summary import EffectsSummary

_EFFECT = pl.coalesce("log2_effect", "log2_ratio")  # methods without a posterior give only the ratio
_DEPTH = pl.col("rna_ref") + pl.col("rna_alt")
_MIN_P_VALUE, _MIN_TAIL_PROBABILITY = 1e-300, 1e-16


def build_effects_figures(result: Result[EffectsSummary]) -> Iterator[Figure]:
    """Yield the volcano plot, effect against depth, and the quality control figures."""
    points = select_variant_points(result.table)
    yield from build_volcano_plot(points, "log₂ effect (alt / ref)")
    if result.summary["options"].get("negative_controls"):
        yield _build_activity_plot(points)
    yield build_depth_plot(points, "Effect")
    yield from build_qc_figures(result.summary)


def select_variant_points(table: pl.DataFrame, predicate: pl.Expr | None = None) -> Points:
    """Select the variants to plot, among the rows of `table` that satisfy `predicate`."""
    return select_points(table, pl.col("variant"), _EFFECT.abs(), predicate)


def build_volcano_plot(points: Points, x_title: str) -> Iterator[Figure]:
    """Yield the volcano plot, unless `points` have neither p-values nor posterior probabilities."""
    if points.rows["p_value"].count():
        probability, measure = pl.col("p_value").clip(_MIN_P_VALUE), "p"
    elif points.rows["prob_up"].count():
        probability = pl.min_horizontal("prob_up", "prob_down").clip(_MIN_TAIL_PROBABILITY)
        measure = "P(other sign)"
    else:
        return
    yield Figure(
        "volcano",
        "Volcano plot",
        f"One point per variant: further out is larger, and higher is more significant.{points.note}",
        points.build_traces(_EFFECT, -probability.log10(), f"log₂ %{{x:.2f}}<br>−log₁₀ {measure} %{{y:.1f}}"),
        {
            "xaxis": build_axis(x_title),
            "yaxis": build_axis(f"−log₁₀ {measure}", rangemode="nonnegative"),
            "shapes": [build_reference_line(x=0)],
        },
    )


def _build_activity_plot(points: Points) -> Figure:
    emvars = replace(
        points, rows=points.rows.with_columns(call=pl.when("emvar").then("call").otherwise(pl.lit("none")))
    )
    return Figure(
        "activity",
        "Effect against activity",
        f"The coloured variants are emVars: an allele is active, and the alleles differ.{points.note}",
        emvars.build_traces(pl.col("log2_activity"), _EFFECT, "activity %{x:.2f}<br>effect %{y:.2f}"),
        {
            "xaxis": build_axis("log₂ activity over the negative controls"),
            "yaxis": build_axis("log₂ effect (alt / ref)"),
            "shapes": [build_reference_line(x=0), build_reference_line(y=0)],
        },
    )


def build_depth_plot(points: Points, quantity: str) -> Figure:
    """Plot the unshrunk estimate of `quantity` against RNA reads. Shrinkage would hide low-depth variance."""
    depths = points.rows.select(_DEPTH.clip(1)).to_series().to_list()
    return Figure(
        "depth",
        f"{quantity} against depth",
        f"Calls clustered at low depth, or a band that drifts from zero, indicate an artefact.{points.note}",
        points.build_traces(
            _DEPTH, pl.coalesce("log2_ratio", "log2_effect"), "log₂ %{y:.2f}<br>%{x:,} RNA reads"
        ),
        {
            "xaxis": build_log_axis("RNA reads", depths),
            "yaxis": build_axis(f"Observed log₂ {quantity.lower()}"),
            "shapes": [build_reference_line(y=0)],
        },
    )
