import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import signal, special, stats

from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.empirical_bayes import training_subset
from birdbin.models.bird.empirical_bayes.assay import restore_contrast, restore_posterior
from birdbin.models.calling import build_scoring_tasks, call_significant_variants, has_reads
from birdbin.numerics.two_by_two import has_both_alleles
from tests.models.bird.empirical_bayes.libraries import (
    TEST,
    analyse,
    build_matrix,
    compute_fdp,
    compute_rejection_rate,
    drop_barcodes,
    fit_and_serialize,
    fit_library,
    is_called,
    join_diagnostics,
    scale_counts,
    simulate,
    swap_alleles,
    with_outliers,
)

SCENARIOS = {
    "replicates": lambda: simulate(variants=300).counts,
    "unreplicated": lambda: simulate(variants=300, dna_replicates=1, rna_replicates=1).counts,
    "shallow DNA": lambda: simulate(variants=300, dna_replicates=1, rna_replicates=1, dna_reads=100).counts,
    "outliers": lambda: with_outliers(simulate(variants=300).counts, 0.02),
    "rare allele": lambda: simulate(variants=300, maf=0.002, dna_replicates=1).counts,
    "barcodes": lambda: simulate(variants=200, barcodes=6, barcode_sd=0.4).counts,
    "barcode numbers": lambda: drop_barcodes(simulate(variants=200, barcodes=6, barcode_sd=0.4).counts, True),
}
for_each_scenario = pytest.mark.parametrize("scenario", SCENARIOS)


def compute_dense_likelihood(model, y):
    reads, q = model.weighted_reads, special.expit(y)[:, None, None]
    c = np.exp(model.log_concentration[0])[:, None]
    terms = special.betaln(reads.alt[0] + c * q, reads.ref[0] + c * (1 - q)) - special.betaln(
        c * q, c * (1 - q)
    )
    logs = special.logsumexp(
        terms.sum(2) + model.log_prior_weights[0] - model.log_prior_correction[0], axis=1
    )
    return np.exp(logs - logs.max()) * np.sqrt(q * (1 - q)).ravel()


@pytest.mark.parametrize("maf", [0.4, 0.003])
def test_columns_match_dense_integration(maf):
    counts = simulate(variants=300, maf=maf, theta=0.4).counts
    stored, columns = fit_and_serialize(counts), analyse(counts)
    y = np.linspace(-25, 15, 8001)
    t = 0.005 * np.arange(-8000, 8001)
    prior = stored["prior"]
    prior = stats.norm.pdf(t[:, None], prior["means"], prior["sds"]) @ prior["weights"]
    for row in np.argsort(columns["p_value"])[[20, 60, 200]]:
        contrast = restore_contrast(stored, counts.take([row]))
        likelihood = signal.correlate(
            compute_dense_likelihood(contrast.numerator, y), compute_dense_likelihood(contrast.denominator, y)
        )
        below = (likelihood[t < 0].sum() + likelihood[t == 0].sum() / 2) / likelihood.sum()
        assert columns["p_value"][row] == pytest.approx(2 * min(below, 1 - below), rel=0.02)
        posterior = np.cumsum(likelihood * prior) / np.sum(likelihood * prior)
        expected = np.interp([0.025, 0.5, 0.975], posterior, t + 0.0025) / np.log(2)
        actual = [columns[name][row] for name in ("log2_low", "log2_effect", "log2_high")]
        assert actual == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("fraction", [0.1, 0.5, 1])
@pytest.mark.parametrize(("dna", "rna"), [(3, 3), (1, 3), (3, 1), (1, 1)])
def test_fdr_is_controlled_and_intervals_cover(fraction, dna, rna):
    truth = simulate(theta=0.45, regulatory_fraction=fraction, dna_replicates=dna, rna_replicates=rna)
    columns, effect = analyse(truth.counts), np.log2(truth.theta)
    assert is_called(columns)[truth.regulatory].mean() > 0.9
    assert compute_fdp(columns, truth.regulatory) < 0.11
    assert np.mean((columns["log2_low"] <= effect) & (effect <= columns["log2_high"])) > 0.9


@for_each_scenario
def test_results_are_invariant_to_row_order(scenario):
    counts = SCENARIOS[scenario]()
    order = np.random.default_rng(0).permutation(len(counts))
    shuffled = analyse(counts.take(order))
    for name, values in analyse(counts).items():
        np.testing.assert_allclose(shuffled[name], values[order], atol=1e-9, err_msg=name)


@for_each_scenario
def test_results_are_invariant_to_task_size_and_pickling(scenario):
    counts = SCENARIOS[scenario]()
    tasks = build_scoring_tasks(replace(fit := fit_library(counts), rows_per_task=37), len(counts))
    scored = (pickle.loads(pickle.dumps(task))() for task in tasks)
    joined = call_significant_variants(scored, np.ones(len(counts), bool), fit.compute_q_values, TEST)
    for name, values in analyse(counts).items():
        np.testing.assert_allclose(joined[name], values, atol=1e-9, err_msg=name)


