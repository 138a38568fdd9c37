import numpy as np
import pytest

from birdbin.analyses.effects.fit_diagnostics import build_fit_diagnostics
from birdbin.data.variants import ReporterCounts
from tests.models.bird.empirical_bayes.libraries import (
    analyse,
    compute_fdp,
    compute_rejection_rate,
    draw,
    drop_barcodes,
    fit_and_serialize,
    fit_library,
    from_barcodes,
    is_called,
    simulate,
)

BARCODE_DESIGN = {"barcodes": 8, "barcode_sd": 0.5, "theta": 0.1, "concentration": 5000}


def draw_barcode_means(barcodes, depth=30):
    rng = np.random.default_rng(barcodes)
    abundance = depth * rng.lognormal(0, 0.7, (500, 2, barcodes, 1)) * np.ones(3)
    return rng, abundance, abundance * rng.lognormal(0, 0.3, (500, 2, barcodes, 1))


def test_barcode_effects_inflate_fdr_only_if_declared_absent():
    truth = simulate(**BARCODE_DESIGN)
    controls = ~truth.regulatory & (np.arange(800) < 55)
    assert compute_fdp(analyse(drop_barcodes(truth.counts), barcodes="none"), truth.regulatory) > 0.4
    for counts, control_mask in [
        (truth.counts, None),
        (drop_barcodes(truth.counts, True), None),
        (drop_barcodes(truth.counts), controls),
        (drop_barcodes(truth.counts), None),
    ]:
        columns = analyse(counts, control_mask)
        assert compute_fdp(columns, truth.regulatory) < 0.1
        assert is_called(columns)[truth.regulatory].mean() > 0.8
        level = build_fit_diagnostics(fit_library(counts, control_mask))[0]["level"]
        assert level == ("ok" if counts.barcodes else "note")


def test_barcode_variance_is_estimated_from_barcodes_per_allele():
    stored = fit_and_serialize(drop_barcodes(simulate(**BARCODE_DESIGN).counts, True))
    assert np.sqrt(stored["barcode_variance"]) == pytest.approx(0.5 * np.log(2) * np.sqrt(2 / 8), rel=0.2)


def test_modelling_null_barcode_effects_costs_little_power():
    truth = simulate(barcodes=12, theta=0.7)
    call_counts = [
        is_called(analyse(counts)).sum() for counts in (truth.counts, drop_barcodes(truth.counts, True))
    ]
    assert min(call_counts) > 0.85 * is_called(analyse(drop_barcodes(truth.counts))).sum() > 40


@pytest.mark.parametrize("barcodes", [1, 2, 3, 5, 14])
@pytest.mark.parametrize("fold", [0, 30, 10_000])
def test_one_outlier_barcode_is_not_significant(barcodes, fold):
    rng, dna, rna = draw_barcode_means(14)
    dna[0, 1, barcodes:] = rna[0, 1, barcodes:] = 0
    rna[0, 1, 0] *= fold
    assert analyse(from_barcodes(rng.poisson(dna), rng.poisson(rna)))["p_value"][0] > 0.01


def test_unequal_allele_depth_does_not_bias_effects():
    rng, dna, rna = draw_barcode_means(30, depth=2)
    dna[:, 1] /= 4
    rna[:, 1] /= 4
    columns = analyse(from_barcodes(rng.poisson(dna), rng.poisson(5 * rna)))
    assert abs(columns["log2_ratio"].mean()) < 0.2 * columns["log2_ratio"].std()
    assert compute_rejection_rate(columns) < 0.075


def test_variance_shared_by_barcodes_within_a_replicate_is_included():
    rng, dna, rna = draw_barcode_means(20)
    rna *= rng.lognormal(0, 0.25, (500, 2, 1, 3))
    assert 0.02 < compute_rejection_rate(analyse(from_barcodes(rng.poisson(dna), rng.poisson(rna)))) < 0.08


@pytest.mark.parametrize("replicates", [1, 3])
def test_effects_are_centred_on_controls(replicates):
    rng = np.random.default_rng(0)
    rna = draw(rng, 2000, rng.normal(0.2, 0.08, (600, replicates)))
    counts = ReporterCounts(draw(rng, 2000, np.zeros((600, 3))), rna)
    assert np.median(analyse(counts, center="none")["log2_ratio"]) == pytest.approx(0.2 / np.log(2), abs=0.02)
    centred = analyse(counts, np.arange(600) < 60)
    assert np.median(centred["log2_ratio"]) == pytest.approx(0, abs=0.04)
    assert compute_rejection_rate(centred) < 0.08
    # Unless barcodes are ruled out, a single replicate gets their heavy tails, which is conservative.
    calibrated = centred if replicates > 1 else analyse(counts, np.arange(600) < 60, barcodes="none")
    assert 0.02 < compute_rejection_rate(calibrated) < 0.08
