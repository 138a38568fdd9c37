from dataclasses import replace

import numpy as np
import pytest

from birdbin.analyses.imbalance.diagnostics import check_estimate
from birdbin.data.alleles import AlleleCountMatrix
from birdbin.models.npbin.adaptive import fitting
from birdbin.models.npbin.adaptive.constants import DEFAULTS
from birdbin.models.npbin.adaptive.truncation import detect_truncation_threshold
from birdbin.options.imbalance import ImbalanceTest
from validation.imbalance_genomes import Genome, build_site_counts
from validation.scenarios import ImbalanceScenario

CLEAR = ImbalanceScenario(4_000, 0.9, 50, 0.3, 40)
SEGMENTED = Genome(CLEAR, copy_ratios=(1, 2, 1, 3), segments=12)


def simulate_and_fit(genome, seed=0, **options):
    counts, imbalanced = genome.draw(np.random.default_rng(seed))
    fit = fitting.fit(counts, ImbalanceTest(**options))
    return counts, imbalanced, fit, fit.columns["q_value"] <= 0.05


@pytest.mark.parametrize(
    ("genome", "min_sensitivity"),
    [
        (Genome(ImbalanceScenario()), 0.4),
        (Genome(ImbalanceScenario(5_000, 0.9, 200, 0.15, 60)), 0.42),
        (Genome(ImbalanceScenario(10_000, 0.75, 20, 0.3, 317)), 0.85),
        (Genome(ImbalanceScenario(5_000, 0.9, 200, 0.15, 60), one_sided=True), 0.4),
        (Genome(CLEAR, centre=0.42), 0.7),
        (SEGMENTED, 0.4),
        (replace(SEGMENTED, phased=True), 0.45),
        (replace(SEGMENTED, background="dosage"), 0.4),
        (replace(SEGMENTED, background="fraction"), 0.6),
        (replace(SEGMENTED, background="counts"), 0.2),
        (replace(SEGMENTED, min_allele_reads=5), 0.3),
    ],
)
def test_finds_imbalance_with_few_false_calls(genome, min_sensitivity):
    runs = [simulate_and_fit(genome, seed) for seed in range(2)]
    imbalanced, called = (np.concatenate([run[index] for run in runs]) for index in (1, 3))
    assert called[imbalanced].mean() >= min_sensitivity
    assert np.mean(~imbalanced[called]) <= 0.07


def test_recovers_the_simulated_null():
    _, _, fit, _ = simulate_and_fit(Genome(replace(CLEAR, sites=20_000), centre=0.45, even_depth=True))
    estimate = fit.hyperparameters
    assert estimate.pi0 == pytest.approx(0.9, abs=0.03)
    # Where depths are alike, only the sum of the technical and the biological variance is identifiable.
    variance = estimate.variance_inflation / 80 + 1 / (estimate.alpha + estimate.beta + 1)
    assert variance == pytest.approx(1 / 80 + 1 / 101, rel=0.05)
    assert estimate.reference_bias == pytest.approx(0.05, abs=0.004)
    for density in (estimate.density, estimate.null_density):
        assert np.mean(density) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("intervals", [4, 13, 60])
def test_intervals_sets_the_resolution_of_the_alternative(intervals):
    _, imbalanced, fit, called = simulate_and_fit(Genome(CLEAR), intervals=intervals)
    assert fit.hyperparameters.intervals == intervals
    assert np.mean(~imbalanced[called]) <= 0.08


def test_intervals_cover_the_true_fractions():
    rng = np.random.default_rng(0)
    fraction = np.where(rng.random(5_000) < 0.85, rng.beta(40, 40, 5_000), rng.beta(1, 1, 5_000))
    total = rng.integers(5, 300, 5_000)
    columns = fitting.fit(build_site_counts(rng.binomial(total, fraction), total), ImbalanceTest()).columns
    covered = (columns["fraction_low"] <= fraction) & (fraction <= columns["fraction_high"])
    assert covered.mean() == pytest.approx(0.95, abs=0.015)


def test_estimated_background_matches_the_copy_ratio():
    counts, _, known, _ = simulate_and_fit(replace(SEGMENTED, background="dosage"))
    estimated = fitting.fit(replace(counts, dosage=None), ImbalanceTest())
    assert np.mean(np.isclose(estimated.columns["copy_ratio"], counts.dosage)) > 0.9
    assert [fit.hyperparameters.background_source for fit in (known, estimated)] == ["dosage", "learned"]


