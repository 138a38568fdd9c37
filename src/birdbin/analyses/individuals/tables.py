"""The result columns and totals that the analyses of matched sites share."""

from collections.abc import Iterator, Mapping
from typing import TypedDict

import numpy as np
import polars as pl

from birdbin.analyses.diagnostics import build_input_diagnostics, describe_untested_rows
from birdbin.analyses.labels import count_labels, label_calls
from birdbin.models.calling import call_at_fdr
from birdbin.numerics.arrays import Floats
from birdbin.numerics.fdr import compute_cumulative_fdr
from birdbin.results.diagnostics import Diagnostic, Level
from birdbin.results.summary import Summary

NORMAL_QUANTILE = 1.959964
"""Of a 95% interval."""


class CallTotals(TypedDict, closed=True):
    """Numbers of rows of a table of sites or of regions, by outcome."""

    rows: int
    tested: int
    called: int
    up: int
    down: int
    statuses: dict[str, int]


class MatchedSiteSummary(Summary):
    """The totals of the sites and, if there are any, of the regions. `allele` names the counted allele."""

    allele: str
    counts: CallTotals
    regions: CallTotals | None


def compute_q_values(lfdr: Floats) -> Floats:
    """Return the cumulative mean of `lfdr`, raised for rows that are more likely null than not.

    Where every effect is certain, the mean alone would spend the whole rate on rows without any evidence.
    """
    return np.maximum(compute_cumulative_fdr(lfdr), 2 * lfdr - 1)


def build_test_columns(
    effect: Floats, margin: Floats, p_value: Floats, q_value: Floats, fdr: float
) -> pl.DataFrame:
    """Return the calls and estimates of rows. `effect` and `margin` are in log odds, and NaN if untested."""
    columns = {
        "call": label_calls(call_at_fdr(q_value, np.where(effect < 0, -1.0, 1.0), fdr)),
        "log2_effect": effect / np.log(2),
        "log2_low": (effect - margin) / np.log(2),
        "log2_high": (effect + margin) / np.log(2),
        "p_value": p_value,
        "q_value": q_value,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def build_regions_table(spans: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """Join `results`, whose row index is the region ID, to `spans`."""
    return spans.drop("region_id").hstack(results[spans["region_id"]])


def count_calls(table: pl.DataFrame) -> CallTotals:
    """Count the rows of `table`."""
    calls, statuses = count_labels(table["call"]), count_labels(table["status"])
    up, down = calls.get("up", 0), calls.get("down", 0)
    return CallTotals(
        rows=len(table), tested=statuses.get("ok", 0), called=up + down, up=up, down=down, statuses=statuses
    )


def build_common_diagnostics(summary: MatchedSiteSummary) -> Iterator[Diagnostic]:
    """Yield the notes on the input and on the sites that were not tested."""
    yield from build_input_diagnostics(summary["inputs"])
    statuses: Mapping[str, int] = summary["counts"]["statuses"]
    if set(statuses) != {"ok"}:
        level: Level = "note" if "ok" in statuses else "problem"
        yield Diagnostic(level=level, topic="untested", text=describe_untested_rows(statuses, "site"))


def describe_calls(summary: MatchedSiteSummary, outcome: str) -> str:
    """Return a clause that counts the sites and regions with `outcome`."""
    totals = {"sites": summary["counts"], "regions": summary["regions"]}
    parts = [
        f"{each['called']:,} of {each['tested']:,} tested {noun}" for noun, each in totals.items() if each
    ]
    return f"{' and '.join(parts)} {outcome} at a {100 * summary['options']['fdr']:g}% false discovery rate"