@for_each_scenario
def test_swapping_alleles_only_flips_signs(scenario):
    counts = SCENARIOS[scenario]()
    controls = np.arange(len(counts)) < 20
    original, mirrored = analyse(counts, controls), analyse(swap_alleles(counts), controls)
    for name in ("p_value", "q_value", "prob_regulatory", "log2_ratio_se"):
        np.testing.assert_allclose(mirrored[name], original[name], atol=1e-6, err_msg=name)
    for name, mirror in [("log2_effect",) * 2, ("log2_low", "log2_high"), ("call",) * 2]:
        np.testing.assert_allclose(mirrored[name], -original[mirror], atol=1e-6, err_msg=name)


def test_training_subset_is_representative_and_selected_by_content(monkeypatch):
    monkeypatch.setattr(training_subset, "MAX_TRAINING_SIZE", 200)
    counts = simulate(variants=3001, dna_reads=4, rna_reads=4, dna_replicates=1, rna_replicates=1).counts
    all_rows = np.ones(len(counts), bool)

    def take_sample(counts):
        return counts.rna.take(
            training_subset.TrainingSubset.select(counts.order, all_rows, ~all_rows).variants
        )

    np.testing.assert_array_equal(
        take_sample(counts.take(slice(None, None, -1))).alt, take_sample(counts).alt
    )
    np.testing.assert_array_equal(take_sample(swap_alleles(counts)).ref, take_sample(counts).alt)
    assert take_sample(counts).alt.mean() == pytest.approx(counts.rna.alt.mean(), abs=0.05)


@for_each_scenario
def test_posterior_is_restored_from_stored_json_and_one_row(scenario):
    counts = SCENARIOS[scenario]()
    controls = np.arange(len(counts)) < 20
    stored, columns = fit_and_serialize(counts, controls), analyse(counts, controls)
    assert json.loads(json.dumps(stored, allow_nan=False)) == stored
    row = np.nanargmin(columns["p_value"])
    values = {name: values[row] for name, values in columns.items()}
    grid, density = restore_posterior(stored, drop_barcodes(counts.take([row])), values)
    below = np.interp(values["log2_effect"], grid, (np.cumsum(density) - density / 2) * (grid[1] - grid[0]))
    assert below == pytest.approx(0.5, abs=0.02)


def test_min_effect_is_calibrated_at_its_bound():
    at_bound = analyse(simulate(theta=1 / 1.5, regulatory_fraction=1).counts, min_effect=1.5)
    assert 0.02 < compute_rejection_rate(at_bound) < 0.08
    assert is_called(at_bound).sum() <= 2
    assert is_called(analyse(simulate(theta=0.3, regulatory_fraction=1).counts, min_effect=1.5)).mean() > 0.95


def test_unobserved_allele_is_not_tested():
    counts = simulate(variants=50).counts
    counts = ReporterCounts(scale_counts(counts.dna, 7, alt=0), scale_counts(counts.rna, 7, alt=0))
    for values in analyse(counts).values():
        assert np.flatnonzero(np.isnan(values)).tolist() == [7]


def test_rare_allele_absent_from_shallow_dna_is_not_significant():
    columns = analyse(simulate(maf=1e-5, dna_reads=30, rna_reads=1e7, concentration=np.inf).counts)
    assert np.nanmin(columns["p_value"]) > 0.5


def test_diagnostics_report_summed_barcodes_single_replicates_and_small_libraries():
    texts = join_diagnostics(fit_library(simulate(variants=9, dna_replicates=1).counts))
    for phrase in (
        "summed over any barcodes",
        "The DNA has one replicate",
        "only 9 variants",
    ):
        assert phrase in texts


@st.composite
def generate_counts(draw):
    rows, reads = draw(st.integers(1, 6)), st.sampled_from([0, 0, 1, 2, 9, 300, 10**5, 10**9])
    allele_counts = (draw(arrays(np.int64, (2, rows, draw(st.integers(1, 3))), elements=reads)) for _ in "12")
    numbers = draw(st.none() | arrays(np.int64, (rows, 2), elements=st.integers(0, 50)))
    return ReporterCounts(*(build_matrix(*pair) for pair in allele_counts), barcodes_per_allele=numbers)


@pytest.mark.filterwarnings("error")
@given(generate_counts().filter(lambda counts: has_reads(counts).any()), st.booleans())
def test_arbitrary_counts_give_consistent_columns(counts, with_control):
    columns = analyse(counts, np.arange(len(counts)) < with_control)
    tested = has_reads(counts) & has_both_alleles(counts.totals)
    columns = {name: values[tested] for name, values in columns.items()}
    assert all(np.isfinite(values).all() for values in columns.values())
    assert np.all(
        (columns["log2_low"] <= columns["log2_effect"]) & (columns["log2_effect"] <= columns["log2_high"])
    )
    assert np.all(
        (columns["p_value"] >= 0) & (columns["p_value"] <= columns["q_value"]) & (columns["q_value"] <= 1)
    )
