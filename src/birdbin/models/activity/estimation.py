"""Each element's activity in one condition, with a test."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from birdbin.data.elements import ElementCounts
from birdbin.models.activity.null import MIN_CONTROL_COUNT, NullDistribution, find_inactive_mode
from birdbin.models.activity.ratios import ElementRatios
from birdbin.models.calling import scatter_rows
from birdbin.models.glm.design import Design
from birdbin.models.glm.libraries import SampleSubset
from birdbin.numerics.arrays import Bools, Columns, Floats, sum_rows
from birdbin.numerics.fdr import adjust_benjamini_hochberg

LOG_2 = np.log(2)

type NullSource = Literal["controls", "library", "replicates"]


@dataclass(frozen=True)
class ActivityFit:
    """The result of one condition or one contrast.

    Attributes
    ----------
    columns
        ``log2_effect``, ``log2_low``, ``log2_high``, ``log2_se``, ``p_value`` and ``q_value``, with one row
        for each element and NaN where it is not measured.
    null_source
        What gave the null's spread: the controls, the library's inactive mode, or replicates alone.
    control_count
        The measured controls, on which the estimates are centred if there are any.
    log2_null_sd, log2_barcode_sd
        τ, and the standard deviation between an element's barcodes if the input has them.
    sample_factors
        The relative variance of each RNA sample.
    """

    columns: Columns
    null_source: NullSource
    control_count: int
    log2_null_sd: float
    log2_barcode_sd: float | None
    sample_factors: Floats


def fit_activity(counts: ElementCounts, subset: SampleSubset, is_control: Bools) -> ActivityFit:
    """Estimate the activity in the samples of `subset`, relative to the controls or the inactive mode."""
    ratios = ElementRatios.from_counts(counts, subset)
    expected, controls = ratios.compute_expected_reads(), is_control[ratios.is_measured]
    result, regression = ratios.fit_design(expected, Design(np.ones((len(subset.rna), 1)), np.ones((1, 1))))
    estimates, variances, dfs = result.estimates[:, 0], result.standard_errors[:, 0] ** 2, result.dfs
    predict_variances = regression.variance_model.predict_mean_variances
    # The parts of the variance that fall as activity rises, and that do not.
    rna_variances = predict_variances(expected * np.exp(estimates)[:, None])
    other_variances = 1 / np.maximum(sum_rows(np.nan_to_num(ratios.dna)), 1)
    if barcodes := ratios.barcodes:
        between, between_dfs, counting = (
            values[ratios.is_measured]
            for values in (barcodes.variances, barcodes.dfs, barcodes.counting_variances)
        )
        # Replicates and barcodes both show the counting error, and each shows errors that the other cannot.
        excess = np.maximum(variances - counting, 0)
        variances = between + excess
        dfs = variances**2 / (between**2 / between_dfs + excess**2 / dfs)
        rna_variances = np.maximum(rna_variances, counting - other_variances)
        other_variances = other_variances + np.maximum(between - counting, 0)

    # Precision would select on RNA, and a cut at the median depth on the counting error of an even library.
    is_deep = sum_rows(expected) >= np.median(sum_rows(expected)) / 2
    center = np.median(estimates[controls]) if controls.any() else find_inactive_mode(estimates[is_deep])
    null_rna_variances = predict_variances(expected * np.exp(center))
    # Half a molecule, not half a read, is added to RNA and to its expectation: one molecule gives many reads.
    pseudo_ratios = np.minimum(null_rna_variances / 2, 1)
    fold_changes = (np.exp(estimates - center) + pseudo_ratios) / (1 + pseudo_ratios)
    estimates = center + np.log(fold_changes)

    # The null needs the variance that an element would have if inactive. Its own depends on its estimate,
    # so that a jackpot would look precise, and the null's spread would pass for measurement error.
    null_variances = variances * (other_variances + null_rna_variances) / (other_variances + rna_variances)
    null_variances = np.maximum(null_variances, null_rna_variances)
    null, source = _fit_null(estimates, null_variances, controls, is_deep)
    # A count below its expectation is tested a third of the way to it, as the likelihood ratio is.
    depletion_variances = null_rna_variances * np.maximum(3 / (2 * fold_changes + 1) - 1, 0)
    p_values = null.compute_p_values(estimates, null_variances + depletion_variances)
    errors = np.sqrt(variances + null.centers.var())
    return ActivityFit(
        build_columns(ratios.is_measured, estimates - null.center, errors, dfs, p_values),
        source,
        int(controls.sum()),
        null.log2_sd,
        ratios.log2_barcode_sd,
        regression.variance_model.sample_factors,
    )


def _fit_null(
    estimates: Floats, variances: Floats, controls: Bools, is_deep: Bools
) -> tuple[NullDistribution, NullSource]:
    if controls.sum() >= MIN_CONTROL_COUNT:
        return NullDistribution.from_controls(estimates[controls], variances[controls]), "controls"
    null = NullDistribution.from_library(estimates[is_deep], variances[is_deep])
    return (null.center_on(estimates[controls], variances[controls]) if controls.any() else null), "library"


def adjust_by_direction(p_values: Floats, estimates: Floats) -> Floats:
    """Return Storey's q-values (λ = 0.5), within the positive `estimates` and within the others.

    Pooled, many true enhancers would admit silencers that are nearly all false. No q-value is below the
    least pooled one, so that the two directions are not two chances of a call where nothing is active, or
    below its one-sided p-value, which bounds the rate of calls among inactive elements.
    """
    q_values = np.full(len(p_values), np.nan)
    for rows in (estimates > 0, estimates <= 0):
        null_fraction = (np.count_nonzero(p_values[rows] > 0.5) + 1) / max(rows.sum() / 2, 1)
        q_values[rows] = min(null_fraction, 1) * adjust_benjamini_hochberg(p_values[rows])
    bounds: Floats = np.maximum(p_values / 2, adjust_benjamini_hochberg(p_values).min())
    bounded: Floats = np.maximum(q_values, bounds)
    return bounded


def build_columns(
    is_tested: Bools, estimates: Floats, errors: Floats, dfs: Floats, p_values: Floats
) -> Columns:
    """Return the columns of an `ActivityFit` from the natural log estimates of the rows in `is_tested`."""
    margins = errors * stdtrit(dfs, 0.975)
    columns = {
        "log2_effect": estimates / LOG_2,
        "log2_low": (estimates - margins) / LOG_2,
        "log2_high": (estimates + margins) / LOG_2,
        "p_value": p_values,
        "q_value": adjust_by_direction(p_values, estimates),
        "log2_se": errors / LOG_2,
    }
    return scatter_rows([columns], is_tested)
