import numpy as np
import pytest
from scipy import stats

from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.empirical_bayes.null_scale import _SCALE_GRID, compute_tail_gain
from tests.models.bird.empirical_bayes.libraries import analyse, compute_rejection_rate, draw, is_called


def draw_single_replicate(log_odds):
    rng = np.random.default_rng(0)
    return ReporterCounts(draw(rng, 5000, np.zeros((len(log_odds), 3))), draw(rng, 5000, log_odds[:, None]))


def compute_quantiles(distribution, size):
    return distribution.ppf((np.arange(size) + 0.5) / size)


def test_heavy_tailed_barcode_errors_are_not_called_unless_barcodes_are_declared_absent():
    counts = draw_single_replicate(compute_quantiles(stats.t(4, scale=0.25), 800))
    columns = analyse(counts)
    assert not is_called(columns).any()
    assert 0.02 < compute_rejection_rate(columns) < 0.06
    assert is_called(analyse(counts, barcodes="none")).sum() >= 4


def test_library_that_rejects_heavy_tails_keeps_its_p_values():
    counts = draw_single_replicate(compute_quantiles(stats.norm(scale=0.25), 800))
    assert analyse(counts)["p_value"] == pytest.approx(analyse(counts, barcodes="none")["p_value"])


def test_tail_gain_without_effects_is_the_log_likelihood_ratio():
    z_scores = compute_quantiles(stats.norm(), 2000)
    heavy, light = (
        max(stats.t(df, scale=np.sqrt(scale)).logpdf(z_scores).sum() for scale in _SCALE_GRID)
        for df in (4, 32)
    )
    assert compute_tail_gain(z_scores, 4, 32) == pytest.approx(heavy - light, rel=0.05)
