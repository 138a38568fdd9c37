import numpy as np
import pytest
from scipy.stats import binomtest, false_discovery_control

from birdbin.models.baselines import binomial
from birdbin.options.imbalance import ImbalanceTest
from validation.imbalance_genomes import build_site_counts


def test_matches_scipy():
    pairs = [
        (0, 1),
        (0, 10),
        (10, 10),
        (5, 10),
        (4, 9),
        (3, 8),
        (130, 200),
        (14_030, 28_061),
        (49_000, 10**5),
    ]
    columns = binomial.fit(build_site_counts(*np.array(pairs).T), ImbalanceTest()).columns
    tests = [binomtest(*pair) for pair in pairs]
    p_values, intervals = [test.pvalue for test in tests], np.array([test.proportion_ci() for test in tests])
    assert columns["p_value"] == pytest.approx(p_values, rel=1e-9)
    assert columns["q_value"] == pytest.approx(false_discovery_control(p_values), rel=1e-9)
    assert np.column_stack([columns["fraction_low"], columns["fraction_high"]]) == pytest.approx(intervals)


def test_counts_that_differ_by_one_give_a_p_value_of_exactly_1():
    counts = build_site_counts(np.array([14_030, 14_031, 10**9]), np.array([28_061, 28_061, 2 * 10**9 + 1]))
    assert binomial.fit(counts, ImbalanceTest()).columns["p_value"].tolist() == [1, 1, 1]
