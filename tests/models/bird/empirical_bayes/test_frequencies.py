import numpy as np
import pytest

from birdbin.models.bird.empirical_bayes.dispersion import CountModel
from birdbin.models.bird.empirical_bayes.frequencies import estimate_log_odds, estimate_shrunken_log_odds
from tests.models.bird.empirical_bayes.libraries import (
    draw,
)


def build_model(reads, log_odds):
    counts = draw(np.random.default_rng(0), reads, log_odds[:, None])
    return CountModel(counts, counts)


@pytest.mark.parametrize("sd", [0, 0.3, 1])
def test_posterior_variance_matches_squared_error(sd):
    truth = np.random.default_rng(1).normal(-2, sd, 3000)
    mean, variance = estimate_shrunken_log_odds(build_model(100, truth))
    assert variance.mean() == pytest.approx(np.mean((mean - truth) ** 2), rel=0.15, abs=0.02)


def test_shrinkage_matches_the_normal_posterior():
    model = build_model(400, np.random.default_rng(1).normal(0, 0.1, 3000))
    raw, variance = estimate_log_odds(model)
    errors = estimate_shrunken_log_odds(model)[0] - raw * 0.01 / (0.01 + variance)
    assert np.sqrt(np.mean(errors**2)) < 0.1 * raw.std()


def test_deep_counts_are_not_shrunk():
    model = build_model(100_000, np.random.default_rng(1).uniform(-3, 3, 1000))
    assert estimate_shrunken_log_odds(model)[0] == pytest.approx(estimate_log_odds(model)[0], abs=0.02)
