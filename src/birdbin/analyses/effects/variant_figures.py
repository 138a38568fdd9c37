"""The figures of one variant."""

from collections.abc import Iterator

from birdbin.figures.style import (
    ACCENT,
    DOWN,
    UP,
    Figure,
    PlotlyJson,
    build_axis,
    build_line,
    build_reference_line,
    escape_plotly_text,
)
lazy from birdbin.analyses.effects.variant import PosteriorDensity, ReplicateDetail, TableRow, VariantDetail

_MARKERS = {"DNA": {"color": DOWN, "symbol": "square"}, "RNA": {"color": UP, "symbol": "circle"}}
_INTERVAL_STYLE: PlotlyJson = {
    "fill": "tozeroy",
    "fillcolor": "rgba(13,96,104,0.16)",
    "line": {"width": 0},
    "hoverinfo": "skip",
}


def build_variant_figures(
    detail: VariantDetail, x_title: str = "log₂ effect (alt / ref)"
) -> Iterator[Figure]:
    """Yield the posterior density, whose axis is `x_title`, and the alt fraction of each replicate."""
    if posterior := detail["posterior"]:
        yield _build_posterior_plot(posterior, detail["row"], x_title)
    if traces := list(_build_replicate_traces(detail["replicates"])):
        yield Figure(
            "replicates",
            "Each replicate",
            "The alt allele’s fraction of the reads, with its 95% binomial interval.",
            traces,
            {
                "xaxis": build_axis(type="category", automargin=True, showgrid=False),
                "yaxis": build_axis("Alt fraction", automargin=True),
                "height": 240,
            },
        )


def _build_posterior_plot(posterior: PosteriorDensity, row: TableRow, x_title: str) -> Figure:
    grid, density = posterior["log2_effect"], posterior["density"]
    interval = [
        (x, y) for x, y in zip(grid, density, strict=True) if row["log2_low"] <= x <= row["log2_high"]
    ]
    return Figure(
        "posterior",
        "Posterior",
        "The probability density of each value, given the counts. The 95% credible interval is shaded.",
        [
            build_line([x for x, _ in interval], [y for _, y in interval], "95% interval", **_INTERVAL_STYLE),
            build_line(
                grid, density, "Posterior", line={"color": ACCENT}, hovertemplate="%{x:.2f}<extra></extra>"
            ),
        ],
        {
            "xaxis": build_axis(x_title),
            "yaxis": build_axis("Density", rangemode="tozero"),
            "shapes": [build_reference_line(x=0)],
            "showlegend": False,
            "margin": {"l": 60, "r": 14, "t": 8, "b": 48},
            "height": 210,
        },
    )


def _build_replicate_traces(replicates: list[ReplicateDetail]) -> Iterator[PlotlyJson]:
    for material, marker in _MARKERS.items():
        points = [
            (escape_plotly_text(replicate["name"]), fraction, high - fraction, fraction - low)
            for replicate in replicates
            for fraction, low, high in [(replicate["fraction"], replicate["low"], replicate["high"])]
            if replicate["material"] == material
            and fraction is not None
            and low is not None
            and high is not None
        ]
        if points:
            names, fractions, upper_errors, lower_errors = map(list, zip(*points, strict=True))
            yield {
                "type": "scatter",
                "mode": "markers",
                "name": material,
                "x": names,
                "y": fractions,
                "error_y": {"array": upper_errors, "arrayminus": lower_errors, "thickness": 1.2, "width": 0},
                "marker": marker | {"size": 8},
                "hovertemplate": "%{x}: %{y:.3f}<extra></extra>",
            }
