"""The quality control figures of a reporter assay."""

from collections.abc import Iterator

from birdbin.figures.style import (
    GREY,
    SEQUENTIAL_SCALE,
    TEXT_COLOUR,
    UP,
    Figure,
    build_axis,
    build_line,
    build_log_axis,
    build_reference_line,
    escape_plotly_text,
)
lazy from birdbin.analyses.effects.summary import ReporterSummary
lazy from birdbin.qc.overdispersion import InflationCurve
lazy from birdbin.qc.reporter import SampleCorrelations

_MAX_ANNOTATED_SAMPLES = 10  # with more, the cells of the heat map are too small for their values


def build_qc_figures(summary: ReporterSummary) -> Iterator[Figure]:
    """Yield a figure for each check that the design and the method allowed."""
    yield _build_correlation_heat_map(summary["agreement"])
    if curves := summary["noise_by_depth"]:
        yield _build_inflation_plot(curves)
    if histogram := summary["p_values"]:
        caption = (
            "Calibrated p-values are uniform, except for a peak on the left: the variants with an effect."
        )
        yield build_p_value_histogram("p-values", "p-values", caption, histogram)
    if (null_test := summary["self_check"]) and (histogram := null_test["p_values"]):
        caption = (
            f"Half of the {null_test['material']} replicates tested against the rest, so the p-values should "
            f"be uniform. {null_test['called']:,} of {null_test['tested']:,} variants were called."
        )
        yield build_p_value_histogram("self-check", "Self-check", caption, histogram)


def _build_correlation_heat_map(correlations: SampleCorrelations) -> Figure:
    samples = [escape_plotly_text(name) for name in correlations["samples"]]
    heat_map = {
        "type": "heatmap",
        "x": samples,
        "y": samples,
        "z": correlations["correlation"],
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[0, UP], *([0.5 + stop / 2, colour] for stop, colour in SEQUENTIAL_SCALE)],
        "xgap": 1,
        "ygap": 1,
        "textfont": {"color": TEXT_COLOUR, "size": 11},
        "texttemplate": "%{z:.2f}" if len(samples) <= _MAX_ANNOTATED_SAMPLES else "",
        "colorbar": {"thickness": 8, "outlinewidth": 0, "dtick": 0.5},
        "hovertemplate": "%{x} and %{y}<br>r = %{z:.3f}<extra></extra>",
    }
    axis = build_axis(type="category", automargin=True, showgrid=False, showline=False, ticks="")
    return Figure(
        "agreement",
        "Replicate agreement",
        "Correlation of log₂(alt / ref) between samples. "
        "A pale or orange stripe marks a failed or swapped sample.",
        [heat_map],
        {
            "xaxis": axis,
            "yaxis": axis | {"autorange": "reversed"},
            "margin": {"l": 8, "r": 8, "t": 12, "b": 8},
        },
        section="checks",
    )


def _build_inflation_plot(curves: dict[str, InflationCurve]) -> Figure:
    hover = "%{y:.1f}× at %{x:,.0f} reads"
    depths = [max(depth, 1) for curve in curves.values() for depth in curve["reads"]]
    factors = [max(factor, 1) for curve in curves.values() for factor in curve["noise"]]
    return Figure(
        "noise",
        "Noise against depth",
        "Variance between replicates, as a multiple of the binomial variance. "
        "Well above 1, more replicates help more than more reads.",
        [
            build_line(curve["reads"], curve["noise"], name, style, mode="lines+markers", hovertemplate=hover)
            for style, (name, curve) in enumerate(curves.items())
        ],
        {
            "xaxis": build_log_axis("Reads per replicate", depths),
            "yaxis": build_log_axis("Variance (× binomial)", [1, *factors]),
            "shapes": [build_reference_line(y=1)],
            "showlegend": True,
        },
        section="checks",
    )


def build_p_value_histogram(
    name: str, title: str, caption: str, counts: list[int], unit: str = "variants"
) -> Figure:
    """Plot the `counts` of p-values in equal bins. `unit` is the plural noun of what was tested."""
    bin_width = 1 / len(counts)
    bars = {
        "type": "bar",
        "x0": bin_width / 2,
        "dx": bin_width,
        "y": counts,
        "marker": {"color": GREY},
        "hovertemplate": f"%{{y:,}} {unit}<extra></extra>",
    }
    layout = {
        "xaxis": build_axis("p-value", range=[0, 1], showgrid=False),
        "yaxis": build_axis(unit.capitalize()),
        "bargap": 0.06,
        "shapes": [build_reference_line(y=sum(counts) * bin_width)],
        "margin": {"l": 60, "r": 14, "t": 12, "b": 48},
    }
    return Figure(name, title, caption, [bars], layout, section="checks")
