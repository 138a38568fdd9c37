"""The sentences of the calculator. Each kind of study supplies the phrases that are specific to it."""

from collections.abc import Mapping
from math import ceil

from birdbin.analyses.calculator.answers import PowerAnswer, SolveAnswer
from birdbin.analyses.calculator.calculation import Problem
from birdbin.analyses.calculator.options import PowerQuestion, SolveQuestion
from birdbin.analyses.studies.registry import STUDIES
from birdbin.formatting import format_count, format_large_number, format_percent
from birdbin.planning.presets import SITE_ASSAYS
from birdbin.planning.solver import compute_min_cost
from birdbin.planning.study import Study
from birdbin.version import __version__

_MIN_STABLE_EFFECT_COUNT = 20
# How to change an option that is the only change. Other options are set by title.
_ACTIONS = {
    "theta": "plan for a larger effect, {}-fold",
    "budget": "raise the budget to {}",
    "control_count": "include more negative controls, {} in all",
    "barcodes": "use more barcodes, {} per allele",
    "concentration": "capture more RNA molecules, {} per variant in each replicate (transfect more cells)",
    "dna_replicates": "use more DNA replicates, {} in all",
}


def describe_power(answer: PowerAnswer) -> str:
    """Return the sentence for the power of a design."""
    kind = STUDIES[answer.study]
    return (
        f"With {kind.describe_sequencing(answer)}, you would detect {_format_power(answer.power)} of "
        f"{kind.describe_effects(answer)} at a {format_percent(answer.fdr)} false discovery rate: "
        f"{_describe_calls(answer)}."
    )


def describe_solution(answer: SolveAnswer, problem: Problem) -> str:
    """Return the sentence for the design that solves `problem`."""
    question = problem.question
    kind, target = question.kind, format_percent(question.power)
    sequencing, effects = kind.describe_sequencing(answer), kind.describe_effects(answer)
    at_fdr = f"at a {format_percent(answer.fdr)} false discovery rate"
    total = _describe_total_reads(answer)
    priced_total = f"{total}, at a cost of {format_number(answer.cost)}"
    match question.solve_for:
        case "power":
            return describe_power(answer)
        case "effect":
            return (
                f"With {sequencing}, the smallest effect that is detected {target} of the time {at_fdr} is "
                f"{kind.describe_effect_size(answer)}."
            )
        case "maf":
            return (
                f"With {sequencing}, {target} of effects of {kind.describe_effect_size(answer)} are detected "
                f"{at_fdr} down to an allele frequency of {format_number(answer.maf)}."
            )
        case "cost":
            return (
                f"The cheapest way to detect {target} of {effects} {at_fdr} is {sequencing}: {priced_total}."
            )
        case "budget":
            return (
                f"The best design within a budget of {format_number(question.budget)} is {sequencing}: "
                f"it detects {_format_power(answer.power)} of {effects} {at_fdr}, with {priced_total}."
            )
    return f"To detect {target} of {effects} {at_fdr}, you need {sequencing}: {total}."


def describe_unreachable(answer: SolveAnswer, problem: Problem) -> str:
    """Return why `problem` has no solution."""
    kind, target = problem.question.kind, f"{format_percent(answer.target_power)} power"
    match problem.unknown:
        case "budget":
            return (
                f"A budget of {format_number(problem.question.budget)} does not pay for the smallest design, "
                f"which costs {ceil(compute_min_cost(problem.study, problem.prices)):,}."
            )
        case "cost":
            clause = f"No design can reach {target} for {kind.describe_effects(answer)}"
        case "reads" | "dna_reads" | "rna_reads" if answer.ceiling < answer.target_power:
            replicates = (
                f" with {format_count(answer.rna_replicates, 'RNA replicate')}"
                if answer.rna_replicates
                else ""
            )
            clause = (
                f"No depth can reach {target}{replicates}: the ceiling is {_format_power(answer.ceiling)}"
            )
            if problem.unknown == "reads" and answer.rna_replicates and answer.fewest_replicates:
                minimum = format_count(answer.fewest_replicates, "RNA replicate")
                clause += f", and it takes at least {minimum} even with unlimited reads"
        case "dna_reads":
            reads = format_number(answer.rna_reads)
            clause = f"No DNA depth can reach {target} with {reads} RNA reads per variant"
        case "rna_reads":
            reads = format_number(answer.dna_reads)
            clause = f"No RNA depth can reach {target} with {reads} DNA reads per variant"
        case "replicates":
            clause = f"No number of replicates can reach {target} without more reads"
        case unknown:
            noun = {"maf": "allele frequency", "effect": "effect"}.get(unknown, f"number of {unknown}")
            clause = f"No {noun} reaches {target} with {kind.describe_sequencing(answer)}"
    return f"{clause}."


def describe_advice(answer: SolveAnswer) -> str:
    """Return the sentence that appends the first advice to an answer; empty if there is none."""
    return f" Instead, {answer.advice[0].text}." if answer.advice else ""


