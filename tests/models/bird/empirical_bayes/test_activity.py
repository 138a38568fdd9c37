import numpy as np
import pytest

from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.empirical_bayes.assay import restore_posterior
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from tests.models.bird.empirical_bayes.libraries import (
    analyse,
    compute_fdp,
    draw,
    fit_and_serialize,
    is_called,
)


def simulate_library(is_enriched, size=3000):
    rng = np.random.default_rng(0)
    log_activity = rng.normal(0, 0.7, (size, 1))
    probability = np.where(log_activity[:, 0] > 0.6, 0.45, 0.01) if is_enriched else 0.1
    effects = (rng.random(size) < probability) * rng.choice([-1, 1], size) * rng.uniform(0.2, 0.5, size)
    reads = np.rint(3000 * np.exp(log_activity)).astype(int)
    rna = draw(rng, reads, effects[:, None] + rng.normal(0, 0.2, (size, 3)))
    return ReporterCounts(draw(rng, 3000, np.zeros((size, 2))), rna), effects != 0


@pytest.mark.parametrize(("is_enriched", "min_ratio"), [(True, 1.1), (False, 1)])
def test_activity_adds_true_calls_only_where_it_predicts_effects(monkeypatch, is_enriched, min_ratio):
    counts, has_effect = simulate_library(is_enriched)
    stratified = analyse(counts)
    monkeypatch.setattr(Tuning, "MIN_STRATUM_GAIN", np.inf)
    assert (
        is_called(stratified)[has_effect].sum()
        >= min_ratio * is_called(analyse(counts))[has_effect].sum()
        > 0
    )
    assert compute_fdp(stratified, has_effect) < 0.08
    assert ("activity_stratum" in stratified) == is_enriched


def test_posterior_is_restored_under_the_prior_of_its_stratum():
    counts, _ = simulate_library(True, 1000)
    columns, stored = analyse(counts), fit_and_serialize(counts)
    for stratum in (0, 3):
        index = np.argmax(np.where(columns["activity_stratum"] == stratum, columns["log2_ratio"], 0))
        row = {name: values[index] for name, values in columns.items()}
        grid, density = restore_posterior(stored, counts.take([index]), row)
        median = np.interp(0.5, (np.cumsum(density) - density / 2) * (grid[1] - grid[0]), grid)
        assert median == pytest.approx(row["log2_effect"], abs=0.01)
