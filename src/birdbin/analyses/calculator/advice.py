"""Changes to a question that make its target reachable.

Each strategy proposes changes, smallest first. A change becomes advice only after the changed question has
been solved, so advice cannot fail when it is followed.
"""

from collections.abc import Iterable, Iterator
from math import ceil, floor

import numpy as np

from birdbin.analyses.calculator import text
from birdbin.analyses.calculator.answers import Advice
from birdbin.analyses.calculator.calculation import Problem
from birdbin.analyses.studies.options import ALTERNATIVE_OPTIONS
from birdbin.errors import InvalidInputError
from birdbin.options.quantities import MAX_READS
from birdbin.planning import solver
from birdbin.planning.study import Study, round_up

type _Changes = dict[str, float]

_MARGINS = (1, 1.02, 1.1, 1.5)  # rounding and the solver's grid may leave the exact value just short
_FACTORS = (2, 4, 10, 30, 100, 1000)
_EFFECT_FRACTIONS = (0.1, 0.3, 0.9)  # of the largest effect, for a design whose own effect is nil
_TARGET_STEP = 0.05
_MIN_USEFUL_TARGET = 0.2


def list_advice(problem: Problem) -> list[Advice]:
    """Return alternative ways to reach the target: a larger experiment first, and a lower aim last."""
    strategies = [_generate_resources(problem)]
    if solver.compute_ceiling(problem.study) < problem.question.power:
        strategies += [_generate_multiples(problem, name) for name in problem.question.kind.limiting_options]
    strategies += [_generate_effects(problem), _generate_targets(problem)]
    return _verify(problem, strategies) or _verify(problem, [_generate_combinations(problem)])


def _verify(problem: Problem, strategies: Iterable[Iterable[_Changes]]) -> list[Advice]:
    """Return, for each of `strategies`, its first proposal with which `problem` reaches the target."""
    advice = []
    for proposals in strategies:
        for changes, changed in _apply_each(problem, proposals):
            if changed.is_reachable and changed.solution:
                cost = float(changed.prices.compute_cost(changed.solution))
                description = text.describe_changes(changes, problem.study) + text.describe_outcome(changed)
                advice.append(Advice(text=description, options=_to_options(problem, changes), cost=cost))
                break
    return advice


def _apply_each(problem: Problem, proposals: Iterable[_Changes]) -> Iterator[tuple[_Changes, Problem]]:
    """Yield each of `proposals` that is within the bounds of its options, with the changed problem."""
    for changes in filter(None, proposals):
        try:
            changed = problem.with_options(_to_options(problem, changes))
        except InvalidInputError:
            continue
        yield changes, changed


def _to_options(problem: Problem, changes: _Changes) -> dict[str, float | None]:
    """Return `changes`, with None for given options that would conflict, as log2_theta does with theta."""
    return changes | {
        alternative: None
        for alternative, name in ALTERNATIVE_OPTIONS.items()
        if name in changes and getattr(problem.question, alternative) is not None
    }


def _generate_resources(problem: Problem) -> Iterator[_Changes]:
    """Yield a larger budget, or the reads and replicates of designs that reach the target."""
    if problem.cheapest and problem.unknown == "budget":
        cost = problem.prices.compute_cost(problem.cheapest)
        yield from ({"budget": float(ceil(cost * margin))} for margin in _MARGINS)
    elif problem.cheapest:
        yield _list_differences(problem, problem.cheapest)
        if deeper := solver.solve(problem.study, "reads", problem.question.power, problem.prices):
            yield _list_differences(problem, deeper)


def _generate_combinations(problem: Problem) -> Iterator[_Changes]:
    """Yield a change that raises the ceiling, together with the resources that it then takes."""
    study, kind = problem.study, problem.question.kind
    steps = [*_generate_multiples(problem, name) for name in kind.limiting_options]
    largest = study.with_values(**study.scale_to_effect(study.max_effect_size))
    effects = [
        *kind.scale_effect(study, np.array(_FACTORS[:3])),
        *kind.scale_effect(largest, np.array(_EFFECT_FRACTIONS)),
    ]
    effect_steps = [{study.effect_field: float(effect)} for effect in effects]
    all_limits = {
        **changes for name in kind.limiting_options for changes in _generate_multiples(problem, name, (100,))
    }
    steps += [*effect_steps, *(all_limits | step for step in effect_steps)]
    for step, changed in _apply_each(problem, steps):
        yield from (step | resources for resources in _generate_resources(changed))


def _generate_multiples(problem: Problem, name: str, factors: Iterable[int] = _FACTORS) -> Iterator[_Changes]:
    if (value := problem.study.to_options().get(name)) and name not in problem.solved_options:
        yield from ({name: float(round_up(np.array(value * factor), 2))} for factor in factors)


def _generate_effects(problem: Problem) -> Iterator[_Changes]:
    if problem.unknown == "effect":
        return
    study = problem.solution or problem.study
    for factor in (1, 10, 1000):
        deeper = study.with_values(**study.scale_to_depth(min(study.depth * factor, MAX_READS)))
        if solved := solver.solve(deeper, "effect", problem.question.power, problem.prices):
            for effect in problem.question.kind.scale_effect(solved, np.array(_MARGINS)):
                yield _list_differences(problem, solved.with_values(**{study.effect_field: effect}))


def _generate_targets(problem: Problem) -> Iterator[_Changes]:
    study = problem.solution or problem.study
    # The last few percent below the ceiling take nearly unlimited reads.
    is_depth_free = problem.unknown in ("reads", "cost")
    power = 0.95 * solver.compute_ceiling(study) if is_depth_free else float(study.compute_power())
    if (target := round(floor(power / _TARGET_STEP) * _TARGET_STEP, 2)) >= _MIN_USEFUL_TARGET:
        yield {"power": target}


def _list_differences(problem: Problem, study: Study) -> _Changes:
    """Return the options in which `study` differs from the given design, other than those solved for."""
    given, solved = problem.study.to_options(), problem.solved_options
    return {
        name: value
        for name, value in study.to_options().items()
        if hasattr(study.design, name) and name not in solved and value is not None and value != given[name]
    }
