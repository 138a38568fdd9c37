"""The summary of an activity analysis."""

from typing import Literal, TypedDict

import numpy as np
import polars as pl

from birdbin.analyses.design_summary import DesignSummary
from birdbin.analyses.labels import count_labels
from birdbin.data.samples import Material
from birdbin.models.activity.estimation import ActivityFit
from birdbin.numerics.arrays import Bools
from birdbin.results.summary import Summary

_P_VALUE_BIN_COUNT = 20


class ActivityCounts(TypedDict, closed=True):
    """The numbers of rows by call and by status."""

    rows: int
    tested: int
    called: int
    up: int
    down: int
    statuses: dict[str, int]


class ActivityNullSummary(TypedDict, closed=True):
    """The null of one test.

    ``source`` gave its spread: the ``controls``, the ``library``'s inactive mode or, for a change,
    ``replicates`` alone. ``log2_sd`` is the scale of inactive elements' own activities, without measurement
    error. ``controls`` counts those that were measured, and ``controls_significant`` those with p < 0.05.
    """

    source: Literal["controls", "library", "replicates"]
    controls: int
    controls_significant: int
    log2_sd: float
    log2_barcode_sd: float | None


class ActivityTestSummary(TypedDict, closed=True):
    """One condition, or the contrast. ``p_values`` is a histogram, without the controls."""

    condition: str | None
    counts: ActivityCounts
    null: ActivityNullSummary
    p_values: list[int]


class ActivitySampleSummary(TypedDict, closed=True):
    """One sample. ``relative_variance`` compares an RNA sample's residuals with those of the others."""

    name: str
    material: Material | None
    condition: str | None
    reads: int
    relative_variance: float | None


class ActivitySummary(Summary):
    """The summary of ``estimate-activity``. ``counts`` is the total over ``tests``."""

    counts: ActivityCounts
    design: DesignSummary | None
    tests: list[ActivityTestSummary]
    samples: list[ActivitySampleSummary]


def count_activity_calls(table: pl.DataFrame) -> ActivityCounts:
    """Count the rows of the result `table` by call and by status."""
    statuses, calls = count_labels(table["status"]), count_labels(table["call"])
    up, down = calls.get("up", 0), calls.get("down", 0)
    return ActivityCounts(
        rows=len(table), tested=statuses.get("ok", 0), called=up + down, up=up, down=down, statuses=statuses
    )


def summarize_null(fit: ActivityFit, is_control: Bools) -> ActivityNullSummary:
    """Describe the null of `fit`."""
    return ActivityNullSummary(
        source=fit.null_source,
        controls=fit.control_count,
        controls_significant=int((fit.columns["p_value"][is_control] < 0.05).sum()),
        log2_sd=fit.log2_null_sd,
        log2_barcode_sd=fit.log2_barcode_sd,
    )


def summarize_test(
    condition: str | None, table: pl.DataFrame, fit: ActivityFit, is_control: Bools
) -> ActivityTestSummary:
    """Describe the rows `table` of one condition or contrast."""
    histogram, _ = np.histogram(fit.columns["p_value"][~is_control], _P_VALUE_BIN_COUNT, range=(0, 1))
    return ActivityTestSummary(
        condition=condition,
        counts=count_activity_calls(table),
        null=summarize_null(fit, is_control),
        p_values=histogram.tolist(),
    )
