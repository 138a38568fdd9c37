import numpy as np
import pytest
from scipy.special import comb
from scipy.stats import betabinom

from birdbin.numerics.beta_binomial import log_beta_binomial, log_beta_ratio


def test_log_beta_binomial_matches_scipy():
    alt, total = np.array([0, 3, 500]), np.array([5, 9, 2000])
    assert log_beta_binomial(alt, total, 4.5, 11.0) == pytest.approx(betabinom.logpmf(alt, total, 4.5, 11.0))


def test_log_beta_ratio_omits_only_the_binomial_coefficient():
    alt, total = np.array([0, 3, 50]), np.array([5, 9, 200])
    expected = betabinom.logpmf(alt, total, 4.5, 11.0) - np.log(comb(total, alt))
    assert log_beta_ratio(alt, total - alt, 4.5, 11.0) == pytest.approx(expected)
