from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from birdbin.planning.imbalance_power import ImbalanceStudy
from birdbin.planning.reporter_power import ReporterStudy
from birdbin.planning.two_sample_test import (
    SKEW_GAIN_EXPONENT,
    PooledLibrary,
    compute_effective_reads,
    enumerate_z_scores,
)
from birdbin.simulation.designs import AbundanceProfile, Library
from validation.imbalance_power_fit import build_relative_depths, simulate_sensitivities
from validation.scenarios import ImbalanceScenario, ReporterScenario


def build_study(**design):
    return ReporterStudy(ReporterScenario(**design), 0.05)


def draw_log_uniform(low, high):
    return st.floats(np.log(low), np.log(high)).map(np.exp)


@pytest.mark.parametrize(
    ("reads", "concentration", "fraction"),
    [(100, 125, 0.5), (5000, 125, 0.01), (3000, 125, 0.001), (400, 30, 0.1)],
)
def test_effective_reads_match_beta_binomial_fisher_information(reads, concentration, fraction):
    def compute_log_mass(q):
        return stats.betabinom.logpmf(np.arange(reads + 1), reads, q * concentration, (1 - q) * concentration)

    step = fraction * 1e-4
    information = (
        np.exp(compute_log_mass(fraction))
        @ ((compute_log_mass(fraction + step) - compute_log_mass(fraction - step)) / (2 * step)) ** 2
    )
    effective = compute_effective_reads(*map(np.array, (10.0 * reads, 10.0, concentration, fraction)))
    exact, variance_matched = (
        10 * information * fraction * (1 - fraction),
        10 * reads / (1 + (reads - 1) / (concentration + 1)),
    )
    assert effective == pytest.approx(
        variance_matched * (exact / variance_matched) ** SKEW_GAIN_EXPONENT, rel=0.03
    )


def test_replicates_without_reads_add_no_power():
    assert build_study(maf=0.5, theta=0.2, rna_reads=30, rna_replicates=100).compute_power() == pytest.approx(
        build_study(maf=0.5, theta=0.2, rna_reads=30, rna_replicates=30).compute_power(), abs=0.01
    )


@given(
    theta=draw_log_uniform(1 / 1024, 1024),
    maf=draw_log_uniform(1e-6, 1 - 1e-6),
    dna_reads=draw_log_uniform(1, 1e9),
    rna_reads=draw_log_uniform(1, 1e9),
    rna_replicates=st.integers(1, 1000),
    concentration=draw_log_uniform(1, 1e12),
    regulatory_fraction=st.floats(0, 1),
    barcodes=st.none() | st.integers(1, 1000),
    both_directions=st.booleans(),
)
def test_power_is_a_probability_and_has_power_agrees(**design):
    study = build_study(**design, barcode_sd=0.5)
    power = study.compute_power()
    assert 0 <= power <= 1
    assert power >= 0.5 or not study.has_power(0.5)


@given(
    depth=draw_log_uniform(1, 5e8),
    null_fraction=st.floats(0, 1),
    null_shape=draw_log_uniform(0.5, 1e6),
    strength=st.floats(1e-6, 0.4999),
)
def test_imbalance_power_is_a_probability(**design):
    assert 0 <= ImbalanceStudy(ImbalanceScenario(**design), 0.05).compute_power() <= 1


def test_power_is_invariant_to_swapping_alleles():
    low_depth = {"dna_reads": 1e5, "rna_reads": 300, "concentration": 1e4}
    assert build_study(maf=0.1, theta=0.5, **low_depth).compute_power() == pytest.approx(
        build_study(maf=0.9, theta=2, **low_depth).compute_power(), abs=0.01
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("rna_reads", [1e3, 1e4, 1e5]),
        ("dna_reads", [500, 1e3, 1e5]),
        ("rna_replicates", [2, 5, 20]),
        ("maf", [0.05, 0.1, 0.2]),
        ("theta", [0.7, 0.5, 0.4]),
    ],
)
def test_vectorized_power_matches_scalar_power_and_is_monotonic(name, values):
    vectorized = build_study().compute_power(**{name: np.array(values, float)})
    assert vectorized == pytest.approx(
        [float(build_study(**{name: value}).compute_power()) for value in values]
    )
    assert (np.diff(vectorized) > 0).all()


