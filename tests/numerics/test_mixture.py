import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import norm

from birdbin.numerics.mixture import COARSE_TOLERANCE, fit_mixture_from_logs, fit_mixture_weights


def simulate_likelihood(seed, row_count=400):
    rng = np.random.default_rng(seed)
    return norm.pdf(rng.normal(rng.choice([-2, 0, 3], row_count, p=[0.2, 0.7, 0.1]))[:, None], [-2, 0, 1, 3])


def test_weights_match_a_general_optimiser():
    likelihood, pseudo_counts = simulate_likelihood(0), np.array([0.5, 3, 0.5, 0.5])

    def compute_loss(logits):
        return -np.log(likelihood @ softmax(logits)).sum() - pseudo_counts @ np.log(softmax(logits))

    fit = fit_mixture_weights(likelihood, pseudo_counts)
    assert fit.weights == pytest.approx(softmax(minimize(compute_loss, np.zeros(4)).x), abs=1e-4)
    assert fit.log_likelihood == pytest.approx(np.log(likelihood @ fit.weights).sum())


def test_row_weights_act_as_repeats_and_row_scales_have_no_effect():
    likelihood, repeats, pseudo_counts = simulate_likelihood(2, 50), np.arange(50) % 4, np.full(4, 0.1)
    weighted = fit_mixture_weights(
        likelihood * np.geomspace(1e-50, 1e50, 50)[:, None], pseudo_counts, repeats
    )
    assert weighted.weights == pytest.approx(
        fit_mixture_weights(np.repeat(likelihood, repeats, 0), pseudo_counts).weights
    )


def test_log_likelihoods_that_would_underflow_give_the_same_fit():
    likelihood, pseudo_counts = simulate_likelihood(1), np.ones(4)
    direct, from_logs = (
        fit_mixture_weights(likelihood, pseudo_counts),
        fit_mixture_from_logs(np.log(likelihood) - 5_000, pseudo_counts),
    )
    assert from_logs.weights == pytest.approx(direct.weights)
    assert from_logs.log_likelihood == pytest.approx(direct.log_likelihood - 5_000 * 400)


@given(st.integers(0, 10**6), st.floats(1e-3, 10))
def test_the_weights_are_a_fixed_point_of_em(seed, pseudo_counts):
    likelihood = np.random.default_rng(seed).gamma(0.3, size=(30, 6))
    weights = fit_mixture_weights(likelihood, np.full(6, pseudo_counts)).weights
    counts = (likelihood * weights / (likelihood @ weights)[:, None]).sum(0) + pseudo_counts
    assert weights == pytest.approx(counts / counts.sum(), rel=1e-6)


def test_a_row_with_zero_likelihood_is_ignored():
    fit = fit_mixture_weights(np.array([[1.0, 0], [1, 0], [0, 1], [0, 0]]), np.ones(2))
    assert fit.weights == pytest.approx([3 / 5, 2 / 5])


def test_without_rows_the_pseudo_counts_determine_the_weights():
    assert fit_mixture_weights(np.empty((0, 2)), np.array([1.0, 3])).weights == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("seed", range(5))
def test_a_coarse_fit_is_within_its_tolerance_of_the_optimum(seed):
    likelihood, pseudo_counts = simulate_likelihood(seed, 4000), np.full(4, 0.05)
    best, coarse = (
        fit.log_likelihood + pseudo_counts @ np.log(fit.weights)
        for fit in (
            fit_mixture_weights(likelihood, pseudo_counts),
            fit_mixture_weights(likelihood, pseudo_counts, tolerance=COARSE_TOLERANCE),
        )
    )
    assert -1e-9 <= best - coarse < COARSE_TOLERANCE
