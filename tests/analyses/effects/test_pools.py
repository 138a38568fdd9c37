import numpy as np
import pytest
from scipy import optimize, special

import birdbin
from birdbin.analyses.registry import ANALYSES
from birdbin.models.bird.empirical_bayes.pools import estimate_common_effects
from validation.designs import score_pools, simulate_pools


@pytest.fixture(scope="module")
def study():
    return simulate_pools(0, variant_count=300, pool_count=4)[:2]


def test_z_score_equals_the_likelihood_ratio_of_a_logistic_regression():
    tables = np.array([[20, 300], [180, 310], [150, 40], [800, 25]], float)

    def compute_loss(parameters, has_effect):
        log_odds = parameters[:2] + np.array([[0], [has_effect * parameters[2]]])
        return -(
            tables[::2] * special.log_expit(log_odds) + tables[1::2] * special.log_expit(-log_odds)
        ).sum()

    null, full = (optimize.minimize(compute_loss, np.zeros(3), args=flag) for flag in (0, 1))
    estimates = estimate_common_effects(tables[:, None], np.zeros(1, int))
    assert estimates.effect[0] == pytest.approx(full.x[2], abs=0.02)
    assert estimates.effect[0] ** 2 / estimates.variance[0] == pytest.approx(
        2 * (null.fun - full.fun), rel=0.01
    )


def test_overdispersed_pools_hold_the_false_discovery_rate():
    true_count, fdp, _, cmh_fdp = score_pools(1, concentration=100)
    assert true_count > 100
    assert fdp < 0.1 < 0.4 < cmh_fdp


def test_result_has_checks_for_each_sample_and_a_posterior_density(study):
    counts, sheet = study
    result = birdbin.effects(counts, sample_sheet=sheet.reverse(), barcodes="none")
    assert [finding for finding in result.summary["findings"] if finding["level"] == "problem"] == []
    assert len(result.summary["samples"]) == 8
    row = int(result.table["p_value"].arg_min())
    grid, density = map(np.array, ANALYSES["effects"].get_row_detail(result, row)["posterior"].values())
    assert np.trapezoid(grid * density, grid) == pytest.approx(result.table["log2_effect"][row], abs=0.03)
    with pytest.raises(birdbin.InvalidInputError, match="several donor pools"):
        birdbin.power(pilot=result)


def test_methods_and_sheets_that_cannot_keep_pools_apart_are_rejected(study):
    counts, sheet = study
    with pytest.raises(birdbin.InvalidInputError, match="assumes one allele frequency"):
        birdbin.effects(counts, sample_sheet=sheet, method="fisher")
    with pytest.raises(birdbin.InvalidInputError, match="pool3 has no RNA"):
        birdbin.effects(counts, sample_sheet=sheet[:-1])
    with pytest.raises(birdbin.InvalidInputError, match="have none: dna0"):
        birdbin.effects(counts, sample_sheet=sheet.with_columns(sheet["pool"].clone().scatter(0, None)))
