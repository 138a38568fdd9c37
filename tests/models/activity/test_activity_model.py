"""The null distribution, the barcode weights and the q-values of activity."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from birdbin.models.activity.barcodes import fit_barcodes
from birdbin.models.activity.estimation import adjust_by_direction
from birdbin.models.activity.null import NullDistribution, find_inactive_mode


def test_tabulated_p_values_match_a_direct_average_of_t_tails():
    generator = np.random.default_rng(0)
    null = NullDistribution.from_controls(generator.gumbel(size=80), generator.lognormal(-2, 1, 80))
    estimates, variances = generator.normal(0, 4, 200), generator.lognormal(-2, 1.5, 200)
    scores = (estimates - null.centers[:, None]) / np.sqrt(
        null.spreads[:, None] + np.outer(null.error_scales, variances)
    )
    statistics = np.sinh(np.arcsinh(scores) - null.skews[:, None]) + np.sinh(null.skews)[:, None]
    lower = stats.t.cdf(statistics, null.dfs[:, None]).mean(axis=0)
    assert null.compute_p_values(estimates, variances) == pytest.approx(
        2 * np.minimum(lower, 1 - lower), rel=0.08
    )


@pytest.mark.parametrize("distribution", [stats.norm(), stats.t(5), stats.gumbel_r()])
def test_new_inactive_elements_are_calibrated(distribution):
    generator = np.random.default_rng(1)

    def draw(count):
        variances = generator.lognormal(-1.5, 1, count)
        return distribution.rvs(count, random_state=generator) + generator.normal(
            0, np.sqrt(variances)
        ), variances

    p_values = np.array(
        [NullDistribution.from_controls(*draw(200)).compute_p_values(*draw(2000)) for _ in range(10)]
    )
    assert 0.03 < (p_values < 0.05).mean() < 0.065
    assert (p_values < 0.001).mean() < 0.003


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(8, 60), st.floats(1e-3, 10), st.booleans())
def test_p_values_fall_with_distance_for_any_controls(seed, count, scale, has_ties):
    estimates = np.random.default_rng(seed).standard_cauchy(count) * scale
    null = NullDistribution.from_controls(estimates.round() if has_ties else estimates, np.full(count, 0.01))
    for sign in (-1, 1):
        p_values = null.compute_p_values(null.center + sign * np.linspace(0, 30, 50), np.full(50, 0.01))
        assert p_values[0] > 0.8
        assert (np.diff(p_values) <= 1e-12).all()


def test_the_inactive_mode_is_the_lower_one_even_if_fewer_elements_have_it():
    generator = np.random.default_rng(2)
    assert abs(find_inactive_mode(generator.normal([0] * 900 + [3] * 1100, 0.3))) < 0.06


def test_barcode_variances_match_the_scatter_of_the_weighted_ratios():
    generator = np.random.default_rng(3)
    element = generator.permutation(np.arange(12_000).repeat(10))
    abundance = generator.lognormal(3.5, 0.7, len(element))
    dna = generator.poisson(abundance).astype(float)
    rna = 5.0 * generator.poisson(abundance * generator.lognormal(0, 0.4, len(element)))
    fit = fit_barcodes(element, dna, rna, 12_001)
    ratios = np.log(np.bincount(element, fit.weights * rna) / np.bincount(element, fit.weights * dna))
    assert fit.barcode_sd == pytest.approx(0.4, abs=0.05)
    assert np.var((ratios - ratios.mean()) / np.sqrt(fit.variances[:-1])) == pytest.approx(1, abs=0.15)


def test_many_enhancers_do_not_admit_false_silencers():
    scores = np.random.default_rng(4).normal([0] * 2000 + [5] * 2000)
    is_called = adjust_by_direction(2 * stats.norm.sf(np.abs(scores)), scores) <= 0.05
    assert not is_called[scores < 0].any()
    assert is_called[2000:].mean() > 0.99
    assert is_called[:2000].sum() / is_called.sum() < 0.05
