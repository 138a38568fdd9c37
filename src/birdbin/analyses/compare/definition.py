"""The registry entry of ``compare``."""

from collections.abc import Iterable, Iterator, Sequence
from typing import override

from birdbin.analyses.definition import Analysis, Example, SimulatedRun
lazy from birdbin.analyses.compare.figures import build_compare_figures
lazy from birdbin.analyses.compare.options import CompareOptions
lazy from birdbin.analyses.compare.pipeline import plan_compare
lazy from birdbin.analyses.compare.summary import CompareSummary
lazy from birdbin.analyses.compare.variant import get_change_detail
lazy from birdbin.analyses.design_summary import needs_regression
lazy from birdbin.analyses.effects.example import EXAMPLE_LIBRARY
lazy from birdbin.analyses.effects.methods_text import describe_reporter_methods
lazy from birdbin.analyses.effects.variant import VariantDetail
lazy from birdbin.analyses.effects.variant_figures import build_variant_figures
lazy from birdbin.data.datasets import Source
lazy from birdbin.execution import Plan
lazy from birdbin.figures.style import Figure
lazy from birdbin.results.result import Result


class CompareAnalysis(Analysis["CompareOptions", "CompareSummary"]):
    """Changes of effect between conditions."""

    name = "compare"
    title = "Conditions compared"
    description = "Changes of effect between conditions."
    table_title = "Variants"
    file_counts = range(1, 51)
    upload_label = "Two or more conditions"
    prominent_options = ("fdr", "control", "treated", "design", "contrast")
    file_roles = ("control", "treated")
    export_formats = ("bird.txt",)
    download_only_tables = ("replicates", "draws")
    request_example = frozendict({"method": "bird", "fdr": 0.1})
    has_row_details = True

    @property
    @override
    def options(self) -> type[CompareOptions]:
        return CompareOptions

    @override
    def build_plan(self, sources: Sequence[Source], options: CompareOptions) -> Plan:
        return plan_compare(sources, options)

    @override
    def describe_methods(self, summary: CompareSummary, software: str) -> str:
        text = describe_reporter_methods(summary, software, summary["control"])
        if (design := summary.get("design")) and needs_regression(design):
            text += (
                f" Changes were the contrast {design['contrast']} of a quasi-binomial regression with "
                f"moderated dispersion, on the design {design['formula']}."
            )
        return text

    @override
    def build_figures(self, result: Result[CompareSummary]) -> Iterable[Figure]:
        return build_compare_figures(result)

    @override
    def get_row_detail(self, result: Result[CompareSummary], row_index: int) -> VariantDetail:
        return get_change_detail(result, row_index)

    @override
    def build_row_figures(self, detail: VariantDetail) -> Iterable[Figure]:
        return build_variant_figures(detail, "Change of log₂ effect")

    @override
    def get_example(self) -> Example:
        return Example(
            "Two conditions",
            "The same library with and without a treatment. Whose effect changes?",
            SimulatedRun(
                {"control": "control*", "treated": "treated*"}, EXAMPLE_LIBRARY | {"study": "compare"}
            ),
        )

    @override
    def list_warm_up_runs(self, *, all_methods: bool) -> Iterator[SimulatedRun]:
        if all_methods:
            yield SimulatedRun(simulation={"study": "compare", "variants": 60, "rna_replicates": 2})
