"""The change in each element's activity under a design."""

import numpy as np

from birdbin.data.elements import ElementCounts
from birdbin.errors import InvalidInputError
from birdbin.models.activity.estimation import ActivityFit, build_columns
from birdbin.models.activity.null import MIN_CONTROL_COUNT, NullDistribution
from birdbin.models.activity.ratios import ElementRatios
from birdbin.models.glm.design import Design
from birdbin.models.glm.libraries import SampleSubset, add_variances
from birdbin.models.glm.regression import ContrastEstimates
from birdbin.numerics.arrays import Bools, Floats, sum_rows

_MAX_PAIRED_CONTRASTS = 9  # Ten levels have 45 pairs, and each pair has its own null.


def fit_activity_change(
    counts: ElementCounts, subset: SampleSubset, design: Design, is_control: Bools
) -> ActivityFit:
    """Test the contrasts of `design` among the RNA samples of `subset`.

    Samples are normalized on the controls, or else on the unchanged majority. Of several contrasts, the
    estimate is the one with the largest t statistic.
    """
    ratios = ElementRatios.from_counts(counts, subset)
    expected = ratios.compute_expected_reads()
    result, _ = ratios.fit_design(expected, design)
    rows = ~np.isnan(result.p_values) & (sum_rows(np.nan_to_num(ratios.rna)) > 0)
    if not rows.any():
        raise InvalidInputError("No element has DNA reads in every group of the contrast, and RNA in one.")
    controls = is_control[ratios.is_measured] & rows
    has_controls = controls.sum() >= MIN_CONTROL_COUNT
    if not (has_controls or design.residual_df):
        raise InvalidInputError(
            "The design has as many coefficients as RNA samples, so nothing measures its error. Add "
            f"replicates, remove a term, or name at least {MIN_CONTROL_COUNT} negative_controls."
        )
    pairs = zip(result.estimates.T, result.standard_errors.T**2, strict=True)
    nulls = [_fit_null(estimates[rows], variances[rows], controls[rows]) for estimates, variances in pairs]

    shifts = design.matrix @ np.linalg.pinv(design.contrasts) @ [null.center for null in nulls]
    result, regression = ratios.fit_design(expected * np.exp(shifts), design)
    result = add_variances(result, np.array([null.centers.var() for null in nulls])).take(rows)
    p_values = result.p_values
    if has_controls:  # A change must exceed both the replicates' scatter and the controls'.
        # Every pair of levels is tested, or a noisy reference level would hide the others' differences.
        others = [ratios.fit_design(expected, pairs)[0].take(rows) for pairs in _list_other_pairs(design)]
        p_values = np.maximum(p_values, _test_against_controls([result, *others], controls[rows]))
    is_tested = ratios.is_measured.copy()
    is_tested[ratios.is_measured] = rows
    return ActivityFit(
        build_columns(is_tested, *result.get_strongest(), result.dfs, p_values),
        "controls" if has_controls else "replicates",
        int(controls.sum()),
        max(null.log2_sd for null in nulls),
        ratios.log2_barcode_sd,
        regression.variance_model.sample_factors,
    )


def _fit_null(estimates: Floats, variances: Floats, controls: Bools) -> NullDistribution:
    if controls.sum() >= MIN_CONTROL_COUNT:
        return NullDistribution.from_controls(estimates[controls], variances[controls])
    null = NullDistribution.from_replicates(estimates, variances)
    return null.center_on(estimates[controls], variances[controls]) if controls.any() else null


def _list_other_pairs(design: Design) -> list[Design]:
    """Return designs whose contrasts are the differences between those of `design`, unless it has many."""
    contrasts = design.contrasts
    count = len(contrasts) - 1 if len(contrasts) <= _MAX_PAIRED_CONTRASTS else 0
    return [Design(design.matrix, contrasts[index + 1 :] - contrasts[index]) for index in range(count)]


def _test_against_controls(results: list[ContrastEstimates], controls: Bools) -> Floats:
    """Return Simes' combination of the p-values of every contrast of `results` against its `controls`."""
    p_values = np.sort(
        [
            NullDistribution.from_controls(values[controls], variances[controls]).compute_p_values(
                values, variances
            )
            for result in results
            for values, variances in zip(result.estimates.T, result.standard_errors.T**2, strict=True)
        ],
        axis=0,
    )
    combined: Floats = (p_values * len(p_values) / np.arange(1, len(p_values) + 1)[:, None]).min(axis=0)
    return combined
