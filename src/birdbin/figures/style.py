"""The figure type, the colour palette, and builders of axes and lines."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from html import escape
from math import ceil, floor, log10
from typing import Any, Literal, Self

type PlotlyJson = dict[str, Any]
"""An object of plotly's JSON schema, such as a trace, an axis or a layout."""

TEXT_COLOUR, MUTED, GRID, GREY, ACCENT = "#17252b", "#52626a", "#edf0f1", "#a9b4ba", "#0d6068"
UP, DOWN = "#d55e00", "#0072b2"
SEQUENTIAL_SCALE = [(0, "#f6fafa"), (0.5, "#b3d9db"), (1, "#4a9fa6")]
"""A single-hue colour scale from light to dark."""

# The Okabe-Ito palette is safe for colour-blind readers. Dash patterns distinguish lines in greyscale.
_LINE_COLOURS = [DOWN, UP, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", TEXT_COLOUR]
_LINE_DASHES = ["solid", "dash", "dot", "dashdot"]

_DEFAULT_LAYOUT: PlotlyJson = {
    "height": 340,
    "font": {
        "family": "Helvetica Neue, Arial, Liberation Sans, sans-serif",
        "size": 12,
        "color": TEXT_COLOUR,
    },
    "margin": {"l": 60, "r": 14, "t": 32, "b": 48},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    "hovermode": "closest",
    "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": TEXT_COLOUR}, "align": "left"},
}
_REFERENCE_STROKE = {"color": MUTED, "width": 1, "dash": "dot"}


@dataclass(frozen=True)
class Figure:
    """One plot.

    Attributes
    ----------
    name
        An identifier that is unique within a result.
    title, caption
        Plain text.
    data, layout
        The traces and layout. User-supplied text in them must have passed through `escape_plotly_text`.
    section
        The section of the page that shows it.
    wide
        Whether it spans the page.
    subject
        The sample or condition, if the result has this figure for several.
    """

    name: str
    title: str
    caption: str
    data: list[PlotlyJson]
    layout: PlotlyJson = field(default_factory=dict)
    section: Literal["findings", "checks"] = "findings"
    wide: bool = False
    subject: str | None = None

    def with_subject(self, subject: str, number: int) -> Self:
        """Return the figure labelled as that of `subject`, with `number` appended to its name."""
        return replace(self, name=f"{self.name}-{number}", title=f"{self.title}: {subject}", subject=subject)

    def as_json(self) -> PlotlyJson:
        """Return the fields, with the default layout merged in."""
        return vars(self) | {"layout": _DEFAULT_LAYOUT | self.layout}


def escape_plotly_text(text: object) -> str:
    """Escape the HTML tags, ``%{...}`` templates and ``$...$`` formulas that plotly interprets in labels."""
    return escape(str(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def format_si(number: float) -> str:
    """Return `number` with three significant digits and an SI suffix, such as ``1.5k``."""
    for scale, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= scale:
            return f"{number / scale:.3g}{suffix}"
    return f"{number:.3g}"


def build_axis(title: str = "", **settings: Any) -> PlotlyJson:
    """Return an axis. Set ``automargin`` only for long labels, since plotly then draws every point twice."""
    return {
        "title": {"text": title, "standoff": 8, "font": {"size": 13}},
        "gridcolor": GRID,
        "linecolor": GREY,
        "showline": True,
        "zeroline": False,
        "ticks": "outside",
        "ticklen": 4,
        "tickcolor": GREY,
    } | settings


def build_log_axis(title: str, values: Sequence[float], bounded: bool = False) -> PlotlyJson:
    """Return a logarithmic axis for `values`, limited to their range if `bounded`.

    Ticks are at 1, 2 and 5 times each power of ten, sparser over a wide range and denser over a narrow one.
    They are labelled in full, whereas plotly's default labels omit the zeros.
    """
    low, high = log10(min(values, default=1)), log10(max(values, default=1))
    mantissas: tuple[int, ...] = (1,) if high - low > 3 else (1, 3) if high - low > 2 else (1, 2, 5)
    if high - low < 0.7:  # a range of under fivefold may hold only one of those ticks
        mantissas = (1, 2, 3, 4, 5, 6, 7, 8, 9)
    ticks = [mantissa * 10.0**power for power in range(floor(low), ceil(high) + 1) for mantissa in mantissas]
    axis = build_axis(title, type="log", tickvals=ticks, ticktext=[format_si(tick) for tick in ticks])
    return axis | {"range": [low, high]} if bounded else axis


def build_line(x: Sequence[Any], y: Sequence[Any], name: str, style: int = 0, **settings: Any) -> PlotlyJson:
    """Return a line trace. `style` indexes the colours and dash patterns, and `settings` override keys."""
    colour, dash = _LINE_COLOURS[style % len(_LINE_COLOURS)], _LINE_DASHES[style % len(_LINE_DASHES)]
    trace = {"type": "scatter", "mode": "lines", "x": list(x), "y": list(y), "name": escape_plotly_text(name)}
    return trace | settings | {"line": {"color": colour, "dash": dash, "width": 2} | settings.get("line", {})}


def build_diagonal(start: float, stop: float) -> PlotlyJson:
    """Return a dotted line shape along y = x, from `start` to `stop`."""
    return {"type": "line", "line": _REFERENCE_STROKE, "x0": start, "y0": start, "x1": stop, "y1": stop}


def build_reference_line(*, x: float | None = None, y: float | None = None, label: str = "") -> PlotlyJson:
    """Return a dotted line shape across the whole plot: vertical at `x`, or horizontal at `y`."""
    horizontal = {"xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y}
    vertical = {"yref": "paper", "y0": 0, "y1": 1, "x0": x, "x1": x}
    text = {"text": label, "textposition": "start", "yanchor": "bottom", "font": {"size": 11, "color": MUTED}}
    return {"type": "line", "line": _REFERENCE_STROKE, "label": text} | (
        horizontal if x is None else vertical
    )
