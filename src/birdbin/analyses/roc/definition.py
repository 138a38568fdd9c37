"""The registry entry of ``roc``."""

from collections.abc import Iterable, Iterator, Sequence
from typing import override

from birdbin.analyses.definition import Analysis, Example, SimulatedRun
from birdbin.models.registry import IMBALANCE_METHODS
lazy from birdbin.analyses.roc.figures import build_roc_figures
lazy from birdbin.analyses.roc.options import RocOptions
lazy from birdbin.analyses.roc.pipeline import RocSummary, plan_roc
lazy from birdbin.data.datasets import Source
lazy from birdbin.execution import Plan
lazy from birdbin.figures.style import Figure
lazy from birdbin.results.result import Result


class RocAnalysis(Analysis["RocOptions", "RocSummary"]):
    """Simulated ROC curves, AUC and power tables."""

    name = "roc"
    title = "Simulated power"
    description = "Simulated ROC curves, AUC and power tables."
    table_title = "Power"
    file_counts = range(0, 1)
    figure_tables = ("curves",)
    download_only_tables = ("curves",)
    request_example = frozendict({"variants": 1000, "theta": [1.25, 1.5], "methods": ["bird", "fisher"]})
    makes_calls = False
    is_long_running = True

    @property
    @override
    def options(self) -> type[RocOptions]:
        return RocOptions

    @override
    def build_plan(self, sources: Sequence[Source], options: RocOptions) -> Plan:
        return plan_roc(options)

    @override
    def describe_methods(self, summary: RocSummary, software: str) -> str:
        return (
            f"Read counts were simulated and analysed with {software}, from seed {summary['seed']}. "
            f"{summary['headline']}"
        )

    @override
    def build_figures(self, result: Result[RocSummary]) -> Iterable[Figure]:
        return build_roc_figures(result)

    @override
    def get_example(self) -> Example:
        return Example(
            "Methods compared",
            "ROC curves and power of BIRD and the usual tests, by effect and replicates.",
            SimulatedRun(
                {
                    "preset": "tewhey2016",
                    "variants": 2000,
                    "theta": [1.05, 1.15],
                    "rna_replicates": [2, 3, 5],
                    "fdr": 0.05,
                }
            ),
        )

    @override
    def list_warm_up_runs(self, *, all_methods: bool) -> Iterator[SimulatedRun]:
        if all_methods:
            yield SimulatedRun({"study": "imbalance", "variants": 1200, "methods": list(IMBALANCE_METHODS)})
