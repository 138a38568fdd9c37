"""The design calculator's power curves and map."""

from itertools import cycle
from math import isclose

from birdbin.analyses.calculator.answers import Overview, Point, PowerMap
from birdbin.analyses.studies.registry import STUDIES
from birdbin.figures.style import (
    ACCENT,
    MUTED,
    SEQUENTIAL_SCALE,
    TEXT_COLOUR,
    UP,
    Figure,
    PlotlyJson,
    build_axis,
    build_line,
    build_log_axis,
    build_reference_line,
)


def build_calculator_figures(overview: Overview) -> list[Figure]:
    """Return the power curves and the power map of `overview`."""
    return [_plot_curves(overview), _plot_map(overview.map, overview.answer.target_power)]


def _plot_curves(overview: Overview) -> Figure:
    grid, chosen = overview.curves, overview.map.chosen
    chosen_effect = getattr(overview.answer, grid.y.name)
    smooth, bold = {"shape": "spline", "smoothing": 0.6}, {"color": ACCENT, "width": 3}
    other_styles = cycle({"color": MUTED, "width": 1.5, "dash": dash} for dash in ("dot", "dash", "solid"))
    lines = [
        build_line(
            grid.x.values,
            power,
            STUDIES[overview.answer.study].effect_format.format(effect),
            line=smooth | (bold if isclose(effect, chosen_effect, rel_tol=1e-3) else next(other_styles)),
            hovertemplate="%{y:.0%} at %{x:,.0f} reads",
        )
        for effect, power in zip(grid.y.values, grid.power, strict=True)
    ]
    return Figure(
        "power-curves",
        "Power against reads",
        "A line for each size of effect; yours is bold. Where one levels off, more reads no longer help.",
        [*lines, _mark_chosen(chosen, chosen.power) | {"showlegend": False}],
        {
            "xaxis": build_log_axis(grid.x.title, grid.x.values, bounded=True),
            "yaxis": build_axis("Power", range=[0, 1.02], tickformat=".0%"),
            "shapes": [build_reference_line(y=overview.answer.target_power, label="target")],
        },
    )


def _plot_map(grid: PowerMap, target: float) -> Figure:
    power = {"type": "contour", "x": grid.x.values, "y": grid.y.values, "z": grid.power}
    surface = power | {
        "colorscale": SEQUENTIAL_SCALE,
        "contours": {"start": 0.1, "end": 0.9, "size": 0.1, "showlines": False},
        "colorbar": {"thickness": 8, "outlinewidth": 0, "tickformat": ".0%", "xpad": 4},
        "hovertemplate": f"%{{z:.0%}} at %{{x:,.0f}} reads<br>{grid.y.title}: %{{y}}<extra></extra>",
    }
    contour = power | {
        "name": "Target",
        "contours": {"start": target, "end": target, "size": 1, "coloring": "none"},
        "line": {"color": TEXT_COLOUR, "width": 2},
        "hoverinfo": "skip",
    }
    star = {"symbol": "star", "size": 17, "color": UP}
    markers = [_mark_design(grid.cheapest, grid.cheapest.y, "Cheapest", star)] if grid.cheapest else []
    markers.append(_mark_chosen(grid.chosen, grid.chosen.y))
    return Figure(
        "power-map",
        "Designs that reach the target",
        "Darker is more power. Every design beyond the black line reaches the target.",
        [surface, contour, *markers],
        {
            "xaxis": build_log_axis(grid.x.title, grid.x.values, bounded=True),
            "yaxis": build_log_axis(grid.y.title, grid.y.values, bounded=True),
            "margin": {"l": 60, "r": 64, "t": 32, "b": 48},  # fits the colour bar, avoiding a redraw
        },
    )


def _mark_chosen(point: Point, y: float) -> PlotlyJson:
    return _mark_design(point, y, "Yours", {"size": 9, "color": "white"})


def _mark_design(point: Point, y: float, name: str, marker: PlotlyJson) -> PlotlyJson:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": [point.x],
        "y": [y],
        "marker": marker | {"line": {"color": TEXT_COLOUR, "width": 1.5}},
        "cliponaxis": False,
        "hovertemplate": f"{name}: {point.power:.0%} power, costing {point.cost:,.0f}<extra></extra>",
    }