def test_nonuniform_library_loses_power_at_low_abundance():
    profile = AbundanceProfile(np.array([0.1, 1, 1.9]), np.array([0.1, 1, 1.9]))
    uniform = build_study(maf=0.5)
    assert uniform.compute_power() > 0.99
    assert (
        0.67 < build_study(maf=0.5, library=Library(np.full(3, 0.5), profile, profile)).compute_power() < 0.85
    )


def test_barcode_variance_cancels_between_conditions():
    study = build_study(maf=0.5, rna_reads=1e8, dna_reads=1e8, rna_replicates=100, barcodes=3, barcode_sd=0.8)
    assert study.compute_power() < 0.1
    assert replace(study, condition_count=2).compute_power() > 0.99


def test_separate_dna_libraries_reduce_power():
    shared = replace(build_study(maf=0.3, theta=1.5), condition_count=2)
    assert replace(shared, shared_dna=False).compute_power() < shared.compute_power() - 0.1
    assert shared.compute_power(dna_reads=10) == shared.compute_power()


@pytest.mark.parametrize(
    ("theta", "dna_reads", "rna_reads"), [(0.25, 1e5, 150), (0.5, 230, 1e5), (4, 100, 100), (0.1, 200, 150)]
)
def test_enumerated_scores_match_exact_posterior_test(theta, dna_reads, rna_reads):
    dna_reads, rna_reads, fraction = int(dna_reads), int(rna_reads), theta / (9 + theta)
    rng = np.random.default_rng(0)
    dna, rna = rng.binomial(dna_reads, 0.1, 1500)[:, None], rng.binomial(rna_reads, fraction, 1500)[:, None]
    shallow, deep = (
        stats.beta(alt + 0.5, reads - alt + 0.5)
        for reads, alt in sorted([(dna_reads, dna), (rna_reads, rna)], key=lambda library: library[0])
    )
    below = shallow.cdf(deep.ppf((np.arange(60) + 0.5) / 60)).mean(axis=1)
    levels = np.array([0.0005, 0.001, 0.002, 0.004, 0.008])[:, None]
    absence_probability = np.where(rna == 0, (1 - dna / (dna_reads + rna_reads)) ** rna_reads, 0)[:, 0]
    exact = np.mean(np.maximum(2 * np.minimum(below, 1 - below), absence_probability) < levels)

    samples = (
        PooledLibrary(*np.array([[[q]], [[n]], [[n]]], float))
        for q, n in ((0.1, dna_reads), (fraction, rna_reads))
    )
    scores, mass = enumerate_z_scores(*samples)
    assert np.mean((scores[0] > stats.norm.isf(levels / 2)) @ mass[0, 0]) == pytest.approx(exact, abs=0.04)


@pytest.mark.parametrize(
    "design",
    [
        ImbalanceScenario(sites=10_000, null_fraction=0.9, null_shape=20, strength=0.3, depth=25),
        ImbalanceScenario(sites=10_000, null_fraction=0.85, null_shape=5, strength=0.4, depth=60),
        ImbalanceScenario(sites=20_000, strength=0.3, depth=40, relative_depths=build_relative_depths(0.8)),
    ],
)
def test_imbalance_power_matches_the_simulated_sensitivity(design):
    rng = np.random.default_rng(1)
    expected = np.mean([simulate_sensitivities(design, rng)[0] for _ in range(4)])
    assert ImbalanceStudy(design, 0.05).compute_power() == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("sites", [200, 10_000, 3_000_000])
def test_imbalance_power_does_not_decrease_with_depth(sites):
    power = ImbalanceStudy(ImbalanceScenario(sites=sites), 0.05).compute_power(
        depth=np.geomspace(3, 1e7, 30),
        null_shape=np.array([2, 10, 50, 2_000])[:, None, None],
        strength=np.array([0.05, 0.15, 0.3, 0.49])[:, None],
    )
    assert (np.maximum.accumulate(power, axis=-1) - power).max() < 0.03
