"""The details of one variant in one comparison."""

from dataclasses import replace
from typing import cast

from birdbin.analyses.compare.summary import CompareSummary
from birdbin.analyses.design_summary import needs_regression
from birdbin.analyses.effects.variant import (
    VariantDetail,
    build_variant_counts,
    read_replicates,
    serialize_posterior,
)
from birdbin.models.bird.empirical_bayes.conditions import restore_difference_posterior
from birdbin.models.bird.empirical_bayes.hyperparameters import SerializedDifferentialHyperparameters
from birdbin.models.bird.published import compute_published_density
from birdbin.models.registry import EFFECT_METHODS
from birdbin.results.result import Result


def get_change_detail(result: Result[CompareSummary], row_index: int) -> VariantDetail:
    """Return the details of the row `row_index` of a ``compare`` result."""
    summary, row = result.summary, result.table.row(row_index, named=True)
    comparison = next(item for item in summary["comparisons"] if item["condition"] == row["condition"])
    conditions = summary["control"], comparison["condition"]
    samples = [sample for sample in summary["samples"] if sample["condition"] in conditions]
    # The main table repeats the variants for each comparison, and the replicates table lists them once.
    replicates = read_replicates(result, row_index % comparison["counts"]["variants"], samples)
    if row["log2_low"] is None or ((design := summary.get("design")) and needs_regression(design)):
        return VariantDetail(row=row, replicates=replicates, posterior=None)
    control, treated = (build_variant_counts(replicates, condition) for condition in conditions)
    if comparison["shared_dna"]:
        treated = replace(treated, dna=control.dna)
    method = EFFECT_METHODS[summary["method"]["name"]]
    if method.is_adaptive:
        hyperparameters = cast(SerializedDifferentialHyperparameters, comparison["learned"])
        curve = restore_difference_posterior(hyperparameters, control, treated, row)
    else:
        curve = compute_published_density(method, control.rna, treated.rna)
    return VariantDetail(row=row, replicates=replicates, posterior=serialize_posterior(*curve))
