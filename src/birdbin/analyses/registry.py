"""The analyses that the library, the command line and the service offer."""

from typing import Any

from birdbin.analyses.activity.definition import ActivityAnalysis
from birdbin.analyses.cohort.definition import CohortAnalysis
from birdbin.analyses.compare.definition import CompareAnalysis
from birdbin.analyses.compare_imbalance.definition import CompareImbalanceAnalysis
from birdbin.analyses.definition import Analysis
from birdbin.analyses.effects.definition import EffectsAnalysis
from birdbin.analyses.imbalance.definition import ImbalanceAnalysis
from birdbin.analyses.roc.definition import RocAnalysis
from birdbin.analyses.simulate.definition import SimulateAnalysis

ANALYSES: dict[str, Analysis[Any, Any]] = {}
"""Every registered analysis, by name."""


def register_analysis(analysis: Analysis[Any, Any]) -> None:
    """Offer `analysis` in Python, and in every command line and web app created afterwards."""
    if analysis.name in ANALYSES:
        raise ValueError(f"An analysis named {analysis.name!r} is already registered.")
    ANALYSES[analysis.name] = analysis


register_analysis(EffectsAnalysis())
register_analysis(ImbalanceAnalysis())
register_analysis(CompareAnalysis())
register_analysis(ActivityAnalysis())
register_analysis(CompareImbalanceAnalysis())
register_analysis(CohortAnalysis())
register_analysis(SimulateAnalysis())
register_analysis(RocAnalysis())
