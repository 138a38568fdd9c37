import numpy as np
import pytest
from scipy.stats import betabinom

from birdbin.models.baselines import oemix
from birdbin.options.imbalance import ImbalanceTest
from birdbin.simulation.imbalance import simulate_sites
from validation.imbalance_genomes import build_site_counts
from validation.scenarios import ImbalanceScenario


def test_recovers_the_simulated_mixture_and_its_local_fdr():
    rng = np.random.default_rng(0)
    _, truth = simulate_sites(ImbalanceScenario(20_000, 0.8, 20, 0.3), rng)
    total = rng.integers(20, 60, 20_000)
    alt = rng.binomial(total, truth.fraction)
    fit = oemix.fit(build_site_counts(alt, total), ImbalanceTest(), truth)
    mixture = fit.hyperparameters
    assert mixture.weights == pytest.approx([0.8, 0.1, 0.1], abs=0.015)
    assert mixture.alphas == pytest.approx([20, 5, 20], rel=0.2)

    joint = mixture.weights * betabinom.pmf(alt[:, None], total[:, None], mixture.alphas, mixture.betas)
    assert np.allclose(fit.columns["lfdr"], joint[:, 0] / joint.sum(1))
