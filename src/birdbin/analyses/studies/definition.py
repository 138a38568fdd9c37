"""The interface of a value of ``study``. The options, ``simulate``, ``roc`` and the calculator read it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

lazy import polars as pl

lazy from birdbin.analyses.calculator.answers import PowerAnswer
lazy from birdbin.analyses.studies.options import DesignOptions, StudyOptions
lazy from birdbin.models.registry import Method
lazy from birdbin.numerics.arrays import Bools, Columns, Floats
lazy from birdbin.options.pilots import Pilot
lazy from birdbin.options.sampling import SamplingOptions
lazy from birdbin.planning.presets import Preset
lazy from birdbin.planning.study import Study
lazy from birdbin.results.result import Result

type AxisValues = tuple[str, Sequence[float]]
"""The name of an option, and the values that a chart shows."""

# A dataclass evaluates its annotations, which would resolve the lazy imports; aliases defer that.
type _UnitMask = Bools
type _TableBuilder = Callable[[], pl.DataFrame]
type _MethodRunner = Callable[[str], Columns]

COMMON_UNKNOWNS: frozendict[str, str] = frozendict(
    reads="The reads needed",
    power="The power of my design",
    effect="The smallest detectable effect",
    cost="The cheapest design",
    budget="The best design within a budget",
)
"""The values of ``solve_for`` that the solver handles for any `Study`, with their labels."""


@dataclass(frozen=True)
class Simulation:
    """One simulated experiment.

    Attributes
    ----------
    is_non_null
        Whether each unit has an effect.
    build_table
        Returns the counts with their ground truth, in a layout that the study's analysis reads.
    run_method
        Analyses the counts with the named method, and returns columns for `score_method`.
    """

    is_non_null: _UnitMask
    build_table: _TableBuilder
    run_method: _MethodRunner


class StudyKind[StudyType: Study, PilotType: Pilot](ABC):
    """One kind of experiment.

    To add one, subclass this and `Study`, which holds the power formula, and add an entry to `STUDIES`. An
    option that no other study has also needs a field in `DesignOptions` and in `PowerAnswer`. Import
    everything but the method registry lazily, since declaring the options imports every kind.

    Attributes
    ----------
    name, title
        The value of ``study``, and its label on the calculator's page.
    unit
        The singular noun for what is tested, which the option ``variants`` counts.
    effect_noun
        Completes "Simulated 100 variants, 10 with ...".
    test_subject, method_citation
        Complete "We will test 100 ..." and "Calls will be made with ...".
    depth_scope
        Completes "the reads for each ...".
    effect_format
        Formats an effect for a legend.
    specific_options
        Its options. Those that no kind lists apply to every study.
    methods, default_methods
        The methods that ``roc`` accepts, and compares by default. The power formula predicts the first.
    grid_axes
        The options that ``roc`` takes as lists, slowest first.
    unknowns
        The values of ``solve_for`` with their labels: `COMMON_UNKNOWNS` and those of `Study.search_ranges`.
    limiting_options
        The options, other than replicates, for which a larger value raises the power ceiling.
    map_axis
        The second axis of the map of power against depth.
    pilot_analysis, pilot_assay
        The analysis that reads a pilot's file, and the ``assay`` of the pilot.
    """

    name: str
    title: str
    unit: str
    effect_noun: str
    test_subject: str
    method_citation: str
    depth_scope: str
    effect_format: str
    specific_options: tuple[str, ...]
    methods: Mapping[str, Method[Any]]
    default_methods: tuple[str, ...]
    grid_axes: tuple[str, ...]
    unknowns: Mapping[str, str] = COMMON_UNKNOWNS
    limiting_options: tuple[str, ...] = ()
    map_axis: AxisValues
    pilot_analysis: str
    pilot_assay: str

    @abstractmethod
    def get_preset(self, options: StudyOptions) -> Preset[PilotType]:
        """Return the substitute for a pilot."""

    @abstractmethod
    def fit_pilot(self, result: Result[Any]) -> PilotType:
        """Reduce a `result` of `pilot_analysis` to a pilot."""

    @abstractmethod
    def build_study(self, options: DesignOptions, pilot: PilotType, fdr: float) -> StudyType:
        """Return the study of `options`, with the values that they omit taken from `pilot`."""

    @abstractmethod
    def count_values(self, options: Mapping[str, Any]) -> int:
        """Return the simulated counts per unit, for size limits. `options` may omit values or hold None."""

    @abstractmethod
    def simulate(self, study: StudyType, sampling: SamplingOptions, seed: int) -> Simulation:
        """Draw the counts of `study`."""

    @abstractmethod
    def scale_effect(self, study: StudyType, factors: Floats) -> Floats:
        """Return rounded values of `Study.effect_field` that are `factors` times the size of its effect."""

    @abstractmethod
    def get_table_axes(self, study: StudyType) -> tuple[AxisValues, AxisValues]:
        """Return the columns and the rows of the table of required reads."""

    @abstractmethod
    def describe_sequencing(self, answer: PowerAnswer) -> str:
        """Complete "you need ..."."""

    @abstractmethod
    def describe_effect_size(self, answer: PowerAnswer) -> str:
        """Complete "the smallest effect is ..."."""

    @abstractmethod
    def describe_effects(self, answer: PowerAnswer) -> str:
        """Complete "80% of ..."."""

    @abstractmethod
    def describe_assumptions(self, answer: PowerAnswer) -> str:
        """Complete "The calculation assumes that ..."."""

    def get_order_labels(self, options: DesignOptions) -> Mapping[str, str]:
        """Return the fields of an answer that multiply to the reads per unit, with their labels."""
        return {"depth": f"Reads per {self.depth_scope}"}

    def list_constraints(self, unknown: str, options: DesignOptions) -> tuple[str, ...]:
        """Return the options that, if given, constrain the solution for `unknown` and are not replaced."""
        return ()

    def resolve_unknown(self, unknown: str, options: DesignOptions) -> str:
        """Return the unknown that remains of `unknown` once the constraints in `options` are held."""
        return unknown

    def list_notes(self, answer: PowerAnswer) -> list[str]:
        """Return the caveats that are specific to this kind."""
        return []

    def get_method_error(self, method: str, options: Mapping[str, Any]) -> str | None:
        """Return why `method`, one of `methods`, cannot analyse the design of `options`, if it cannot."""
        return None

    def get_unknown_error(self, unknown: str, options: Mapping[str, Any]) -> str | None:
        """Return why the design of `options` cannot be solved for `unknown`, if it cannot."""
        return None

    def resolve_study(self, options: DesignOptions, pilot: PilotType | None, fdr: float = 0.05) -> StudyType:
        """Return the study of `options`, completed from `pilot` or else from the preset."""
        return self.build_study(options, pilot or self.get_preset(options).pilot, fdr)

    def describe_source(self, options: StudyOptions, pilot: PilotType | None) -> str:
        """Return a sentence on the origin of the values that `options` omit."""
        origin = "your pilot." if pilot else f"a preset. {self.get_preset(options).source}"
        return f"Values that were not given come from {origin}"
