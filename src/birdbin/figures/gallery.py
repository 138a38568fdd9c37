"""The figures of a result."""

from typing import Any

from birdbin.analyses.registry import ANALYSES
from birdbin.figures.style import PlotlyJson
from birdbin.results.result import Result


def figures_of(result: Result[Any]) -> list[PlotlyJson]:
    """Return each figure of `result` as plotly JSON, with its name, title and caption."""
    return [figure.as_json() for figure in ANALYSES[result.summary["job"]].build_figures(result)]
