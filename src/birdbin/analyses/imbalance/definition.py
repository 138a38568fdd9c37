"""The registry entry of ``imbalance``."""

from collections.abc import Iterable, Iterator, Sequence
from typing import override

from birdbin.analyses.definition import Analysis, Example, SimulatedRun
lazy from birdbin.analyses.imbalance.figures import build_imbalance_figures
lazy from birdbin.analyses.imbalance.methods_text import describe_imbalance_methods
lazy from birdbin.analyses.imbalance.options import ImbalanceOptions
lazy from birdbin.analyses.imbalance.pipeline import plan_imbalance
lazy from birdbin.analyses.imbalance.summary import ImbalanceSummary
lazy from birdbin.data.datasets import Source
lazy from birdbin.execution import Plan
lazy from birdbin.figures.style import Figure
lazy from birdbin.results.result import Result


class ImbalanceAnalysis(Analysis["ImbalanceOptions", "ImbalanceSummary"]):
    """Allelic imbalance at heterozygous sites (NPBin)."""

    name = "imbalance"
    title = "Allelic imbalance"
    description = "Allelic imbalance at heterozygous sites (NPBin)."
    table_title = "Sites"
    file_counts = range(1, 201)
    upload_label = "Allelic imbalance"
    prominent_options = ("fdr", "combine")
    export_formats = ("bed",)
    figure_tables = ("skewed_regions",)
    download_only_tables = ("replicates",)
    request_example = frozendict({"method": "npbin", "min_reads": 10})
    can_be_pilot = True

    @property
    @override
    def options(self) -> type[ImbalanceOptions]:
        return ImbalanceOptions

    @override
    def build_plan(self, sources: Sequence[Source], options: ImbalanceOptions) -> Plan:
        return plan_imbalance(sources, options)

    @override
    def describe_methods(self, summary: ImbalanceSummary, software: str) -> str:
        return describe_imbalance_methods(summary, software)

    @override
    def build_figures(self, result: Result[ImbalanceSummary]) -> Iterable[Figure]:
        return build_imbalance_figures(result)

    @override
    def get_example(self) -> Example:
        return Example(
            "Allelic imbalance",
            "5,000 heterozygous sites, in a genome with a copy-number gain that must not be called.",
            SimulatedRun(
                simulation={"study": "imbalance", "variants": 5000, "depth": 60, "gained_fraction": 0.15}
            ),
        )

    @override
    def list_warm_up_runs(self, *, all_methods: bool) -> Iterator[SimulatedRun]:
        sites = {"study": "imbalance", "variants": 1200}
        yield SimulatedRun(simulation=sites)
        if all_methods:
            yield SimulatedRun({"region_column": "true_state"}, sites | {"depth": 80, "gained_fraction": 0.4})
