"""The figure of allele fractions and backgrounds along the genome."""

import polars as pl

from birdbin.figures.points import Points
from birdbin.figures.style import TEXT_COLOUR, Figure, PlotlyJson, build_axis, escape_plotly_text
from birdbin.io.positions import parse_chromosome_number

_MAX_BACKGROUND_MARKERS = 1200
_MAX_SHADED_REGIONS = 300
_MIN_LABELLED_LENGTH = 1 / 100  # of the genome
_FULL_HEIGHT = {"yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
_BORDER = _FULL_HEIGHT | {"type": "line", "line": {"color": "#dde3e5", "width": 1}}
_SHADE = _FULL_HEIGHT | {"type": "rect", "fillcolor": "#fdf6e0", "line": {"width": 0}}


def plot_genome(points: Points, fraction: pl.Expr, skewed: pl.DataFrame | None) -> Figure:
    """Plot `fraction` at each of `points` by genomic position, and shade the `skewed` regions."""
    chromosomes = _compute_chromosome_offsets(points.rows)
    labelled = chromosomes.filter(pl.col("length") >= pl.col("length").sum() * _MIN_LABELLED_LENGTH)
    offset = pl.col("chromosome").replace_strict(
        chromosomes["chromosome"], chromosomes["offset"], default=None
    )
    coordinate = offset + pl.col("position")

    caption = "Each site is tested against its background: the fraction expected there without imbalance."
    shapes = [_BORDER | {"x0": start, "x1": start} for start in labelled["offset"] if start]
    if skewed is not None and len(skewed):
        caption += " Shaded regions favour one haplotype throughout, as after a change of copy number."
        spans = skewed.top_k(_MAX_SHADED_REGIONS, by="sites").select(
            x0=offset + pl.col("start"), x1=offset + pl.col("end")
        )
        shapes = [*(_SHADE | span for span in spans.drop_nulls().to_dicts()), *shapes]
    return Figure(
        "genome",
        "Along the genome",
        caption + points.note,
        [
            *points.build_traces(coordinate, fraction, "fraction %{y:.2f}"),
            _build_background_trace(points.rows, coordinate),
        ],
        {
            "xaxis": _build_genome_axis(chromosomes, labelled),
            "yaxis": build_axis("Allele fraction", range=[-0.03, 1.03], showgrid=False),
            "shapes": shapes,
        },
        wide=True,
    )


def _compute_chromosome_offsets(sites: pl.DataFrame) -> pl.DataFrame:
    """Concatenate the chromosomes in natural order. The length of each is the position of its last site."""
    name = pl.col("chromosome")
    return (
        sites.drop_nulls(["chromosome", "position"])
        .group_by(name)
        .agg(length=pl.col("position").max())
        .sort(parse_chromosome_number(name), name, nulls_last=True)
        .with_columns(offset=pl.col("length").cum_sum() - pl.col("length"))
    )


def _build_genome_axis(chromosomes: pl.DataFrame, labelled: pl.DataFrame) -> PlotlyJson:
    if len(chromosomes) == 1:
        return build_axis(f"Position on {escape_plotly_text(chromosomes['chromosome'][0])}", showgrid=False)
    return build_axis(
        "Chromosome",
        showgrid=False,
        ticks="",
        tickangle=0,
        range=[0, int(chromosomes["length"].sum()) * 1.002],
        tickvals=(labelled["offset"] + labelled["length"] / 2).to_list(),
        ticktext=[escape_plotly_text(name.removeprefix("chr")) for name in labelled["chromosome"]],
    )


def _build_background_trace(sites: pl.DataFrame, coordinate: pl.Expr) -> PlotlyJson:
    """Use markers, not a line: without phase, the backgrounds of adjacent sites lie above and below 0.5."""
    markers = sites.select(x=coordinate, y=pl.col("background").round(3)).drop_nulls().sort("x")
    return markers.gather_every(1 + len(markers) // _MAX_BACKGROUND_MARKERS).to_dict(as_series=False) | {
        "type": "scatter",
        "mode": "markers",
        "name": "Background",
        "marker": {"symbol": "line-ew", "size": 4, "line": {"color": TEXT_COLOUR, "width": 1.5}},
        "hovertemplate": "background %{y:.2f}<extra></extra>",
    }
