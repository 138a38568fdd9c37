"""The registry entry of ``effects``."""

from collections.abc import Iterable, Iterator, Sequence
from typing import override

from birdbin.analyses.definition import Analysis, Example, SimulatedRun
from birdbin.models.registry import EFFECT_METHODS
from birdbin.results.columns import Column
lazy from birdbin.analyses.effects.example import EXAMPLE_LIBRARY
lazy from birdbin.analyses.effects.figures import build_effects_figures
lazy from birdbin.analyses.effects.methods_text import describe_reporter_methods
lazy from birdbin.analyses.effects.options import EffectsOptions
lazy from birdbin.analyses.effects.pipeline import plan_effects
lazy from birdbin.analyses.effects.summary import EffectsSummary
lazy from birdbin.analyses.effects.variant import VariantDetail, get_variant_detail
lazy from birdbin.analyses.effects.variant_figures import build_variant_figures
lazy from birdbin.data.datasets import Source
lazy from birdbin.execution import Plan
lazy from birdbin.figures.style import Figure
lazy from birdbin.results.result import Result


class EffectsAnalysis(Analysis["EffectsOptions", "EffectsSummary"]):
    """Allelic effects in a reporter assay (BIRD)."""

    name = "effects"
    title = "Allelic effects"
    description = "Allelic effects in a reporter assay (BIRD)."
    table_title = "Variants"
    upload_label = "Reporter assay"
    file_counts = range(1, 201)
    prominent_options = ("fdr",)
    export_formats = ("bird.txt", "igvf.tsv", "igvf.tsv.gz")
    download_only_tables = ("replicates", "draws")
    request_example = frozendict({"method": "bird", "fdr": 0.05})
    has_row_details = True
    can_be_pilot = True
    columns = frozendict(
        active=Column("Active", "Whether either allele is active against the negative controls."),
        emvar=Column("emVar", "Whether the variant is active and has an allelic effect."),
        log2_activity=Column("log₂ activity", "Of the more significant allele, over the negative controls."),
        activity_q_value=Column("Activity q-value", "The q-value of that allele's activity."),
    )

    @property
    @override
    def options(self) -> type[EffectsOptions]:
        return EffectsOptions

    @override
    def build_plan(self, sources: Sequence[Source], options: EffectsOptions) -> Plan:
        return plan_effects(sources, options)

    @override
    def describe_methods(self, summary: EffectsSummary, software: str) -> str:
        return describe_reporter_methods(summary, software)

    @override
    def build_figures(self, result: Result[EffectsSummary]) -> Iterable[Figure]:
        return build_effects_figures(result)

    @override
    def get_row_detail(self, result: Result[EffectsSummary], row_index: int) -> VariantDetail:
        return get_variant_detail(result, row_index)

    @override
    def build_row_figures(self, detail: VariantDetail) -> Iterable[Figure]:
        return build_variant_figures(detail)

    @override
    def get_example(self) -> Example:
        return Example(
            "Reporter assay",
            "Which of 3,000 variants in an MPRA library change expression?",
            SimulatedRun(simulation=EXAMPLE_LIBRARY),
        )

    @override
    def list_warm_up_runs(self, *, all_methods: bool) -> Iterator[SimulatedRun]:
        yield SimulatedRun(simulation={"variants": 60, "dna_replicates": 2, "rna_replicates": 4})
        if all_methods:
            yield SimulatedRun({"paired": True}, {"variants": 200, "dna_replicates": 3, "rna_replicates": 3})
            yield SimulatedRun(simulation={"variants": 60, "rna_replicates": 2, "barcodes": 6})
            for name, method in EFFECT_METHODS.items():
                if not method.requires_stan:
                    yield SimulatedRun({"method": name}, {"variants": 200, "rna_replicates": 1})
