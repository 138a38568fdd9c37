"""The summary of a comparison of imbalance, with its diagnostics and methods. Its keys are stored."""

from collections.abc import Iterator
from typing import TypedDict

from birdbin.analyses.individuals.tables import MatchedSiteSummary, describe_calls
from birdbin.formatting import format_count, format_list
from birdbin.models.differential_imbalance.testing import DispersionSource
from birdbin.results.diagnostics import Diagnostic

_NOTABLE_EXCESS = 1.5
_DISPERSION_SOURCES = {
    "replicates": "the residuals between replicates or individuals",
    "unchanged rows": "the differences between the conditions, assuming that most sites do not change",
    "assumed": "a conservative default, since there are no replicates and few sites",
}


class ComparedSample(TypedDict, closed=True):
    """One count column. `bias` is in log2, relative to its individual's deepest sample."""

    name: str
    individual: str | None
    condition: str | None
    reads: int
    bias: float


class CompareImbalanceSummary(MatchedSiteSummary):
    """The summary of ``compare-imbalance``. `levels` are the tested ones, with the reference first."""

    contrast: str
    design: str
    levels: list[str]
    samples: list[ComparedSample]
    individual_count: int
    dispersion_source: DispersionSource
    variance_inflation: float
    excess_inflation: float
    skewed_site_count: int


def check_comparison(summary: CompareImbalanceSummary, unused_samples: list[str]) -> Iterator[Diagnostic]:
    """Yield notes on the assignment of samples, on the variance and on the backgrounds."""
    by_condition: dict[str | None, list[str]] = {}
    for sample in summary["samples"]:
        by_condition.setdefault(sample["condition"], []).append(sample["name"])
    groups = "; ".join(
        f"{name or 'samples'}: {format_list(names, 6)}" for name, names in by_condition.items()
    )
    individuals = format_count(summary["individual_count"], "individual")
    yield Diagnostic(
        level="ok", topic="design", text=f"Tested {summary['contrast']} in {individuals} ({groups})."
    )
    if unused_samples:
        text = f"Left out, being neither control nor treated: {format_list(unused_samples)}."
        yield Diagnostic(level="note", topic="input", text=text)
    is_replicated = summary["dispersion_source"] == "replicates"
    yield Diagnostic(
        level="ok" if is_replicated else "note",
        topic="overdispersion",
        text=f"The variance is {summary['variance_inflation']:.2g} times the binomial, from "
        f"{_DISPERSION_SOURCES[summary['dispersion_source']]}.",
    )
    if is_replicated and summary["excess_inflation"] > _NOTABLE_EXCESS:
        yield Diagnostic(
            level="note",
            topic="excess_variance",
            text=f"Typical sites differ between conditions with {summary['excess_inflation']:.2g} times the "
            "variance of the replicates, as when they are technical. Calls are made against that wider null.",
        )
    if count := summary["skewed_site_count"]:
        text = (
            f"Copy number differs between conditions at {format_count(count, 'site')}; that was not called."
        )
        yield Diagnostic(level="note", topic="copy_number", text=text)


def describe_changes(summary: CompareImbalanceSummary) -> str:
    """Return the result as a sentence without its full stop."""
    return f"{describe_calls(summary, 'change in allelic ratio')} ({summary['contrast']})"


def describe_comparison_methods(summary: CompareImbalanceSummary, software: str) -> str:
    """Return the methods paragraph."""
    copy_number = (
        " and, along the genome, in copy number" if summary["options"]["copy_number"] == "auto" else ""
    )
    regions = (
        " A region's haplotype blocks were combined by Simes's rule, and its individuals by Fisher's method."
        if summary["regions"]
        else ""
    )
    return (
        f"Changes in allelic ratio were tested with {software}, in {len(summary['samples']):,} samples of "
        f"{format_count(summary['individual_count'], 'individual')}, with the design {summary['design']} "
        f"within each. Differences between samples in reference bias{copy_number} were removed. Sites were "
        "tested by a moderated quasi-binomial score test, with overdispersion from "
        f"{_DISPERSION_SOURCES[summary['dispersion_source']]}, and called by local false discovery rate."
        f"{regions} {describe_changes(summary)}."
    )
