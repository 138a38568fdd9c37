"""The minimum depth, replicates, effect, frequency or cost that reaches a target power.

Each search is vectorized over designs, and returns NaN for those that cannot reach the target.
"""

from collections.abc import Callable
from math import ceil, log, log2

import numpy as np

from birdbin.numerics.arrays import Bools, Floats
from birdbin.options.quantities import MAX_READS, MAX_REPLICATES
from birdbin.planning.study import Overrides, Prices, Study, Values, round_up

MIN_DEPTH = 2
MIN_EFFECT_SIZE = 1e-4  # in log2, or as a distance from one half


def solve(study: Study, unknown: str, target: float, prices: Prices, budget: float = 0) -> Study | None:
    """Return `study` with `unknown` solved for the `target` power, or None if there is no solution.

    `unknown` is ``power``, ``reads``, ``effect``, ``cost``, ``budget`` or a key of `study.search_ranges`.
    """
    match unknown:
        case "power":
            return study
        case "cost" if study.get_allocation_bounds():
            overrides = _minimize_cost(study, target, prices)
        case "cost" | "reads":
            overrides = study.scale_to_depth(find_min_depth(study, target))
        case "budget":
            overrides = _maximize_power(study, budget, prices)
        case "effect":
            size = bisect_minimum(
                lambda size: study.has_power(target, **study.scale_to_effect(size)),
                MIN_EFFECT_SIZE,
                study.max_effect_size,
            )
            overrides = study.scale_to_effect(size)
        case _:
            field, low, high, is_integer = study.search_ranges[unknown]
            value = bisect_minimum(lambda x: study.has_power(target, **{field: x}), low, high, is_integer)
            overrides = {field: value}
    return None if any(map(np.isnan, overrides.values())) else study.with_values(**overrides)


def list_solved_fields(study: Study, unknown: str) -> list[str]:
    """Return the fields of the design that `solve` replaces for `unknown`."""
    match unknown:
        case "power":
            return []
        case "cost" | "budget":
            return list(study.apply_allocation(_get_min_allocation(study), np.array(study.depth)))
        case "reads":
            return list(study.scale_to_depth(study.depth))
        case "effect":
            return [study.effect_field]
    return [study.search_ranges[unknown].field]


def compute_min_cost(study: Study, prices: Prices) -> float:
    """Return the lowest budget for which `solve` has a design, however low its power."""
    fixed_cost, cost_per_depth = _compute_cost_terms(study, _get_min_allocation(study), prices)
    return float(fixed_cost + MIN_DEPTH * cost_per_depth)


def compute_ceiling(study: Study) -> float:
    """Return the power at the maximum depth."""
    return float(study.compute_power(**study.scale_to_depth(MAX_READS)))


def find_min_replicates(study: Study, target: float, **overrides: Values) -> Floats:
    """Return the minimum replicates that reach `target` at the maximum depth; NaN without replicates."""
    if (field := study.replicate_field) is None:
        return np.array(np.nan)
    overrides |= study.scale_to_depth(MAX_READS)
    return bisect_minimum(
        lambda count: study.has_power(target, **{field: count}, **overrides), 1, MAX_REPLICATES, True
    )


def find_min_depth(study: Study, target: float, digits: int = 3, **overrides: Values) -> Floats:
    """Return the minimum depth of `digits` significant digits that reaches `target`."""

    def is_sufficient(depth: Floats) -> Bools:
        return study.has_power(target, **study.scale_to_depth(depth), **overrides)

    return bisect_minimum(is_sufficient, MIN_DEPTH, MAX_READS, is_integer=True, digits=digits)


def bisect_minimum(
    is_sufficient: Callable[[Floats], Bools],
    low: float,
    high: float,
    is_integer: bool = False,
    digits: int = 3,
) -> Floats:
    """Return the minimum value from `low` to `high` that satisfies `is_sufficient`, or NaN.

    The bisection is on a log scale, over numbers of `digits` significant digits. The result has the shape
    that `is_sufficient` returns, and each value in it was tested.
    """
    is_feasible = is_sufficient(np.array(high))
    best = np.where(is_feasible, high, np.nan)
    if not is_feasible.any():
        return best
    lower, upper = np.full(best.shape, log(low) - 0.1), np.full(best.shape, log(high))
    for _ in range(ceil(log2(log(high / low) * 10 ** (digits - 0.5)))):
        midpoint = (lower + upper) / 2
        candidate = np.clip(round_up(np.exp(midpoint), digits, is_integer), low, high)
        passes = is_sufficient(candidate) & is_feasible
        best = np.where(passes, candidate, best)
        lower, upper = np.where(passes, lower, midpoint), np.where(passes, midpoint, upper)
    return best


