"""The summary of a comparison of conditions."""

from typing import NotRequired

from birdbin.analyses.design_summary import DesignSummary
from birdbin.analyses.effects.summary import CallSummary, ReporterSummary


class ComparisonSummary(CallSummary):
    """The changes from the control to one ``condition``, and whether the two share a DNA library."""

    condition: str
    shared_dna: bool


class CompareSummary(ReporterSummary):
    """The summary of ``compare``. ``counts`` and ``p_values`` are totals over ``comparisons``."""

    control: str
    comparisons: list[ComparisonSummary]
    design: NotRequired[DesignSummary | None]  # absent from the results of birdbin 0.2
