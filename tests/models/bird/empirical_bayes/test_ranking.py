import numpy as np
import pytest
from scipy import stats

from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.empirical_bayes.prior import estimate_prior
from birdbin.models.bird.empirical_bayes.ranking import compute_q_values
from birdbin.numerics.fdr import adjust_benjamini_hochberg


def simulate_library(errors, seed=0):
    rng = np.random.default_rng(seed)
    effect = (rng.random(len(errors)) < 0.1) * rng.choice([-0.5, 0.5], len(errors))
    estimates = Estimates.from_effects(rng.normal(effect, errors), errors**2)
    p_values = 2 * stats.norm.sf(np.abs(estimates.effect) / errors)
    return (
        effect != 0,
        estimate_prior(estimates),
        {"p_value": p_values, "log2_expected_se": errors / np.log(2)},
    )


def test_equal_depths_give_storey_q_values():
    _, prior, columns = simulate_library(np.full(2000, 0.15))
    p_values = columns["p_value"]
    storey = stats.false_discovery_control(p_values) * (np.sum(p_values > 0.5) + 1) / 1000
    np.testing.assert_allclose(compute_q_values(prior, columns), np.maximum(storey, p_values), rtol=1e-3)


def test_underpowered_variants_do_not_reduce_sensitivity():
    has_effect, prior, columns = simulate_library(np.repeat([0.17, 3], [10_000, 40_000]))
    calls = compute_q_values(prior, columns) <= 0.05
    assert np.mean(~has_effect[calls]) < 0.07
    assert calls.sum() > 1.5 * np.sum(adjust_benjamini_hochberg(columns["p_value"]) <= 0.05)


def test_misspecified_prior_controls_fdr():
    errors = np.geomspace(0.02, 2, 20_000)
    has_effect, _, columns = simulate_library(errors)
    misspecified = estimate_prior(Estimates.from_effects(np.full(1000, 2.0), 0.01))
    assert np.mean(~has_effect[compute_q_values(misspecified, columns) <= 0.05]) < 0.065


def test_prior_fits_effects_of_one_sign():
    rng = np.random.default_rng(0)
    (prior,) = estimate_prior(Estimates.from_effects(rng.normal(-0.7, 0.3, 1000), 0.3**2)).priors
    assert np.dot(prior.weights, prior.means) == pytest.approx(-0.7, abs=0.06)
