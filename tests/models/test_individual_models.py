import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from birdbin.models.cohort.observations import NODES, Observations
from birdbin.models.cohort.sites import SITE_PATTERNS, fit_sites, pool_effects
from birdbin.models.differential_imbalance.paired_fit import PairedDesign
from birdbin.models.glm.design import Design


def build_observations(alt, ref, offset=0.0):
    ones = np.ones(len(alt))
    return Observations(ones * alt, ones * ref, ones * offset, ones * offset, 0 * ones, 0 * ones, 0.01 * ones)


def test_a_pattern_likelihood_is_a_product_of_binomial_mixtures():
    alt, ref = np.array([7, 2, 9]), np.array([3, 6, 1])
    likelihood = build_observations(alt, ref, 0.2).compute_likelihood()
    actual = SITE_PATTERNS.compute_likelihood(likelihood, np.zeros(1, int))[0]
    masses = binom.pmf(alt[:, None], (alt + ref)[:, None], 1 / (1 + np.exp(-0.2 - NODES)))
    expected = (masses @ SITE_PATTERNS.node_probabilities).prod(axis=0)
    assert actual == pytest.approx(expected / expected.max(), rel=1e-4, abs=1e-9)


def test_homogeneous_individuals_pool_to_their_common_log_odds():
    pooled = pool_effects(build_observations(np.array([300, 600]), np.array([100, 200])), np.zeros(1, int))
    assert pooled.effect == pytest.approx([np.log(3)], abs=0.002)
    assert pooled.standard_error == pytest.approx([np.sqrt(1 / 900 + 1 / 300)], rel=0.01)
    assert pooled.heterogeneity == [0]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 2**16))
def test_swapping_the_alleles_negates_effects_and_keeps_the_evidence(seed):
    alt, ref = np.random.default_rng(seed).integers(1, 60, (2, 4, 20))
    fit, swapped = (
        fit_sites(list(map(build_observations, *pair, strict=True)), [np.arange(20)] * 4)
        for pair in ((alt, ref), (ref, alt))
    )
    assert swapped.pooled.effect == pytest.approx(-fit.pooled.effect, abs=1e-6)
    assert swapped.tests.lfdr == pytest.approx(fit.tests.lfdr, abs=1e-3)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**16))
def test_absorbing_individuals_equals_least_squares_with_their_indicators(seed):
    rng, individuals = np.random.default_rng(seed), np.repeat(np.arange(3), 3)
    covariates, response, weights = rng.normal(size=(9, 2)), rng.normal(size=9), rng.uniform(1, 5, 9)
    weights[rng.integers(9)] = 0
    design = PairedDesign.from_design(Design(np.c_[covariates, np.ones(9)], np.eye(3)[:1]), individuals)
    fit = design.fit(response[None], weights[None])
    full = np.c_[covariates, np.eye(3)[individuals]] * np.sqrt(weights)[:, None]
    coefficients, residual_sum, *_ = np.linalg.lstsq(full, response * np.sqrt(weights))
    assert fit.estimates[0, 0] == pytest.approx(coefficients[0], rel=1e-5)
    assert fit.variances[0, 0] == pytest.approx(np.linalg.inv(full.T @ full)[0, 0], rel=1e-5)
    assert fit.residual_sum == pytest.approx(residual_sum)
    assert fit.residual_df == [3]
