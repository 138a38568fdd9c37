"""The regression engine, against direct calculations and simulated nulls."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from birdbin.models.glm.design import Design
from birdbin.models.glm.dispersion import fit_variance_prior
from birdbin.models.glm.families import BinomialObservations, GaussianObservations
from birdbin.models.glm.least_squares import LeastSquaresFit
from birdbin.models.glm.regression import fit_regression

CONDITION, BATCH = np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0, 1, 0, 1, 1])
DESIGN = Design(np.column_stack([np.ones(6), BATCH, CONDITION]), np.array([[0.0, 0, 1]]))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_least_squares_matches_lstsq(seed):
    generator = np.random.default_rng(seed)
    response, weights = generator.normal(size=(3, 6)), generator.lognormal(0, 2, (3, 6))
    fit = LeastSquaresFit(response, weights, DESIGN.matrix)
    for row, roots in enumerate(np.sqrt(weights)):
        expected, residual, *_ = np.linalg.lstsq(DESIGN.matrix * roots[:, None], response[row] * roots)
        assert fit.coefficients[row] == pytest.approx(expected, abs=1e-6)
        assert fit.squared_residuals[row].sum() == pytest.approx(residual[0], rel=1e-6)
    assert fit.residual_df.tolist() == [3, 3, 3]


def test_a_row_is_untested_only_if_its_missing_samples_hide_the_contrast():
    generator = np.random.default_rng(0)
    values, variances = generator.normal(size=(50, 6)), np.ones((50, 6))
    variances[0, CONDITION == 1] = variances[1, BATCH == 1] = variances[2] = np.inf
    p_values = fit_regression(GaussianObservations(values, variances), DESIGN).p_values
    assert np.flatnonzero(np.isnan(p_values)).tolist() == [0, 2]


def test_binomial_fit_maximizes_the_likelihood():
    alt, ref = np.array([[0, 3, 9, 40, 2, 7]]), np.array([[12, 5, 1, 3, 0, 90]])
    data = BinomialObservations.from_counts(alt, ref, 3)

    def compute_deviance(coefficients):
        fractions = special.expit(DESIGN.matrix @ coefficients)
        failures = data.totals - data.successes
        return -2 * (data.successes * np.log(fractions) + failures * np.log1p(-fractions)).sum()

    expected, fit = optimize.minimize(compute_deviance, np.zeros(3)), data.fit(DESIGN.matrix)
    assert fit.least_squares.coefficients[0] == pytest.approx(expected.x, abs=1e-4)
    assert fit.deviance[0] == pytest.approx(expected.fun)


def test_variance_prior_is_recovered():
    generator = np.random.default_rng(1)
    sums = 2 * 6 / generator.chisquare(6, 8000) * generator.chisquare(3, 8000)
    assert fit_variance_prior(sums, np.full(8000, 3.0)) == pytest.approx((2, 6), rel=0.1)


@pytest.mark.parametrize("depth", [10, 100, 5000])
def test_null_p_values_hold_with_a_batch_effect_and_a_noisy_sample(depth):
    generator = np.random.default_rng(depth)
    totals = generator.poisson(depth * generator.lognormal(0, 1, (4000, 1)), (4000, 6))
    noise = generator.normal(size=(4000, 6)) * [0.2, 0.2, 0.2, 0.2, 0.5, 0.2]
    logits = generator.normal(size=(4000, 1)) + generator.normal(size=(4000, 1)) * BATCH + noise
    alt = generator.binomial(totals, special.expit(logits))
    p_values = fit_regression(BinomialObservations.from_counts(alt, totals - alt, 3), DESIGN).p_values
    assert 0.03 < np.mean(p_values < 0.05) < 0.062
    assert np.mean(p_values < 0.001) < 0.003


def test_several_contrasts_reduce_to_analysis_of_variance():
    generator = np.random.default_rng(2)
    groups, values = np.repeat(range(3), 3), generator.normal(size=(3000, 9))
    design = Design(np.eye(3)[groups], np.array([[-1.0, 1, 0], [-1, 0, 1]]))
    result = fit_regression(GaussianObservations(values, np.ones((3000, 9))), design)
    between = 3 * values.reshape(-1, 3, 3).mean(axis=2).var(axis=1, ddof=1)
    assert np.corrcoef(result.statistics, between)[0, 1] > 0.99
    assert stats.kstest(result.p_values, "uniform").pvalue > 0.01
