"""The studies ``cohort`` and ``compare-imbalance``: sites in several individuals or conditions."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, override

lazy import numpy as np

from birdbin.analyses.studies.definition import COMMON_UNKNOWNS, AxisValues, Simulation
from birdbin.analyses.studies.imbalance import ImbalanceKind
from birdbin.errors import FieldError
from birdbin.formatting import format_count, format_percent
from birdbin.models.registry import Method
lazy from birdbin.analyses.calculator.answers import PowerAnswer
lazy from birdbin.analyses.studies import individual_simulations as simulations
lazy from birdbin.analyses.studies.options import DesignOptions
lazy from birdbin.options.pilots import SitePilot
lazy from birdbin.options.sampling import SamplingOptions
lazy from birdbin.planning.individuals_power import CohortStudy, ConditionsStudy
lazy from birdbin.simulation.individuals import PanelDesign, simulate_cohort, simulate_conditions

_DEFAULT_COHORT_SIZE, _DEFAULT_REPLICATES = 20, 3
_SHARED_OPTIONS = (
    *(name for name in ImbalanceKind.specific_options if name not in ImbalanceKind.grid_axes),
    "price_per_replicate",
)


class CohortKind(ImbalanceKind):
    """Allelic imbalance across individuals."""

    name = "cohort"
    title = "Imbalance across individuals"
    depth_scope = "site in a heterozygous individual"
    test_subject = "sites for allelic imbalance across individuals"
    method_citation = "birdbin's cohort model, with each individual's null from NPBin (Zhang and Keleş 2018)"
    grid_axes: tuple[str, ...] = (
        "null_fraction",
        "null_shape",
        "strength",
        "heterozygosity",
        "individuals",
        "depth",
    )
    specific_options = (*grid_axes, *_SHARED_OPTIONS)
    methods = frozendict(
        cohort=Method("Cohort model", "The model of analyze-cohort.", lambda: simulations.run_cohort),
        binomial=Method(
            "Binomial test",
            "An exact test of all individuals' summed reads.",
            lambda: simulations.run_binomial,
        ),
    )
    default_methods = ("cohort", "binomial")
    unknowns = COMMON_UNKNOWNS | {"individuals": "The individuals needed"}
    map_axis: AxisValues = ("individuals", (3, 5, 10, 20, 50, 100, 200, 500))
    limiting_options: tuple[str, ...] = ()

    @override
    def build_study(self, options: DesignOptions, pilot: SitePilot, fdr: float) -> Any:
        if options.individuals == 1:
            raise FieldError(("individuals", "a cohort has at least 2; for one, use the study imbalance"))
        return CohortStudy(self._build_design(options, pilot, _DEFAULT_COHORT_SIZE, 1), fdr)

    @override
    def count_values(self, options: Mapping[str, Any]) -> int:
        return 5 * (options.get("individuals") or _DEFAULT_COHORT_SIZE)

    @override
    def simulate(self, study: Any, sampling: SamplingOptions, seed: int) -> Simulation:
        return self._draw_simulation(simulate_cohort, study.design, sampling, seed)

    @override
    def get_table_axes(self, study: Any) -> tuple[AxisValues, AxisValues]:
        return ("strength", (0.05, 0.1, 0.2, 0.3, study.design.strength)), (
            "heterozygosity",
            (0.1, 0.25, 0.5),
        )

    @override
    def get_order_labels(self, options: DesignOptions) -> Mapping[str, str]:
        return {
            "individuals": "Individuals",
            "heterozygosity": "Fraction heterozygous at a site",
            "depth": "Reads per heterozygous site, in each sample",
        }

    @override
    def describe_sequencing(self, answer: PowerAnswer) -> str:
        individuals = format_count(answer.individuals or 0, "individual")
        return f"{individuals} with {super().describe_sequencing(answer)}"

    @override
    def describe_assumptions(self, answer: PowerAnswer) -> str:
        heterozygosity = format_percent(answer.heterozygosity or 0)
        shared = f"{heterozygosity} of individuals are heterozygous at a site and share its effect, that "
        return (shared if (answer.individuals or 0) > 1 else "") + super().describe_assumptions(answer)

    def _build_design(
        self, options: DesignOptions, pilot: SitePilot, individuals: int, replicates: int
    ) -> PanelDesign:
        """Return the design of `options`, in which `individuals` and `replicates` are the defaults."""
        single = ImbalanceKind.build_study(self, options, pilot, 0.05)
        return PanelDesign(
            sites=options.variants,
            individuals=options.individuals or individuals,
            replicates=options.replicates or replicates,
            heterozygosity=options.heterozygosity,
            depth=single.depth,
            null_fraction=single.design.null_fraction,
            null_shape=single.design.null_shape,
            strength=single.design.strength,
            relative_depths=single.design.relative_depths,
        )

    def _draw_simulation(
        self, simulate: Callable[..., Any], design: PanelDesign, sampling: SamplingOptions, seed: int
    ) -> Simulation:
        design = replace(design, misspecified=sampling.misspecified, gained_fraction=sampling.gained_fraction)
        individuals, effects = simulate(design, np.random.default_rng(seed))
        return Simulation(
            effects != 0,
            partial(simulations.build_table, individuals, effects),
            lambda name: self.methods[name].fit(individuals, design.sites),
        )


class ConditionsKind(CohortKind):
    """Changes of allelic imbalance between two conditions."""

    name = "compare-imbalance"
    title = "Imbalance between conditions"
    effect_noun = "a change of allelic ratio"
    depth_scope = "site in one sample"
    test_subject = "heterozygous sites for a change of allelic ratio between two conditions"
    method_citation = "birdbin's moderated quasi-binomial test"
    grid_axes = (*CohortKind.grid_axes[:-1], "replicates", "depth")
    specific_options = (*grid_axes, *_SHARED_OPTIONS)
    methods = frozendict(
        paired=Method("Paired test", "The model of compare-imbalance.", lambda: simulations.run_paired),
        fisher=Method(
            "Fisher's exact test",
            "An exact test of each condition's summed reads.",
            lambda: simulations.run_fisher,
        ),
    )
    default_methods = ("paired", "fisher")
    unknowns = CohortKind.unknowns | {"replicates": "The replicates needed"}
    map_axis = ("replicates", (1, 2, 3, 4, 6, 10, 20))
    limiting_options = ("individuals", "null_shape")

    @override
    def build_study(self, options: DesignOptions, pilot: SitePilot, fdr: float) -> Any:
        return ConditionsStudy(self._build_design(options, pilot, 1, _DEFAULT_REPLICATES), fdr)

    @override
    def count_values(self, options: Mapping[str, Any]) -> int:
        return 10 * (options.get("individuals") or 1) * (options.get("replicates") or _DEFAULT_REPLICATES)

    @override
    def simulate(self, study: Any, sampling: SamplingOptions, seed: int) -> Simulation:
        return self._draw_simulation(simulate_conditions, study.design, sampling, seed)

    @override
    def get_table_axes(self, study: Any) -> tuple[AxisValues, AxisValues]:
        return super().get_table_axes(study)[0], ("individuals", (1, 5, 20))

    @override
    def get_order_labels(self, options: DesignOptions) -> Mapping[str, str]:
        labels = {
            "replicates": "Replicates of an individual, in each condition",
            **super().get_order_labels(options),
        }
        return {
            name: label
            for name, label in labels.items()
            if name != "heterozygosity" or (options.individuals or 1) > 1
        }

    @override
    def describe_sequencing(self, answer: PowerAnswer) -> str:
        replicates = format_count(answer.replicates or 0, "replicate")
        return f"{replicates} per condition of {super().describe_sequencing(answer)}"

    @override
    def describe_effects(self, answer: PowerAnswer) -> str:
        return f"changes from 50:50 to {self.describe_effect_size(answer)}"
