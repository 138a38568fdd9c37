from dataclasses import replace

import numpy as np
import pytest

from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.empirical_bayes.assay import restore_contrast
from tests.models.bird.empirical_bayes.libraries import (
    analyse,
    compute_rejection_rate,
    draw,
    fit_and_serialize,
    fit_library,
    is_called,
    join_diagnostics,
    scale_counts,
    simulate,
)


def compute_inflation(reads, concentration):
    return 1 + (reads - 1) / (concentration + 1)


@pytest.mark.parametrize(("dna", "rna"), [(3, 3), (2, 40), (1, 3), (3, 1)])
def test_variance_inflation_factors_are_recovered(dna, rna):
    truth = simulate(variants=2000, dna_replicates=dna, rna_replicates=rna, dna_concentration=500)
    dispersion = fit_and_serialize(truth.counts)["noise"]
    assert dispersion["dna"]["multiple"] == pytest.approx(compute_inflation(6000 / dna, 500), rel=0.15)
    assert dispersion["rna"]["multiple"] == pytest.approx(compute_inflation(6000 / rna, 400), rel=0.15)
    assert (dispersion["dna"]["replicated"], dispersion["rna"]["replicated"]) == (dna > 1, rna > 1)


@pytest.mark.parametrize("replicates", [1, 3])
def test_depth_independent_variance_is_calibrated(replicates):
    rng = np.random.default_rng(0)
    reads = np.rint(rng.lognormal(8, 1, (2000, 1))).astype(int)
    rna = draw(rng, reads, rng.normal(0, 0.1, (2000, replicates)))
    columns = analyse(ReporterCounts(draw(rng, reads, np.zeros((2000, 2))), rna))
    for rows in (reads[:, 0] < 1500, reads[:, 0] > 6000):
        assert 0.02 < compute_rejection_rate(columns, rows) < 0.08


def test_overdispersed_replicate_is_no_worse_than_omitting_it():
    rng = np.random.default_rng(0)
    dna = draw(rng, 5000, np.zeros((1000, 2)))
    rna = draw(rng, 5000, rng.normal(0, [0.05, 0.05, 0.05, 0.6], (1000, 4)))
    included, excluded = (analyse(ReporterCounts(dna, reads)) for reads in (rna, rna.select([0, 1, 2])))
    assert included["log2_ratio"].std() < 1.05 * excluded["log2_ratio"].std()
    assert compute_rejection_rate(included) < 0.07


def test_very_unequal_depths_use_the_unreplicated_estimator():
    rng = np.random.default_rng(0)
    rna = draw(rng, np.array([4000, 10]), rng.normal(0, 0.1, (2000, 2)))
    counts = ReporterCounts(draw(rng, 5000, np.zeros((2000, 2))), rna)
    assert 0.03 < compute_rejection_rate(analyse(counts)) < 0.07
    assert "much deeper than the others" in join_diagnostics(fit_library(counts))


def test_unequal_depths_do_not_imply_unequal_replicate_factors():
    rng = np.random.default_rng(0)
    rna = draw(rng, np.array([20_000, 100]), rng.normal(0, 0.2, (2000, 2)))
    stored = fit_and_serialize(ReporterCounts(draw(rng, 5000, np.zeros((2000, 2))), rna))
    assert max(stored["noise"]["rna"]["shares"]) < 1.1


def test_depth_independent_variance_of_unreplicated_dna_is_calibrated():
    rng = np.random.default_rng(0)
    reads = np.rint(rng.lognormal(8, 1, (2000, 1))).astype(int)
    dna, rna = draw(rng, reads, rng.normal(0, 0.15, (2000, 1))), draw(rng, reads, np.zeros((2000, 3)))
    assert 0.02 < compute_rejection_rate(analyse(ReporterCounts(dna, rna))) < 0.07


@pytest.mark.parametrize(("overdispersed", "field"), [("dna", "dna_concentration"), ("rna", "concentration")])
def test_unreplicated_dispersion_is_attributed_to_the_more_variable_library(overdispersed, field):
    truth = simulate(maf=0.02, dna_replicates=1, rna_replicates=1, **{"concentration": np.inf, field: 100})
    dispersion = fit_and_serialize(truth.counts)["noise"]
    assert [library for library in dispersion if dispersion[library]["multiple"] > 1] == [overdispersed]
    assert is_called(analyse(truth.counts))[~truth.regulatory].sum() <= 2


def test_unreplicated_dispersion_is_shared_when_both_libraries_have_it():
    parameters = {"concentration": 100, "dna_concentration": 100, "dna_reads": 30_000, "rna_reads": 30_000}
    truth = simulate(variants=2000, maf=0.02, theta=4, dna_replicates=1, rna_replicates=1, **parameters)
    assert all(library["multiple"] > 150 for library in fit_and_serialize(truth.counts)["noise"].values())
    assert compute_rejection_rate(analyse(truth.counts), ~truth.regulatory) < 0.065


def test_shallow_dna_does_not_hide_unreplicated_rna_dispersion():
    reads = {"dna_reads": 100, "rna_reads": 30_000, "dna_replicates": 1, "rna_replicates": 1}
    truth = simulate(variants=2000, maf=0.1, theta=4, concentration=100, **reads)
    assert compute_rejection_rate(analyse(truth.counts), ~truth.regulatory) < 0.08


def test_diagnostic_distinguishes_sparse_replicates_from_one_replicate():
    counts = simulate().counts
    counts = replace(counts, rna=scale_counts(counts.rna, np.s_[100:, 1:], ref=0, alt=0))
    texts = join_diagnostics(fit_library(counts))
    assert "only one replicate of the RNA" in texts
    assert "The RNA has one replicate" not in texts


def test_one_outlier_replicate_is_not_called():
    counts = simulate(regulatory_fraction=0).counts
    counts = replace(counts, rna=scale_counts(counts.rna, (0, 1), alt=20))
    assert not is_called(analyse(counts))[0]


def test_paired_replicates_cancel_shared_variance():
    rng = np.random.default_rng(0)
    shared = rng.normal(0, 0.15, (1000, 4))
    dna, rna = (draw(rng, 5000, shared + rng.normal(0, 0.1, shared.shape)) for _ in "12")
    counts = ReporterCounts(dna, rna, paired=True)
    assert fit_and_serialize(counts)["pairing"] == pytest.approx(0.675, abs=0.04)
    assert 0.03 < compute_rejection_rate(analyse(counts)) < 0.07
    assert fit_and_serialize(replace(counts, rna=rna.take(slice(None, None, -1))))["pairing"] == 0


def test_rows_with_fewer_replicates_have_larger_variance():
    counts = simulate(rna_replicates=4).counts
    counts = replace(counts, rna=scale_counts(counts.rna, np.s_[:100, 1:], ref=0, alt=0))
    variance = restore_contrast(fit_and_serialize(counts), counts).variances[1]
    assert variance[:100].mean() / variance[100:].mean() == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("replicates", [1, 3, 10])
@pytest.mark.parametrize("maf", [0.0001, 0.001, 0.008])
def test_bursts_of_a_very_rare_allele_are_not_called(maf, replicates):
    truth = simulate(
        maf=maf, concentration=125, dna_reads=1e5, rna_reads=1e5, dna_replicates=1, rna_replicates=replicates
    )
    assert is_called(analyse(truth.counts))[~truth.regulatory].sum() <= 3


def test_single_variant_library_is_calibrated():
    counts = simulate(variants=300, regulatory_fraction=0, concentration=150).counts
    p_values = np.array([analyse(counts.take([row]))["p_value"][0] for row in range(300)])
    assert 0.01 < np.mean(p_values < 0.05) < 0.09
