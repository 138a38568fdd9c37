"""The registry entry of ``analyze-cohort``."""

from collections.abc import Iterable, Iterator, Sequence
from typing import override

from birdbin.analyses.definition import Analysis, Example, SimulatedRun
from birdbin.analyses.individuals.columns import COHORT_COLUMNS
lazy from birdbin.analyses.cohort.figures import build_cohort_figures, get_cohort_detail
lazy from birdbin.analyses.cohort.options import CohortOptions
lazy from birdbin.analyses.cohort.pipeline import plan_cohort
lazy from birdbin.analyses.cohort.summary import CohortSummary, describe_cohort_methods
lazy from birdbin.analyses.individuals.details import SiteDetail, build_forest_plot
lazy from birdbin.data.datasets import Source
lazy from birdbin.execution import Plan
lazy from birdbin.figures.style import Figure
lazy from birdbin.results.result import Result


class CohortAnalysis(Analysis["CohortOptions", "CohortSummary"]):
    """Allelic imbalance across individuals."""

    name = "analyze-cohort"
    title = "Imbalance across individuals"
    description = "Allelic imbalance across individuals, with one call for each site, gene or peak."
    table_title = "Sites"
    file_counts = range(1, 1001)
    upload_label = "Imbalance across individuals"
    prominent_options = ("fdr",)
    export_formats = ("bed",)
    figure_tables = ("individuals", "regions")
    download_only_tables = ("counts",)
    request_example = frozendict({"min_individuals": 3})
    columns = COHORT_COLUMNS
    has_row_details = True

    @property
    @override
    def options(self) -> type[CohortOptions]:
        return CohortOptions

    @override
    def build_plan(self, sources: Sequence[Source], options: CohortOptions) -> Plan:
        return plan_cohort(sources, options)

    @override
    def describe_methods(self, summary: CohortSummary, software: str) -> str:
        return describe_cohort_methods(summary, software)

    @override
    def build_figures(self, result: Result[CohortSummary]) -> Iterable[Figure]:
        return build_cohort_figures(result)

    @override
    def get_row_detail(self, result: Result[CohortSummary], row_index: int) -> SiteDetail:
        return get_cohort_detail(result, row_index)

    @override
    def build_row_figures(self, detail: SiteDetail) -> Iterable[Figure]:
        return build_forest_plot(
            detail,
            "log₂ allelic ratio over background",
            "Each heterozygous individual, with its 95% interval.",
        )

    @override
    def get_example(self) -> Example:
        simulation = {"study": "cohort", "variants": 2000, "individuals": 20, "depth": 40, "strength": 0.2}
        return Example(
            "A cohort",
            "20 individuals, with genotype errors and two outliers. Which sites do they agree on?",
            SimulatedRun(simulation=simulation | {"misspecified": True}),
        )

    @override
    def list_warm_up_runs(self, *, all_methods: bool) -> Iterator[SimulatedRun]:
        if all_methods:
            simulation = {"study": "cohort", "variants": 1200, "individuals": 2, "heterozygosity": 1}
            yield SimulatedRun({"region_column": "true_state"}, simulation)
