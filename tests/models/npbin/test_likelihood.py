import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import betabinom

from birdbin.models.npbin.adaptive.likelihood import BetaBinomialRows, SiteRows


@settings(max_examples=60, deadline=None)
@given(
    counts=st.tuples(*[st.sampled_from([3, 4, 10, 57, 1_000, 20_000])] * 2),
    skew=st.floats(0, 2),
    log_odds=st.floats(-4, 4),
    correlations=st.tuples(*[st.floats(1e-4, 0.5)] * 2),
    threshold=st.integers(0, 3),
)
def test_likelihood_and_pass_probability_match_scipy(counts, skew, log_odds, correlations, threshold):
    (alt, ref), total = counts, sum(counts)
    rows = SiteRows(*np.array([[alt], [ref], [-skew], [skew], [0]], float))
    row, component = np.array(correlations)[:, None]
    likelihood, passing = (
        BetaBinomialRows.from_rows(rows, threshold).tabulate(row, np.array([log_odds]), component).ravel()
    )

    concentration = 1 / (1 - (1 - correlations[0]) * (1 - correlations[1])) - 1
    means = expit(log_odds + np.array([-skew, skew]))
    expected = betabinom(total, concentration * means, concentration * (1 - means))
    removed = sum(expected.pmf(count) + expected.pmf(total - count) for count in range(threshold))
    assert likelihood == pytest.approx((total + 1) * expected.pmf(alt).mean(), rel=1e-4, abs=1e-200)
    assert passing == pytest.approx(1 - np.mean(removed), abs=1e-4)


def test_merging_rows_keeps_the_reads_and_separates_0_from_1():
    rng = np.random.default_rng(0)
    total = rng.integers(5, 500, 5_000)
    alt, zeros = rng.binomial(total, rng.beta(0.3, 1, 5_000)), np.zeros(5_000)
    merged, weights, inverse = SiteRows(alt * 1.0, total - alt * 1.0, zeros, zeros, zeros).merge_similar(
        zeros + 1
    )
    assert len(weights) < 1_500
    assert (weights @ merged.alt, weights @ merged.total) == pytest.approx((alt.sum(), total.sum()))
    assert not merged.alt[inverse[alt == 0]].any()


def test_likelihood_without_backgrounds_equals_that_of_even_rows():
    alt, ref, skew = np.array([[3.0, 40.0], [9.0, 2.0], [0.7, 0.0]])
    skewed = BetaBinomialRows.from_rows(SiteRows(alt, ref, -skew, skew, skew / 10), 1)
    even = BetaBinomialRows.from_rows(SiteRows(alt, ref, *np.zeros((3, 2))), 1)
    arguments = np.full(2, 0.01), np.array([-1.0, 2.0]), np.full(2, 0.05)
    assert np.array_equal(skewed.drop_backgrounds().tabulate(*arguments), even.tabulate(*arguments))
