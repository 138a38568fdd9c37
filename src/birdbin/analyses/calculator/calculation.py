"""A question of the calculator with its pilot, design and prices resolved."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from birdbin.analyses.calculator.options import PowerQuestion, SolveQuestion
from birdbin.options.pilots import Pilot
from birdbin.planning import solver
from birdbin.planning.presets import SITE_ASSAYS
from birdbin.planning.study import Prices, Study


@dataclass(frozen=True)
class Calculation[QuestionType: PowerQuestion]:
    """The design of `question`, completed from `pilot` or else from the preset."""

    question: QuestionType
    pilot: Pilot | None

    @cached_property
    def study(self) -> Study:
        """The design as it was given."""
        study: Study = self.question.kind.resolve_study(self.question, self.pilot, self.question.fdr)
        return study

    @property
    def on_site_fraction(self) -> float | None:
        """The fraction of sequenced reads that cover a tested site; None for a study without sites."""
        if "on_site_fraction" not in self.question.kind.specific_options:
            return None
        return self.question.on_site_fraction or SITE_ASSAYS[self.question.site_assay].on_site_fraction

    @property
    def prices(self) -> Prices:
        """The prices of a million counted reads and of a replicate."""
        million_reads = self.question.price_per_million_reads / (self.on_site_fraction or 1)
        return Prices(million_reads, self.question.price_per_replicate)


class Problem(Calculation[SolveQuestion]):
    """A calculation with an unknown."""

    @property
    def unknown(self) -> str:
        """The value of ``solve_for`` that remains once the given options are held."""
        return self.question.kind.resolve_unknown(self.question.solve_for, self.question)

    @property
    def solved_options(self) -> list[str]:
        """The options whose values the solution replaces."""
        return solver.list_solved_fields(self.study, self.unknown)

    @cached_property
    def solution(self) -> Study | None:
        """The solved design. For the unknowns ``power`` and ``budget``, it may miss the target."""
        return solver.solve(
            self.study, self.unknown, self.question.power, self.prices, self.question.budget or 0
        )

    @cached_property
    def cheapest(self) -> Study | None:
        """The cheapest design that reaches the target."""
        if self.unknown == "cost":
            return self.solution
        return solver.solve(self.study, "cost", self.question.power, self.prices)

    @cached_property
    def is_reachable(self) -> bool:
        """Whether the solution has the target power."""
        return self.solution is not None and float(self.solution.compute_power()) >= self.question.power

    def with_options(self, changes: Mapping[str, float | None]) -> Problem:
        """Return the problem with `changes` to its question. Raise `FieldError` if they are invalid."""
        names = SolveQuestion.model_fields.keys() - {"pilot_fit"}
        values = {name: getattr(self.question, name) for name in names}
        return Problem(SolveQuestion.parse(values | dict(changes)), self.pilot)
