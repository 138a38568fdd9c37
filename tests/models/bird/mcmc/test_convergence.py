import numpy as np
import pytest
from scipy.signal import lfilter

from birdbin.models.bird.mcmc.convergence import compute_ess, compute_r_hat


@pytest.fixture
def noise():
    return np.random.default_rng(0).normal(size=(4, 20_000))


@pytest.mark.parametrize("coefficient", [-0.3, 0, 0.5, 0.8])
def test_ess_of_an_autoregression_matches_theory(noise, coefficient):
    chains = lfilter([1], [1, -coefficient], noise)
    assert compute_ess(chains) == pytest.approx(chains.size * (1 - coefficient) / (1 + coefficient), rel=0.1)
    assert compute_r_hat(chains) < 1.01


def test_ess_is_invariant_to_a_monotone_transform(noise):
    assert compute_ess(np.sinh(5 * noise)) == pytest.approx(compute_ess(noise))


@pytest.mark.parametrize(
    "distort",
    [
        lambda chains: chains + np.array([[0], [0], [0], [2]]),
        lambda chains: chains * np.array([[1], [1], [1], [10]]),
        lambda chains: chains + np.linspace(0, 4, chains.shape[1]),
        lambda chains: chains * 0 + np.arange(4)[:, None],
    ],
    ids=["one shifted", "one wider", "all drifting", "all constant"],
)
def test_r_hat_detects_chains_that_have_not_mixed(noise, distort):
    assert 1.1 < compute_r_hat(distort(noise)) < np.inf
