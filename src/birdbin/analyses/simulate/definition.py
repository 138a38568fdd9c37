"""The registry entry of ``simulate``."""

from collections.abc import Sequence
from typing import override

from birdbin.analyses.definition import Analysis
lazy from birdbin.analyses.simulate.options import SimulateOptions
lazy from birdbin.analyses.simulate.pipeline import SimulateSummary, plan_simulate
lazy from birdbin.data.datasets import Source
lazy from birdbin.execution import Plan


class SimulateAnalysis(Analysis["SimulateOptions", "SimulateSummary"]):
    """Simulated counts, with their truth."""

    name = "simulate"
    title = "Simulated counts"
    description = "Simulated counts, with their truth."
    table_title = "Counts"
    file_counts = range(0, 1)
    request_example = frozendict({"variants": 1000, "theta": 1.5, "seed": 1})
    makes_calls = False

    @property
    @override
    def options(self) -> type[SimulateOptions]:
        return SimulateOptions

    @override
    def build_plan(self, sources: Sequence[Source], options: SimulateOptions) -> Plan:
        return plan_simulate(options)

    @override
    def describe_methods(self, summary: SimulateSummary, software: str) -> str:
        return (
            f"Read counts were simulated with {software}, from seed {summary['seed']}. {summary['headline']}"
        )
