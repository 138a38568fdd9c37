import numpy as np
import pytest

from birdbin.models.npbin.adaptive.nulls import estimate_site_nulls
from birdbin.options.imbalance import ImbalanceTest
from validation.imbalance_scenarios import Scenario


def test_site_nulls_standardize_the_counts_of_balanced_sites():
    scenario = Scenario(8_000, pi0=1, center=0.45, duplicates=0.3, homozygous=0.05, log_depth_sd=0.9)
    counts = scenario.draw(np.random.default_rng(0)).counts
    nulls = estimate_site_nulls(counts, ImbalanceTest())
    alt, total, mean = counts.reads.alt[:, 0], counts.reads.total[:, 0], nulls.background
    inflation = nulls.technical_inflation + (total - nulls.technical_inflation) * nulls.overdispersion
    squared_z = (alt - total * mean) ** 2 / (total * mean * (1 - mean) * inflation)
    assert np.average(squared_z, weights=1 - nulls.homozygous_probability) == pytest.approx(1, abs=0.06)
    assert nulls.homozygous_probability.mean() == pytest.approx(0.05, abs=0.01)


def test_a_dosage_gives_two_mirrored_backgrounds():
    sample = Scenario(1_000, copy_ratios=(1, 3), background="dosage").draw(np.random.default_rng(0))
    nulls = estimate_site_nulls(sample.counts, ImbalanceTest())
    distance = np.abs(nulls.background - nulls.mirrored_background)
    assert distance == pytest.approx(np.where(sample.copy_ratio == 3, 0.5, 0), abs=0.01)