def describe_changes(changes: Mapping[str, float], study: Study) -> str:
    """Return an imperative clause that sets the options `changes` of `study`."""
    (name, value), *others = changes.items()
    if name == "power":
        return f"accept a power of {format_percent(value)}"
    if name == "null_shape" and not others:
        return (
            f"lower the overdispersion to {format_number(1 / (2 * value + 1))}, since balanced sites vary "
            "too much (remove duplicates, correct mapping bias, and make a more complex library)"
        )
    if name in _ACTIONS and not others:
        return _ACTIONS[name].format(format_number(value))
    *leading, last = (f"{_format_title(name)} to {format_number(value)}" for name, value in changes.items())
    settings = f"{', '.join(leading)} and {last}" if leading else last
    return f"plan for a larger effect: set {settings}" if study.effect_field in changes else f"set {settings}"


def describe_outcome(problem: Problem) -> str:
    """Return a clause with the solution of `problem`, if that is a number of samples."""
    search = problem.study.search_ranges.get(problem.unknown)
    if not (problem.solution and search and search.field in problem.study.integer_fields):
        return ""
    return f"; it then takes {getattr(problem.solution.design, search.field):,} {_format_title(search.field)}"


def list_notes(answer: PowerAnswer, question: PowerQuestion, effect_count: float) -> list[str]:
    """Return the caveats on `answer`, whose design has `effect_count` true effects."""
    notes = []
    if effect_count < _MIN_STABLE_EFFECT_COUNT:
        notes.append(
            f"With only {format_number(effect_count)} true effects, the sensitivity of one experiment may "
            "differ greatly from this value."
        )
    if 0.01 < answer.ceiling < 0.99 and answer.ceiling - answer.power < 0.05:
        notes.append(
            f"More reads will hardly help: no depth gives more than {_format_power(answer.ceiling)}."
        )
    if answer.on_site_fraction and not question.on_site_fraction:
        notes.append(
            f"The order assumes that {format_percent(answer.on_site_fraction)} of reads cover a tested site, "
            f"as is typical of {SITE_ASSAYS[question.site_assay].title}. Give your own fraction if you can."
        )
    return notes + STUDIES[answer.study].list_notes(answer)


def check_given_options(answer: PowerAnswer, question: SolveQuestion, replaced: list[str]) -> list[str]:
    """Return notes on the options of `question` that `answer` does not meet. The solver set `replaced`."""
    notes = [
        f"You gave {format_number(given)} for {_format_title(name)}, which this question solves for instead."
        for name in replaced
        if (given := getattr(question, name)) not in (None, getattr(answer, name))
    ]
    is_scaled = question.solve_for == "reads" and question.dna_reads not in (None, answer.dna_reads)
    if is_scaled and question.dna_reads and question.rna_reads:
        ratio = format_number(question.dna_reads / question.rna_reads)
        notes.append(f"The two depths that you gave set only their ratio, {ratio} DNA reads per RNA read.")
    if question.budget is not None and answer.cost > question.budget and question.solve_for != "budget":
        cost, budget = format_number(answer.cost), format_number(question.budget)
        notes.append(f"This design costs {cost}, over the budget of {budget}.")
    return notes


def describe_methods(answer: PowerAnswer) -> str:
    """Return a paragraph for a grant or a methods section."""
    kind = STUDIES[answer.study]
    basis = (
        " Overdispersion and the distribution of coverage come from pilot data." if answer.pilot_fit else ""
    )
    return (
        f"We will test {answer.variants:,} {kind.test_subject}, with {kind.describe_sequencing(answer)} "
        f"({_describe_total_reads(answer)}). Calls will be made with "
        f"{kind.method_citation}, at a false discovery rate of {format_percent(answer.fdr)}. This design has "
        f"{_format_power(answer.power)} power to detect {kind.describe_effects(answer)}, so we expect "
        f"{_describe_calls(answer)}. The calculation assumes that {kind.describe_assumptions(answer)}."
        f"{basis} Power was computed with birdbin {__version__}."
    )


def format_number(value: float | None) -> str:
    """Return `value` with three significant digits or, from 1,000, as an integer. None is 0."""
    value = value or 0
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def _format_title(option: str) -> str:
    title = str(SolveQuestion.model_fields[option].title)
    return title if title[1].isupper() else title.lower()


def _describe_total_reads(answer: PowerAnswer) -> str:
    total = f"{format_large_number(answer.total_reads)} reads in all"
    fraction = answer.on_site_fraction
    return f"{total}, {format_percent(fraction)} of them on sites" if fraction else total


def _format_power(power: float) -> str:
    return "over 99%" if power > 0.99 else "under 1%" if power < 0.01 else f"{power:.0%}"


def _describe_calls(answer: PowerAnswer) -> str:
    return f"about {format_count(round(answer.true_calls), 'true call')} and {answer.false_calls:,.0f} false"
