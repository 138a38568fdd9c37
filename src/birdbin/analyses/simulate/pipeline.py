"""Simulated counts with their ground truth, as a table that the analyses read."""

from functools import partial
from typing import Any

from birdbin.analyses.pilot import resolve_pilot
from birdbin.analyses.provenance import build_provenance
from birdbin.analyses.simulate.options import SimulateOptions, check_size
from birdbin.analyses.studies.definition import StudyKind
from birdbin.execution import Plan
from birdbin.options.sampling import SamplingOptions
from birdbin.planning.study import Study
from birdbin.results.diagnostics import Diagnostic
from birdbin.results.result import Result
from birdbin.results.summary import SerializedOptions, Summary


class SimulateSummary(Summary):
    """The summary of ``simulate``: the design with every value resolved, and the pilot, if there was one."""

    design: dict[str, float | None]
    pilot_fit: SerializedOptions | None


def plan_simulate(options: SimulateOptions) -> Plan:
    """Resolve the design of `options`, and return a plan with one task."""
    pilot = resolve_pilot(options)
    study = options.kind.resolve_study(options, pilot)
    check_size(options, study.to_options())
    summary = SimulateSummary(
        headline="",
        findings=[Diagnostic(level="ok", topic="source", text=options.kind.describe_source(options, pilot))],
        **build_provenance("simulate", options),
        design=study.to_options(),
        pilot_fit=pilot.model_dump() if pilot else None,
    )
    return Plan([partial(_simulate, options.kind, study, options.to_sampling(), options.seed, summary)], next)


def _simulate(
    kind: StudyKind[Any, Any], study: Study, sampling: SamplingOptions, seed: int, summary: SimulateSummary
) -> Result[SimulateSummary]:
    simulation = kind.simulate(study, sampling, seed)
    truth = simulation.is_non_null
    headline = f"Simulated {len(truth):,} {kind.unit}s, {truth.sum():,} with {kind.effect_noun}."
    return Result(simulation.build_table(), summary | {"headline": headline})
