"""The power of a design, the design that reaches a power, and the overview that the page shows."""

from math import isnan
from typing import Any

from birdbin.analyses.calculator import charts, text
from birdbin.analyses.calculator.advice import list_advice
from birdbin.analyses.calculator.answers import Overview, PowerAnswer, SolveAnswer
from birdbin.analyses.calculator.calculation import Calculation, Problem
from birdbin.analyses.calculator.options import PowerQuestion, SolveQuestion
from birdbin.analyses.pilot import resolve_pilot
from birdbin.analyses.simulate.options import MAX_SIMULATED_COUNTS
from birdbin.analyses.studies.options import StudyOptions
from birdbin.planning import solver
from birdbin.planning.study import Study
from birdbin.results.summary import SerializedOptions

_MAX_CHECKED_VARIANTS = 20_000  # a larger library slows a check by simulation, and adds little precision


def calculate_power(question: PowerQuestion) -> PowerAnswer:
    """Return the power, expected calls and cost of the design of `question`."""
    calculation = Calculation(question, resolve_pilot(question))
    return _build_answer(calculation, calculation.study)


def calculate_design(question: SolveQuestion) -> SolveAnswer:
    """Return the design that reaches the target power of `question`, or the given one if none does."""
    return _build_solution(Problem(question, resolve_pilot(question)))


def build_overview(question: SolveQuestion) -> Overview:
    """Return the solution of `question`, with charts of the neighbouring designs."""
    problem = Problem(question, resolve_pilot(question))
    study, answer, cheapest = problem.solution or problem.study, _build_solution(problem), problem.cheapest
    kind, target, prices = question.kind, question.power, problem.prices
    return Overview(
        answer=answer,
        curves=charts.build_curves(kind, study),
        map=charts.build_power_map(kind, study, target, prices, cheapest),
        table=charts.build_needs_table(kind, study, target, prices),
        cheapest=_build_answer(problem, cheapest) if cheapest else None,
        paragraph=text.describe_methods(answer),
        solved_options=_list_replaced_options(problem),
        roc_options=_build_roc_options(question, answer),
    )


def _build_answer(calculation: Calculation[Any], study: Study) -> PowerAnswer:
    question, prices, power = calculation.question, calculation.prices, float(study.compute_power())
    effect_count, read_count = question.variants * study.non_null_fraction, float(study.count_reads())
    options = study.to_options()
    if null_shape := options.get("null_shape"):
        options["overdispersion"] = 1 / (2 * null_shape + 1)
    answer = PowerAnswer(
        sentence="",
        study=question.study,
        fdr=question.fdr,
        variants=question.variants,
        power=power,
        true_calls=power * effect_count,
        false_calls=study.compute_false_calls(power),
        ceiling=max(solver.compute_ceiling(study), power),
        on_site_fraction=calculation.on_site_fraction,
        counted_reads=round(read_count),
        total_reads=round(read_count / (calculation.on_site_fraction or 1)),
        total_replicates=int(study.count_replicates()),
        cost=float(prices.compute_cost(study)),
        cost_of_reads=float(prices.compute_read_cost(read_count)),
        cost_of_replicates=float(study.count_replicates() * prices.replicate),
        source=question.kind.describe_source(question, calculation.pilot),
        pilot_fit=calculation.pilot,
        **options,
    )
    notes = text.list_notes(answer, question, effect_count)
    return answer.model_copy(update={"sentence": text.describe_power(answer), "notes": notes})


def _build_solution(problem: Problem) -> SolveAnswer:
    question, study = problem.question, problem.solution or problem.study
    design = _build_answer(problem, study)
    replicates = float(solver.find_min_replicates(study, question.power))
    replaced = [name for name in _list_replaced_options(problem) if name != study.effect_field]
    answer = SolveAnswer(
        **dict(design) | {"notes": design.notes + text.check_given_options(design, question, replaced)},
        solve_for=question.solve_for,
        target_power=question.power,
        reachable=problem.is_reachable,
        advice=[] if problem.is_reachable or problem.unknown == "power" else list_advice(problem),
        fewest_replicates=None if isnan(replicates) else int(replicates),
    )
    describe = text.describe_solution if problem.solution else text.describe_unreachable
    return answer.model_copy(update={"sentence": describe(answer, problem) + text.describe_advice(answer)})


def _list_replaced_options(problem: Problem) -> list[str]:
    constraints = problem.question.kind.list_constraints(problem.question.solve_for, problem.question)
    return [name for name in problem.solved_options if name not in constraints]


def _build_roc_options(question: SolveQuestion, answer: PowerAnswer) -> SerializedOptions:
    """Return the options of the ``roc`` job that checks the design of `answer` by simulation."""
    options = question.model_dump(mode="json", include=set(StudyOptions.model_fields), exclude_defaults=True)
    values = dict(answer)
    options |= {name: [values[name]] for name in question.kind.grid_axes if values.get(name) is not None}
    options |= {name: values[name] for name in ("theta_max", "dna_replicates") if values[name]}
    if answer.pilot_fit:
        options["pilot_fit"] = answer.pilot_fit.model_dump_json()
    max_variants = MAX_SIMULATED_COUNTS // 10 // question.kind.count_values(dict(question) | values)
    variants = max(min(question.variants, _MAX_CHECKED_VARIANTS, max_variants), 1)
    return options | {"variants": variants, "fdr": [question.fdr]}
