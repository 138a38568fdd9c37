"""The registry entry of ``estimate-activity``."""

from collections.abc import Iterable, Iterator, Sequence
from typing import override

from birdbin.analyses.definition import Analysis, Example, SimulatedRun
from birdbin.results.columns import Column
lazy from birdbin.analyses.activity.detail import ElementDetail, get_element_detail
lazy from birdbin.analyses.activity.diagnostics import describe_activity_methods
lazy from birdbin.analyses.activity.figures import build_activity_figures
lazy from birdbin.analyses.activity.options import ActivityOptions
lazy from birdbin.analyses.activity.pipeline import plan_activity
lazy from birdbin.analyses.activity.summary import ActivitySummary
lazy from birdbin.data.datasets import Source
lazy from birdbin.execution import Plan
lazy from birdbin.figures.style import Figure
lazy from birdbin.results.result import Result


class ActivityAnalysis(Analysis["ActivityOptions", "ActivitySummary"]):
    """The activity of reporter elements."""

    name = "estimate-activity"
    title = "Element activity"
    description = "Enhancer and silencer activity in a reporter assay, and its changes."
    table_title = "Elements"
    file_counts = range(1, 201)
    upload_label = "Element activity"
    prominent_options = ("fdr", "negative_controls", "design", "contrast")
    download_only_tables = ("replicates",)
    request_example = frozendict({"negative_controls": "scrambled*", "fdr": 0.05})
    can_be_pilot = True
    has_row_details = True
    columns = frozendict(
        log2_effect=Column(
            "log₂ activity",
            "RNA over DNA, relative to the center of the null: 1 is double. With a contrast, its change.",
        ),
        p_value=Column(
            "p-value",
            "Two-sided. It also allows for the spread of inactive elements, as the interval does not.",
        ),
        log2_se=Column("Standard error", "Of the estimate, from replicates, barcodes and the null's center."),
        is_control=Column("Control", "Whether the element is a negative control."),
        barcode_count=Column("Barcodes", "The element's barcodes that have reads."),
        dna_reads=Column("DNA reads", "Summed over barcodes and replicates."),
        rna_reads=Column("RNA reads", "Summed over barcodes and replicates."),
    )

    @property
    @override
    def options(self) -> type[ActivityOptions]:
        return ActivityOptions

    @override
    def build_plan(self, sources: Sequence[Source], options: ActivityOptions) -> Plan:
        return plan_activity(sources, options)

    @override
    def describe_methods(self, summary: ActivitySummary, software: str) -> str:
        return describe_activity_methods(summary, software)

    @override
    def build_figures(self, result: Result[ActivitySummary]) -> Iterable[Figure]:
        return build_activity_figures(result)

    @override
    def get_row_detail(self, result: Result[ActivitySummary], row_index: int) -> ElementDetail:
        return get_element_detail(result, row_index)

    @override
    def list_warm_up_runs(self, *, all_methods: bool) -> Iterator[SimulatedRun]:
        if all_methods:
            library = {"study": "activity", "variants": 60, "rna_replicates": 2, "barcodes": 3}
            yield SimulatedRun({"negative_controls": "label=negative"}, library)

    @override
    def get_example(self) -> Example:
        library = {"study": "activity", "preset": "lentimpra", "variants": 2000, "barcodes": 12}
        effects = {"theta": 1.5, "theta_max": 16, "regulatory_fraction": 0.2, "both_directions": True}
        return Example(
            "Element activity",
            "Which of 2,000 sequences are enhancers or silencers, against 200 negative controls?",
            SimulatedRun({"negative_controls": "label=negative"}, library | effects | {"control_sd": 0.2}),
        )
