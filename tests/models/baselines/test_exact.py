import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from birdbin.models.baselines.exact import compute_beta_binomial_p_values, compute_fisher_p_values

cells = st.integers(0, 12) | st.integers(0, 3000)
tables = st.tuples(cells, cells, cells, cells).filter(lambda t: t[0] + t[1] > 0 and t[2] + t[3] > 0)


def compute_p_value(test, table):
    return test(np.array([table], float))[0]


def simulate_tables(depths, seed):
    rng = np.random.default_rng(seed)
    for depth in depths:
        for fraction in (0.001, 0.1, 0.5):
            dna, rna = (int(depth * rng.uniform(0.3, 1)) for _ in range(2))
            shift = rng.normal(0, 3) * np.sqrt(fraction * 2 / depth)
            a, k = rng.binomial(dna, fraction), rng.binomial(rna, np.clip(fraction + shift, 0, 1))
            yield a, dna - a, k, rna - k


def enumerate_beta_binomial_p_value(a, b, k, m):
    mass = stats.betabinom.pmf(np.arange(k + m + 1), k + m, a + 1, b + 1)
    return mass[mass <= mass[k] * (1 + 1e-9)].sum()


@given(tables)
def test_fisher_matches_scipy(table):
    expected = stats.fisher_exact(np.reshape(table, (2, 2))).pvalue
    assert compute_p_value(compute_fisher_p_values, table) == pytest.approx(expected, rel=1e-7, abs=1e-290)


@pytest.mark.parametrize("table", list(simulate_tables([10**4, 10**5, 10**6, 10**7], seed=1)))
def test_fisher_matches_scipy_on_deep_tables(table):
    expected = stats.fisher_exact(np.reshape(table, (2, 2))).pvalue
    assert compute_p_value(compute_fisher_p_values, table) == pytest.approx(expected, rel=1e-6)


@given(tables)
def test_beta_binomial_matches_enumeration(table):
    expected = enumerate_beta_binomial_p_value(*table)
    assert compute_p_value(compute_beta_binomial_p_values, table) == pytest.approx(
        expected, rel=1e-7, abs=1e-290
    )


@pytest.mark.parametrize("table", [*simulate_tables([10**4, 10**5], seed=2), (2, 30, 9000, 200_000)])
def test_beta_binomial_matches_enumeration_on_deep_tables(table):
    expected = enumerate_beta_binomial_p_value(*table)
    assert compute_p_value(compute_beta_binomial_p_values, table) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("test", [compute_fisher_p_values, compute_beta_binomial_p_values])
@pytest.mark.parametrize("z", [0.5, 2, 5])
def test_a_billion_reads_reach_the_normal_limit(test, z):
    half = 5 * 10**8
    shift = round(z * half**0.5)
    expected = float(mpmath.erfc(z / mpmath.sqrt(2)))
    assert compute_p_value(test, (half, half, half + shift, half - shift)) == pytest.approx(
        expected, rel=1e-3
    )


@pytest.mark.parametrize("test", [compute_fisher_p_values, compute_beta_binomial_p_values])
@given(table=st.tuples(*[st.integers(1, 10**9) | st.integers(1, 9)] * 4))
def test_p_value_is_a_probability_and_invariant_to_swapping_alleles(test, table):
    a, b, k, m = table
    assert 0 <= compute_p_value(test, table) <= 1
    assert compute_p_value(test, table) == pytest.approx(compute_p_value(test, (b, a, m, k)), rel=1e-6)


def test_a_difference_of_one_read_has_a_p_value_of_1():
    assert compute_p_value(compute_fisher_p_values, (14030, 14031, 14031, 14030)) == 1
