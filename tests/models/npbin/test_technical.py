from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest

from birdbin.analyses.imbalance.diagnostics import check_estimate
from birdbin.analyses.imbalance.options import ImbalanceOptions
from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.sites import SiteCounts
from birdbin.models.npbin.adaptive import fitting
from birdbin.models.npbin.adaptive.technical import compute_site_inflation, estimate_replicate_inflation
from birdbin.options.imbalance import ImbalanceTest
from validation.imbalance_scenarios import Scenario, add_duplicates

UNEVEN = Scenario(10_000, molecules=24, log_depth_sd=0.8, minor_fraction=0.1)


def draw_replicates(rate, depth_sd=0.8, replicate_count=2):
    rng = np.random.default_rng(0)
    fraction, depth = rng.beta(30, 30, (4_000, 1)), 40 * rng.lognormal(0, depth_sd, (4_000, 1))
    rates = np.stack([fraction, 1 - fraction]) * depth * np.linspace(1, 2, replicate_count)
    return AlleleCountMatrix(
        *add_duplicates(rng.poisson(rates), rate, 1, rng), ("a", "b", "c")[:replicate_count]
    )


@pytest.mark.parametrize("total", [1, 2, 7])
def test_site_inflation_matches_a_sum_over_all_read_sequences(total):
    rate, variance = 0.4, 0
    for reads in product((0, 1), repeat=total):
        steps = [rate * (first == second) + (1 - rate) / 2 for first, second in pairwise(reads)]
        variance += np.prod(steps) / 2 * (sum(reads) - total / 2) ** 2
    assert compute_site_inflation(np.array([total]), 1.4 / 0.6) == pytest.approx(variance / (total / 4))


@pytest.mark.parametrize("rate", [0, 0.3, 0.6])
def test_inflation_from_depth_matches_the_duplication_rate(rate):
    counts = replace(UNEVEN, duplicates=rate).draw(np.random.default_rng(0)).counts
    estimate = fitting.fit(counts, ImbalanceTest()).hyperparameters
    assert estimate.variance_inflation == pytest.approx((1 + rate) / (1 - rate), rel=0.15)


@pytest.mark.parametrize(("rate", "replicate_count"), [(0, 2), (0.3, 3), (0.6, 2)])
def test_inflation_from_replicates_matches_the_duplication_rate(rate, replicate_count):
    inflation = estimate_replicate_inflation(draw_replicates(rate, replicate_count=replicate_count))
    assert inflation == pytest.approx((1 + rate) / (1 - rate), rel=0.12)


def test_replicates_reveal_duplicates_where_depths_are_alike():
    estimate = fitting.fit(SiteCounts(draw_replicates(0.6, depth_sd=0)), ImbalanceTest()).hyperparameters
    assert estimate.variance_inflation > 3.5


@pytest.mark.parametrize(("discount_duplicates", "level"), [(True, "note"), (False, "problem")])
def test_duplicates_are_a_problem_only_if_not_discounted(discount_duplicates, level):
    counts = replace(UNEVEN, duplicates=0.4).draw(np.random.default_rng(0)).counts
    estimate = fitting.fit(counts, ImbalanceTest(discount_duplicates=discount_duplicates)).hyperparameters
    assert (estimate.discount > 1) == discount_duplicates
    diagnostics = check_estimate(estimate, len(counts))
    assert [(each["level"], each["topic"]) for each in diagnostics] == [(level, "duplicate reads")]


def test_stored_options_of_other_methods_may_have_the_former_default():
    assert not ImbalanceOptions.parse(
        {"method": "binomial", "discount_duplicates": False}
    ).discount_duplicates