def _minimize_cost(study: Study, target: float, prices: Prices) -> Overrides:
    def with_sufficient_depth(allocation: Overrides) -> Overrides:
        def is_sufficient(depth: Floats) -> Bools:
            return study.has_power(target, **study.apply_allocation(allocation, depth))

        return study.apply_allocation(allocation, bisect_minimum(is_sufficient, MIN_DEPTH, MAX_READS, True))

    best = _optimize_allocation(
        study, with_sufficient_depth, lambda design: -prices.compute_cost(study, **design)
    )
    rounded: Overrides = {field: round_up(np.asarray(value), 3, True) for field, value in best.items()}
    return rounded if np.isfinite(best[study.depth_field]) and study.has_power(target, **rounded) else best


def _maximize_power(study: Study, budget: float, prices: Prices) -> Overrides:
    def with_affordable_depth(allocation: Overrides) -> Overrides:
        fixed_cost, cost_per_depth = _compute_cost_terms(study, allocation, prices)
        depth = np.minimum(np.floor((budget - fixed_cost) / cost_per_depth), MAX_READS)
        return study.apply_allocation(allocation, np.where(depth >= MIN_DEPTH, depth, np.nan))

    def compute_power(designs: Overrides) -> Floats:
        finite = {field: np.nan_to_num(values, nan=1) for field, values in designs.items()}
        return np.where(np.isnan(designs[study.depth_field]), np.nan, study.compute_power(**finite))

    return _optimize_allocation(study, with_affordable_depth, compute_power)


def _compute_cost_terms(study: Study, allocation: Overrides, prices: Prices) -> tuple[Values, Values]:
    """Return the cost of `allocation` at depth 0, and per unit of depth."""
    # The cost at depth 0 includes any reads that rounding up adds, which must fit in a budget too.
    fixed_cost = prices.compute_cost(study, **study.apply_allocation(allocation, np.array(0.0)))
    return fixed_cost, prices.compute_read_cost(study.count_reads_per_depth(allocation))


def _get_min_allocation(study: Study) -> Overrides:
    return {name: low for name, (low, _) in study.get_allocation_bounds().items()}


def _optimize_allocation(
    study: Study, with_depth: Callable[[Overrides], Overrides], objective: Callable[[Overrides], Values]
) -> Overrides:
    """Maximize `objective` on a log-spaced grid of allocations, refined repeatedly about its best point."""
    if not (bounds := study.get_allocation_bounds()):
        return with_depth({})
    node_count, round_count = (4, 7) if len(bounds) >= 3 else (9, 3)
    ranges, best_objective = dict(bounds), -np.inf
    best: Overrides = {study.depth_field: np.nan}
    for _ in range(round_count):
        axes = {name: np.geomspace(low, high, node_count) for name, (low, high) in ranges.items()}
        axes |= {name: np.unique(np.rint(axes[name])) for name in axes if name in study.integer_fields}
        allocations = dict(zip(axes, (grid.ravel() for grid in np.meshgrid(*axes.values())), strict=True))
        designs = with_depth(dict(allocations))
        objectives = np.nan_to_num(objective(designs), nan=-np.inf, neginf=-np.inf)
        if objectives.max() > best_objective:
            index, best_objective = objectives.argmax(), objectives.max()
            best = {name: np.asarray(values)[index] for name, values in designs.items()}
            center = {name: values[index] for name, values in allocations.items()}
        elif best_objective == -np.inf:
            break
        for name, (low, high) in ranges.items():
            step = (high / low) ** (0.9 / (node_count - 1))
            ranges[name] = (
                max(center[name] / step, bounds[name][0]),
                min(center[name] * step, bounds[name][1]),
            )
    return best
