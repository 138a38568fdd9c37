"""Scatter plots of a result's rows, with a marker for each call, downsampled if there are too many."""

from dataclasses import dataclass

import polars as pl

from birdbin.figures.style import DOWN, GREY, UP, PlotlyJson, escape_plotly_text

MAX_POINTS = 2500
"""The limit for called rows, and for uncalled rows. Browsers render more SVG points slowly."""

_MARKERS = {
    "none": {"color": GREY, "size": 4.5, "opacity": 0.65},
    "down": {"color": DOWN, "size": 6.5, "opacity": 0.8, "symbol": "triangle-down"},
    "up": {"color": UP, "size": 6.5, "opacity": 0.8, "symbol": "triangle-up"},
}
_LEGEND_NAMES = {"none": "Not called", "down": "Down", "up": "Up"}


@dataclass(frozen=True)
class Points:
    """The rows to plot.

    Attributes
    ----------
    rows
        Rows of the result table, with their index as ``row`` and a ``label``.
    downsampling_notes
        A sentence for each value of ``call`` whose rows were downsampled.
    """

    rows: pl.DataFrame
    downsampling_notes: dict[str, str]

    @property
    def note(self) -> str:
        """The text to append to a caption: empty, or starting with a space."""
        return "".join(dict.fromkeys(self.downsampling_notes.values()))

    def build_traces(self, x: pl.Expr, y: pl.Expr, hover: str) -> list[PlotlyJson]:
        """Return a trace for each call. `hover` is the plotly template of the lines under a point's label."""
        x, y = (coordinate.cast(pl.Float64).round(5) for coordinate in (x, y))
        points = self.rows.select("row", "label", "call", x=x, y=y)
        points = points.filter(pl.col("x").is_finite(), pl.col("y").is_finite())
        return [
            {
                "type": "scatter",
                "mode": "markers",
                "name": _LEGEND_NAMES[call] + (" (thinned)" if call in self.downsampling_notes else ""),
                "x": group["x"].to_list(),
                "y": group["y"].to_list(),
                "customdata": group["row"].to_list(),
                "text": [escape_plotly_text(label) for label in group["label"]],
                "marker": marker,
                "hovertemplate": f"<b>%{{text}}</b><br>{hover}<extra></extra>",
            }
            for call, marker in _MARKERS.items()
            if len(group := points.filter(pl.col("call") == call))
        ]


def select_points(
    table: pl.DataFrame, label: pl.Expr, strength: pl.Expr, predicate: pl.Expr | None = None
) -> Points:
    """Select the tested rows of `table`, or a subsample of them.

    Parameters
    ----------
    table
        A result table with ``status`` and ``call``.
    label
        The name of each point.
    strength
        Downsampling keeps the calls for which this is largest.
    predicate
        Restricts the rows, for example to one condition.
    """
    table = table.drop("row", strict=False)  # a passthrough column may have this name
    tested = (
        table.lazy()
        .with_row_index("row")
        .filter(pl.col("status") == "ok", True if predicate is None else predicate)
        .select("row", called=pl.col("call").is_in(["up", "down"]).fill_null(False), strength=strength)
        .collect()
    )
    selected, notes = (tested, {}) if len(tested) <= 2 * MAX_POINTS else _downsample_rows(tested)
    rows = table[selected["row"]].with_columns(selected["row"], pl.col("call").fill_null("none"))
    return Points(rows.with_columns(label=label), notes)


def _downsample_rows(tested: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
    called, uncalled, notes = tested.filter("called"), tested.filter(~pl.col("called")), {}
    if len(uncalled) > MAX_POINTS:
        notes["none"] = f" Thinned to a random {MAX_POINTS:,} of the {len(uncalled):,} uncalled points."
        uncalled = uncalled.sample(MAX_POINTS, seed=0)
    if len(called) > MAX_POINTS:
        note = f" Of {len(called):,} calls, {MAX_POINTS:,} are drawn: the strongest, and a random sample."
        notes |= {"up": note, "down": note}
        strongest = called.top_k(MAX_POINTS // 5, by=["strength", "row"])
        weaker = called.join(strongest, on="row", how="anti", maintain_order="left")
        called = pl.concat([weaker.sample(MAX_POINTS - len(strongest), seed=0), strongest.sort("row")])
    return pl.concat([uncalled, called]), notes
