"""The summary of a reporter assay: its stored keys, and the functions that compute their values."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

import numpy as np
import polars as pl

from birdbin.analyses.effects.follow_up import FollowUpTests
from birdbin.analyses.labels import count_labels
from birdbin.data.datasets import ReporterDataset
from birdbin.data.samples import Material
from birdbin.data.variants import ReporterCounts
from birdbin.models.registry import EFFECT_METHODS
from birdbin.numerics.arrays import Bools
from birdbin.options.effects import EffectTest
from birdbin.qc.overdispersion import InflationCurve
from birdbin.qc.reporter import ReplicateNullTest, SampleCorrelations
from birdbin.qc.sample_faults import Fault, SampleChecks
from birdbin.results.summary import Summary


class MethodSummary(TypedDict, closed=True):
    """The method, and its call rule such as ``q ≤ 0.05``. The rule is None if it makes no calls."""

    name: str
    title: str
    rule: str | None


class CallCounts(TypedDict, closed=True):
    """The numbers of rows by call, verdict and status."""

    variants: int
    tested: int
    called: int
    up: int
    down: int
    no_effect: int
    undecided: int
    statuses: dict[str, int]


class ControlSummary(TypedDict, closed=True):
    """The numbers of negative controls, and their median log2 effect."""

    named: int
    tested: int
    called: int
    median_effect: float | None


class SampleSummary(TypedDict, closed=True):
    """One sample. ``noise`` is its variance inflation factor. Only ``compare`` gives it a ``condition``."""

    name: str
    material: Material | None
    reads: int
    noise: float | None
    fault: Fault | None
    condition: NotRequired[str]


class CallTotals(TypedDict):
    """The numbers of calls, and the histogram of p-values if the method has them."""

    counts: CallCounts
    p_values: list[int] | None


class CallSummary(CallTotals):
    """The calls of one assay or one comparison. ``learned`` holds the serialized hyperparameters."""

    median_effect: float | None
    controls: ControlSummary | None
    unmixed_chains: int | None
    follow_up: FollowUpTests
    learned: Mapping[str, object]


class ReporterSummary(Summary, CallTotals):
    """The keys that ``effects`` and ``compare`` share."""

    method: MethodSummary
    samples: list[SampleSummary]
    agreement: SampleCorrelations
    noise_by_depth: dict[str, InflationCurve]
    self_check: ReplicateNullTest | None


class EffectsSummary(ReporterSummary, CallSummary):
    """The summary of ``effects``. ``barcodes`` is the median number of barcodes per allele."""

    barcodes: int | None


def summarize_method(test: EffectTest) -> MethodSummary:
    """Return the method of `test`, with its call rule."""
    method = EFFECT_METHODS[test.method]
    rules = {"fdr": f"q ≤ {test.fdr:g}", "threshold": f"P > {test.threshold:g}"}
    rule = next((text for option, text in rules.items() if option in method.accepted_options), None)
    return MethodSummary(name=test.method, title=method.title, rule=rule)


def count_calls(table: pl.DataFrame) -> CallCounts:
    """Count the rows of the result `table` by call, verdict and status."""
    statuses, calls, verdicts = (count_labels(table[name]) for name in ("status", "call", "verdict"))
    return CallCounts(
        variants=len(table),
        tested=statuses.get("ok", 0),
        called=verdicts.get("effect", 0),
        up=calls.get("up", 0),
        down=calls.get("down", 0),
        no_effect=verdicts.get("no_effect", 0),
        undecided=verdicts.get("undecided", 0),
        statuses=statuses,
    )


def summarize_samples(dataset: ReporterDataset, checks: SampleChecks) -> list[SampleSummary]:
    """Describe each sample. `checks` saw a subsample, so ``no_reads`` is confirmed on all the variants."""
    library_sizes = dataset.counts.dna.library_sizes + dataset.counts.rna.library_sizes
    return [
        SampleSummary(
            name=sample.name,
            material=sample.material,
            reads=reads,
            noise=None if np.isnan(inflation) else float(inflation),
            fault=None if fault == "no_reads" and reads else fault,
        )
        for sample, reads, inflation, fault in zip(
            dataset.samples, library_sizes, checks.inflation, checks.faults, strict=True
        )
    ]


def summarize_controls(table: pl.DataFrame, is_control: Bools) -> ControlSummary | None:
    """Describe the negative controls of the result `table`, or return None if there are none."""
    if not is_control.any():
        return None
    controls = table.filter(is_control)
    counts = count_calls(controls)
    return ControlSummary(
        named=counts["variants"],
        tested=counts["tested"],
        called=counts["called"],
        median_effect=compute_median_effect(controls),
    )


def compute_median_effect(table: pl.DataFrame) -> float | None:
    """Return the median log2 effect: unshrunk if available, since shrinkage would hide a global shift."""
    effects = table["log2_ratio"].fill_null(table["log2_effect"]).drop_nulls()
    return float(np.median(effects)) if len(effects) else None


def compute_median_barcode_count(counts: ReporterCounts) -> int | None:
    """Return the median number of barcodes of the alleles that have any, or None if it is unknown."""
    per_allele = counts.barcodes_per_allele
    if per_allele is None or not per_allele.any():
        return None
    return round(float(np.median(per_allele[per_allele > 0])))
