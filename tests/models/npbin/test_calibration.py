"""A seeded slice of ``validation.imbalance_simulated``, and the scenarios that are hardest for the FDR."""

from dataclasses import replace

import numpy as np
import pytest

from validation.imbalance_ablations import FULL_MODEL
from validation.imbalance_scenarios import Scenario
from validation.imbalance_simulated import (
    MAX_FAMILY_FDP,
    MIN_RELATIVE_POWER,
    compute_fdp,
    count_null_runs_with_calls,
    draw_cases,
    evaluate_families,
)

SHALLOW = Scenario(10_000, molecules=24, log_depth_sd=0.2, minor_fraction=0.08)


def test_random_scenarios_hold_the_fdr_and_the_relative_power():
    _, fdp, power = evaluate_families(list(draw_cases(12, 7, sites=3_000)))["All"]
    assert fdp <= MAX_FAMILY_FDP  # the slice is as noisy as a small family
    assert power >= MIN_RELATIVE_POWER


def test_global_null_rarely_gives_a_call():
    assert count_null_runs_with_calls(20, 8, sites=2_000) <= 2


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(alternative="point", minor_fraction=0.1, down_fraction=1, log_depth_sd=0),
        replace(SHALLOW, duplicates=0.3),
        replace(SHALLOW, duplicates=0.6),
        Scenario(homozygous=0.08),
        Scenario(homozygous=0.08, homozygous_ref_fraction=0.5, error_rate=0.01),
    ],
)
def test_one_sided_imbalance_duplicates_and_homozygous_sites_hold_the_fdr(scenario):
    samples = [scenario.draw(np.random.default_rng(seed)) for seed in range(4)]
    called = np.concatenate([FULL_MODEL.call_sites(sample.counts)["call"] != 0 for sample in samples])
    imbalanced = np.concatenate([sample.imbalanced for sample in samples])
    assert compute_fdp(called, imbalanced) <= MAX_FAMILY_FDP
    assert called[imbalanced].mean() > 0.4
