"""The registry entry of ``compare-imbalance``."""

from collections.abc import Iterable, Iterator, Sequence
from typing import override

from birdbin.analyses.definition import Analysis, Example, SimulatedRun
from birdbin.analyses.individuals.columns import COMPARISON_COLUMNS
lazy from birdbin.analyses.compare_imbalance.figures import build_comparison_figures, get_comparison_detail
lazy from birdbin.analyses.compare_imbalance.options import CompareImbalanceOptions
lazy from birdbin.analyses.compare_imbalance.pipeline import plan_compare_imbalance
lazy from birdbin.analyses.compare_imbalance.summary import (
    CompareImbalanceSummary,
    describe_comparison_methods,
)
lazy from birdbin.analyses.individuals.details import SiteDetail, build_forest_plot
lazy from birdbin.data.datasets import Source
lazy from birdbin.execution import Plan
lazy from birdbin.figures.style import Figure
lazy from birdbin.results.result import Result


class CompareImbalanceAnalysis(Analysis["CompareImbalanceOptions", "CompareImbalanceSummary"]):
    """Changes of allelic imbalance between conditions."""

    name = "compare-imbalance"
    title = "Imbalance between conditions"
    description = "Changes of allelic ratio between conditions, within one individual or several."
    table_title = "Sites"
    file_counts = range(1, 1001)
    upload_label = "Imbalance between conditions"
    prominent_options = ("fdr", "control", "treated")
    file_roles = ("control", "treated")
    export_formats = ("bed",)
    download_only_tables = ("counts",)
    request_example = frozendict({"fdr": 0.1})
    columns = COMPARISON_COLUMNS
    has_row_details = True

    @property
    @override
    def options(self) -> type[CompareImbalanceOptions]:
        return CompareImbalanceOptions

    @override
    def build_plan(self, sources: Sequence[Source], options: CompareImbalanceOptions) -> Plan:
        return plan_compare_imbalance(sources, options)

    @override
    def describe_methods(self, summary: CompareImbalanceSummary, software: str) -> str:
        return describe_comparison_methods(summary, software)

    @override
    def build_figures(self, result: Result[CompareImbalanceSummary]) -> Iterable[Figure]:
        return build_comparison_figures(result)

    @override
    def get_row_detail(self, result: Result[CompareImbalanceSummary], row_index: int) -> SiteDetail:
        return get_comparison_detail(result, row_index)

    @override
    def build_row_figures(self, detail: SiteDetail) -> Iterable[Figure]:
        return build_forest_plot(
            detail,
            "log₂ odds ratio",
            "Individuals' intervals show sampling error alone; the pooled one has overdispersion.",
        )

    @override
    def get_example(self) -> Example:
        simulation = {
            "study": "compare-imbalance",
            "variants": 4000,
            "depth": 100,
            "null_shape": 100,
            "strength": 0.2,
        }
        return Example(
            "Imbalance in two conditions",
            "One cell line with and without a treatment, and a copy-number gain that must not be called.",
            SimulatedRun(simulation=simulation | {"gained_fraction": 0.15}),
        )

    @override
    def list_warm_up_runs(self, *, all_methods: bool) -> Iterator[SimulatedRun]:
        if all_methods:
            simulation = {"study": "compare-imbalance", "variants": 1200}
            yield SimulatedRun({"region_column": "true_state"}, simulation)
