"""The diagnostics and headline of a comparison of conditions."""

from collections.abc import Iterator, Sequence

import numpy as np

from birdbin.analyses.compare.summary import CompareSummary
from birdbin.analyses.design_summary import describe_design
from birdbin.analyses.diagnostics import sort_by_severity
from birdbin.analyses.effects.diagnostics import (
    build_assay_diagnostics,
    build_call_diagnostics,
    build_headline,
)
from birdbin.data.variants import ReporterCounts
from birdbin.formatting import format_list
from birdbin.options.effects import EffectTest
from birdbin.qc.correlation import has_opposite_alleles
from birdbin.qc.reporter import subsample_variants
from birdbin.qc.sample_faults import list_mislabelled_samples
from birdbin.results.diagnostics import Diagnostic


def build_compare_diagnostics(
    summary: CompareSummary, fit_diagnostics: Sequence[list[Diagnostic]], test: EffectTest
) -> list[Diagnostic]:
    """Return every diagnostic, with problems first. `fit_diagnostics` has one list for each comparison."""
    diagnostics = list(build_assay_diagnostics(summary, test))
    if design := summary.get("design"):
        diagnostics.append(describe_design(design))
    for comparison, of_fit in zip(summary["comparisons"], fit_diagnostics, strict=True):
        prefix = f"{comparison['condition']}: " if len(fit_diagnostics) > 1 else ""
        for diagnostic in (*of_fit, *build_call_diagnostics(comparison, test, "change")):
            diagnostics.append({**diagnostic, "text": prefix + diagnostic["text"]})
    return sort_by_severity(*diagnostics)


def build_compare_headline(summary: CompareSummary, test: EffectTest) -> str:
    """Return the result in one sentence."""
    names = [comparison["condition"] for comparison in summary["comparisons"]]
    outcome = f"a change of effect from {summary['control']} to {format_list(names, 5)}"
    if design := summary.get("design"):
        outcome = f"a change of effect ({design['contrast']})"
    return build_headline(
        summary, test, outcome, "variant" if len(names) == 1 else "comparison", summary["comparisons"]
    )


def check_condition_pair(
    names: str,
    shared_dna: bool,
    control: ReporterCounts,
    treated: ReporterCounts,
    *,
    checks_labels: bool = True,
) -> Iterator[Diagnostic]:
    """Check two conditions for swapped alleles, duplicated counts and, with `checks_labels`, mislabelling.

    `names` is how messages refer to the pair. `control` and `treated` have the same variants.
    """
    if shared_dna:
        text = f"{names} share one DNA library. It cancels, so their RNA was compared directly."
    else:
        text = f"{names} have separate DNA counts, so each change includes the variance of both."
    yield Diagnostic(level="ok", topic="DNA", text=text)

    if not shared_dna and has_opposite_alleles(control.dna, treated.dna):
        text = (
            f"The DNA of {names} disagrees on which allele is ref. If the alleles are swapped in one of "
            "them, every effect looks like a change: correct the columns and run again."
        )
        yield Diagnostic(level="problem", topic="samples", text=text)
    if np.array_equal(control.rna.ref, treated.rna.ref) and np.array_equal(control.rna.alt, treated.rna.alt):
        text = f"{names} have identical RNA counts. Was one file given twice?"
        yield Diagnostic(level="problem", topic="samples", text=text)
    subsample = subsample_variants(ReporterCounts(control.rna, treated.rna))
    if checks_labels and (mislabelled := list_mislabelled_samples(subsample.dna, subsample.rna)):
        text = (
            f"Of the RNA of {names}, the counts of {format_list(mislabelled)} look like the other "
            "condition's. They were analysed as labelled, which hides changes: check the labels and rerun."
        )
        yield Diagnostic(level="problem", topic="samples", text=text)
