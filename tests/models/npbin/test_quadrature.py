import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit, logit

from birdbin.models.npbin.quadrature import (
    FRACTIONS,
    GRID_STEP,
    JACOBIAN,
    DensityTable,
    ShiftedCounts,
    compute_marginals,
    compute_posterior_fractions,
)
from birdbin.models.npbin.splines import build_spline_mixture, evaluate_splines, tabulate_splines

ALT, TOTAL = np.array(
    [(0, 1), (0, 5), (7, 7), (3, 10), (1, 300), (140, 200), (0, 9000), (170_000, 325_893)]
).T


def tabulate_beta(alpha, beta):
    return stats.beta.pdf(FRACTIONS, alpha, beta) * JACOBIAN


def build_reference_spline(centre, intervals):
    def evaluate_unnormalized(p):
        distance = np.abs(p * intervals - centre)
        return np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3

    area = quad(evaluate_unnormalized, 0, 1, points=np.arange(1, intervals) / intervals)[0]
    return lambda p: evaluate_unnormalized(p) / area


@pytest.mark.parametrize("intervals", [4, 10, 37])
def test_splines_and_their_mixtures_match_the_closed_form(intervals):
    fractions, weights = np.linspace(0.0001, 0.9999, 211), np.arange(intervals + 1) % 3
    expected = np.column_stack(
        [build_reference_spline(n, intervals)(fractions) for n in range(intervals + 1)]
    )
    assert evaluate_splines(fractions, intervals) == pytest.approx(expected, abs=1e-8)
    assert build_spline_mixture(weights)(fractions) == pytest.approx(expected @ weights, abs=1e-8)


def test_spline_likelihoods_match_adaptive_integration():
    actual = compute_marginals(ShiftedCounts.from_counts(ALT, TOTAL), tabulate_splines(10))
    for row, (alt, total) in enumerate(zip(ALT, TOTAL, strict=True)):
        likelihood = stats.beta(alt + 1, total - alt + 1)
        span = likelihood.ppf([1e-12, 1 - 1e-12])
        for centre in {0, 3, round(10 * alt / total)}:
            spline = build_reference_spline(centre, 10)
            expected = quad(lambda p, f=likelihood.pdf, g=spline: f(p) * g(p), *span, epsabs=1e-7)[0]
            assert actual[row, centre] == pytest.approx(expected, rel=2e-3, abs=1e-5)


def test_a_beta_prior_gives_its_conjugate_posterior():
    columns = compute_posterior_fractions(
        ShiftedCounts.from_counts(ALT, TOTAL), tabulate_beta(3, 2), resolution=0.1
    )
    posterior = stats.beta(ALT + 3, TOTAL - ALT + 2)
    for name, expected in (
        ("fraction", posterior.mean()),
        ("fraction_low", posterior.ppf(0.025)),
        ("fraction_high", posterior.ppf(0.975)),
    ):
        assert np.all(np.abs(columns[name] - expected) < 0.03 * posterior.std())


def test_a_shift_of_unknown_direction_averages_both_with_the_density_scaled():
    site = ShiftedCounts(
        np.array([30.0]), np.array([12.0]), np.array([-300]), np.array([400]), np.array([1.2])
    )
    draws = logit(stats.beta.ppf((np.arange(20_000) + 0.5) / 20_000, 20, 20))
    expected = np.mean(
        [stats.binom.pmf(30, 42, expit(shift * GRID_STEP + 1.2 * draws)) for shift in (-300, 400)]
    )
    actual = compute_marginals(site, DensityTable.from_dense(tabulate_beta(20, 20)[None], 0.1))[0, 0] / 43
    assert actual == pytest.approx(expected, rel=2e-3)


def test_a_billion_reads_give_the_observed_fraction():
    alt, total = np.array([0, 3 * 10**8, 10**9]), np.full(3, 10**9)
    columns = compute_posterior_fractions(
        ShiftedCounts.from_counts(alt, total), tabulate_beta(1, 1), resolution=0.1
    )
    assert columns["fraction"] == pytest.approx(alt / total, abs=1e-5)
    assert np.all(columns["fraction_high"] - columns["fraction_low"] < 0.003)
