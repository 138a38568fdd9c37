import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control

from birdbin.numerics.fdr import adjust_benjamini_hochberg, compute_cumulative_fdr

rates = st.lists(st.floats(0, 1) | st.just(0.25), min_size=1, max_size=30).map(np.array)


@given(rates)
def test_benjamini_hochberg_matches_scipy_and_skips_nan(p_values):
    assert_allclose(
        adjust_benjamini_hochberg(np.r_[np.nan, p_values]),
        np.r_[np.nan, false_discovery_control(p_values)],
        atol=1e-300,
    )


@given(rates)
def test_cumulative_fdr_is_the_mean_of_rates_at_or_below(lfdr):
    expected = [lfdr[lfdr <= threshold].mean() for threshold in lfdr]
    assert_allclose(compute_cumulative_fdr(np.r_[np.nan, lfdr]), [np.nan, *expected], atol=1e-300)


@given(rates)
def test_cumulative_fdr_with_multiplicities_equals_that_of_repeated_rows(lfdr):
    multiplicities = 1 + np.arange(len(lfdr)) % 3
    q_values = compute_cumulative_fdr(lfdr, multiplicities)
    assert_allclose(q_values.repeat(multiplicities), compute_cumulative_fdr(lfdr.repeat(multiplicities)))
