"""The calculator's grids: power curves, the power map, and the table of required reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from birdbin.analyses.calculator.answers import Axis, NeedsTable, Point, PowerGrid, PowerMap
from birdbin.analyses.studies.definition import StudyKind
from birdbin.analyses.studies.options import DesignOptions
from birdbin.numerics.arrays import Floats
from birdbin.options.quantities import MAX_READS, MAX_REPLICATES, get_unit
from birdbin.planning.solver import MIN_DEPTH, find_min_depth, find_min_replicates
from birdbin.planning.study import Overrides, Prices, Study, round_up

_DEPTH_COUNT = 17
_REPLICATE_FACTORS = (1, 1.2, 1.6, 2.5)  # multiples of the minimum, which itself needs nearly unlimited reads


def build_curves(kind: StudyKind[Any, Any], study: Study) -> PowerGrid:
    """Return power against depth for the study's effect, two smaller effects and a larger one."""
    effects = [
        *kind.scale_effect(study, np.array([0.5, 0.75, 1.5])),
        getattr(study.design, study.effect_field),
    ]
    x, y = _build_depth_axis(study), _build_axis(study.effect_field, effects)
    return PowerGrid(x=x, y=y, power=_tabulate_power(study, study.scale_to_depth(np.array(x.values)), y))


def build_power_map(
    kind: StudyKind[Any, Any], study: Study, target: float, prices: Prices, cheapest: Study | None
) -> PowerMap:
    """Return power against depth and the `map_axis` of `kind`, with the contour of the `target` power."""
    field, values = kind.map_axis
    points = [
        Point(
            x=marked.depth,
            y=getattr(marked.design, field),
            power=float(marked.compute_power()),
            cost=float(prices.compute_cost(marked)),
        )
        for marked in (study, cheapest)
        if marked
    ]
    x = _build_depth_axis(study, *(point.x for point in points))
    y = _build_axis(field, [*values, *(point.y for point in points)])
    return PowerMap(
        x=x,
        y=y,
        power=_tabulate_power(study, study.scale_to_depth(np.array(x.values)), y),
        contour=_replace_nan(find_min_depth(study, target, 2, **{field: np.array(y.values)})),
        chosen=points[0],
        cheapest=points[1] if cheapest else None,
    )


def build_needs_table(kind: StudyKind[Any, Any], study: Study, target: float, prices: Prices) -> NeedsTable:
    """Return the reads and replicates that reach the `target` power, over the table axes of `kind`."""
    x, y = (_build_axis(*axis) for axis in kind.get_table_axes(study))
    columns: Overrides = {x.name: np.array(x.values)}
    reads, replicates = _find_needs(study, target, prices, columns | {y.name: np.array(y.values)[:, None]})
    return NeedsTable(
        x=x,
        y=y,
        power=_tabulate_power(study, columns, y),
        reads=[_replace_nan(row) for row in reads],
        replicates=[[None if np.isnan(count) else int(count) for count in row] for row in replicates],
    )


def _find_needs(study: Study, target: float, prices: Prices, cells: Overrides) -> tuple[Floats, Floats]:
    """Return depths and replicates: the study's own if they can reach `target`, or else the cheapest."""
    if (field := study.replicate_field) is None:
        depths = find_min_depth(study, target, 2, **cells)
        return depths, np.full(depths.shape, np.nan)
    current, minimum = (
        getattr(study.design, field),
        np.nan_to_num(find_min_replicates(study, target, **cells), nan=1),
    )
    candidates = np.minimum(np.ceil(np.multiply.outer(_REPLICATE_FACTORS, minimum)), MAX_REPLICATES)
    replicates = np.where(minimum <= current, current, candidates)
    depths = find_min_depth(study, target, 2, **{field: replicates}, **cells)
    costs = prices.compute_cost(study, **{field: replicates}, **study.scale_to_depth(depths))
    best = np.nan_to_num(costs, nan=np.inf).argmin(axis=0)
    return best.choose(depths), best.choose(np.where(np.isnan(depths), np.nan, replicates))


def _build_depth_axis(study: Study, *marked_depths: float) -> Axis:
    """Return log-spaced depths that extend 30-fold beyond the study's depth and `marked_depths`."""
    depths = (study.depth, *marked_depths)
    values = np.geomspace(max(min(depths) / 30, MIN_DEPTH), min(max(depths) * 30, MAX_READS), _DEPTH_COUNT)
    return _build_axis(study.depth_field, [*round_up(values, 2, is_integer=True), study.depth])


def _build_axis(name: str, values: Sequence[float]) -> Axis:
    field = DesignOptions.model_fields[name]
    title, unit = str(field.title), get_unit(field)
    return Axis(
        name=name,
        title=title if unit.lower() in title.lower() else f"{title} ({unit})",
        values=sorted(set(map(float, values))),
    )


def _tabulate_power(study: Study, columns: Overrides, rows: Axis) -> list[list[float]]:
    power = study.compute_power(**columns, **{rows.name: np.array(rows.values)[:, None]})
    return list(power.round(4).tolist())


def _replace_nan(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else float(value) for value in values]