def test_sites_without_a_dosage_get_an_estimated_copy_ratio():
    counts, imbalanced, _, _ = simulate_and_fit(replace(SEGMENTED, background="dosage"))
    missing = np.arange(len(counts)) % 3 == 0
    columns = fitting.fit(
        replace(counts, dosage=np.where(missing, np.nan, counts.dosage)), ImbalanceTest()
    ).columns
    assert np.mean(np.isclose(columns["copy_ratio"], counts.dosage)[missing]) > 0.9
    assert np.mean(columns["q_value"][missing & ~imbalanced] <= 0.05) < 0.01


def test_an_imbalanced_gene_is_called_and_not_segmented_as_background():
    rng = np.random.default_rng(0)
    fraction, total = rng.beta(100, 100, 3_000), np.full(3_000, 100)
    fraction[1_000:1_020] = 0.8
    counts = build_site_counts(rng.binomial(total, fraction), total, position=np.arange(3_000) * 5_000)
    columns = fitting.fit(counts, ImbalanceTest()).columns
    assert np.all(columns["copy_ratio"] == 1)
    assert np.sum(columns["q_value"][1_000:1_020] <= 0.05) >= 18


def test_copy_number_without_positions_widens_the_null():
    genome = Genome(replace(CLEAR, null_shape=300, depth=200), copy_ratios=(1, 2, 2, 3))
    counts, imbalanced = genome.draw(np.random.default_rng(0))
    fit = fitting.fit(replace(counts, chromosome=None, position=None), ImbalanceTest())
    assert np.mean(fit.columns["q_value"][~imbalanced] <= 0.05) < 0.005


def test_fit_with_pi0_below_the_minimum_is_rejected_for_a_wider_null():
    counts, _, fit, _ = simulate_and_fit(Genome(replace(CLEAR, null_fraction=0.7)))
    widened = fitting.fit(counts, ImbalanceTest(), replace(DEFAULTS, min_pi0=0.8)).hyperparameters
    assert widened.alpha < 0.8 * fit.hyperparameters.alpha
    assert [each["topic"] for each in check_estimate(widened, len(counts))] == ["null"]


def test_few_sites_fall_back_to_a_wide_null_that_still_calls_a_strong_imbalance():
    alt = np.r_[15, 80, np.random.default_rng(0).binomial(200, 0.5, 18)]
    fit = fitting.fit(build_site_counts(alt, np.full(20, 200)), ImbalanceTest())
    assert np.flatnonzero(fit.columns["q_value"] <= 0.05).tolist() == [0]
    assert "too few sites" in next(check_estimate(fit.hyperparameters, 20))["text"]


@pytest.mark.parametrize(
    "genome", [SEGMENTED, replace(SEGMENTED, background="counts"), replace(SEGMENTED, phased=True)]
)
def test_result_is_invariant_to_row_order_and_mirrored_by_allele_swap(genome):
    counts, _, fit, _ = simulate_and_fit(genome)
    order = np.random.default_rng(1).permutation(len(counts))
    shuffled = fitting.fit(counts.take(order), ImbalanceTest()).columns
    swapped = replace(
        counts,
        reads=AlleleCountMatrix(counts.reads.alt, counts.reads.ref, counts.reads.names),
        expected=None if counts.expected is None else 1 - counts.expected,
        haplotype=None if counts.haplotype is None else -counts.haplotype,
    )
    mirrored = fitting.fit(swapped, ImbalanceTest()).columns
    for name, values in fit.columns.items():
        assert np.allclose(shuffled[name], values[order], atol=1e-7)
    assert np.allclose(mirrored["lfdr"], fit.columns["lfdr"], atol=1e-7)
    for name, opposite in (("fraction",) * 2, ("background",) * 2, ("fraction_low", "fraction_high")):
        assert np.allclose(mirrored[name], 1 - fit.columns[opposite], atol=1e-7)


def test_reference_bias_is_estimated_where_the_maternal_allele_is_counted():
    counts, _ = Genome(CLEAR, centre=0.44).draw(np.random.default_rng(0))
    is_reference = np.arange(len(counts)) % 2 == 0
    alt, total = counts.reads.alt[:, 0], counts.reads.total[:, 0]
    parental = build_site_counts(
        np.where(is_reference, total - alt, alt), total, counts_reference=is_reference
    )
    background = fitting.fit(parental, ImbalanceTest()).columns["background"]
    assert background == pytest.approx(np.where(is_reference, 0.56, 0.44), abs=0.006)


@pytest.mark.parametrize("threshold", [0, 1, 5, 10])
def test_truncation_threshold_is_detected(threshold):
    counts, _ = Genome(replace(CLEAR, depth=15), min_allele_reads=threshold).draw(np.random.default_rng(0))
    assert detect_truncation_threshold(counts.reads.alt[:, 0], counts.reads.ref[:, 0]) == threshold
