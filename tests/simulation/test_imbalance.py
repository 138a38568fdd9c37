import numpy as np
import pytest
from scipy import stats

from birdbin.errors import InvalidInputError
from birdbin.simulation.imbalance import fit_design, simulate_sites
from validation.scenarios import ImbalanceScenario


def simulate(seed=0, **design):
    return simulate_sites(ImbalanceScenario(**design), np.random.default_rng(seed))


def test_true_fractions_follow_the_papers_beta_mixture():
    counts, truth = simulate(sites=20_000, null_fraction=0.8, null_shape=10, strength=0.3)
    assert counts.reads.total.min() == 5
    assert np.bincount(truth.state + 1) / 20_000 == pytest.approx([0.1, 0.8, 0.1], abs=0.01)
    assert counts.reads.alt[truth.state == 0].mean() == pytest.approx(15, rel=0.02)
    for state, shapes in ((0, (10, 10)), (1, (10, 2.5)), (-1, (2.5, 10))):
        assert stats.kstest(truth.fraction[truth.state == state], stats.beta(*shapes).cdf).pvalue > 0.01


def test_seed_determines_counts():
    assert np.array_equal(simulate(3)[0].reads.alt, simulate(3)[0].reads.alt)
    assert not np.array_equal(simulate(3)[0].reads.alt, simulate(4)[0].reads.alt)


def test_a_misspecified_null_is_wider():
    beta, wider = (
        simulate(null_fraction=1, null_shape=100, misspecified=misspecified)[1]
        for misspecified in (False, True)
    )
    assert wider.fraction.std() > 1.4 * beta.fraction.std()


def test_the_gained_sites_have_two_copies_of_either_allele():
    _, truth = simulate(null_fraction=1, null_shape=500, gained_fraction=0.2)
    assert np.abs(truth.fraction[:4_000] - 0.5).max() < 0.08
    assert np.quantile(truth.fraction[4_000:], [0.25, 0.75]) == pytest.approx([1 / 3, 2 / 3], abs=0.01)


def test_parameters_are_recovered_from_counts():
    fitted = fit_design(simulate(sites=20_000, null_fraction=0.85, null_shape=30, strength=0.3, depth=50)[0])
    estimates = (fitted.null_fraction, fitted.null_shape, fitted.strength, fitted.depth)
    assert estimates == pytest.approx((0.85, 30, 0.3, 50), rel=0.07)


def test_insufficient_depth_or_sites_are_rejected():
    with pytest.raises(InvalidInputError, match="Raise the depth"):
        simulate(sites=10, depth=0.01)
    with pytest.raises(InvalidInputError, match="20 or more sites"):
        fit_design(simulate(sites=10)[0])
