import json
from dataclasses import replace

import numpy as np
import pytest

from birdbin.data.variants import BarcodeCounts, ReporterCounts
from birdbin.models.bird.empirical_bayes.conditions import fit_difference, restore_difference_posterior
from birdbin.models.calling import call_fitted
from birdbin.simulation.reporter import simulate_conditions
from tests.models.bird.empirical_bayes.libraries import (
    TEST,
    analyse,
    build_design,
    compute_fdp,
    compute_rejection_rate,
    draw,
    drop_barcodes,
    is_called,
)

for_each_design = pytest.mark.parametrize("shared", [True, False])


def compare(control, treated, shared):
    fit = fit_difference(control, treated, shared, TEST, np.zeros(len(control), bool))
    return call_fitted(fit, np.ones(len(control), bool), TEST), fit.serialize_hyperparameters()


@for_each_design
@pytest.mark.parametrize(
    "changes", [{}, {"dna_replicates": 1, "rna_replicates": 1}, {"maf": 0.01, "theta": 8}, {"barcodes": 8}]
)
def test_differences_are_detected_at_the_nominal_fdr(shared, changes):
    control, truth = simulate_conditions(
        build_design(**{"variants": 2000, "theta": 0.35} | changes), shared_dna=shared
    )
    columns, _ = compare(control, truth.counts, shared)
    assert is_called(columns)[truth.regulatory].mean() > 0.85
    assert compute_fdp(columns, truth.regulatory) < 0.1
    assert 0.02 < compute_rejection_rate(columns, ~truth.regulatory) < 0.08


def test_shared_dna_cancels_at_any_depth():
    control, truth = simulate_conditions(build_design(dna_reads=12, theta=0.5))
    assert is_called(compare(control, truth.counts, True)[0])[truth.regulatory].mean() > 0.95


@for_each_design
def test_constant_effect_at_tenfold_different_depth_is_null(shared):
    rng = np.random.default_rng(0)
    effect = np.where(np.arange(1500) < 700, 1.5, 0)[:, None]
    libraries = [draw(rng, 3000, np.zeros((1500, 2))) for _ in "12"]
    control = ReporterCounts(libraries[0], draw(rng, 3000, rng.normal(effect, 0.05, (1500, 3))))
    treated = ReporterCounts(libraries[not shared], draw(rng, 300, rng.normal(effect, 0.05, (1500, 3))))
    columns, _ = compare(control, treated, shared)
    assert compute_rejection_rate(columns, slice(700)) < 0.07
    assert np.median(columns["log2_effect_treated"][:700]) == pytest.approx(1.5 / np.log(2), abs=0.05)


@for_each_design
@pytest.mark.parametrize("maf", [0.4, 0.004])
def test_condition_effects_match_separate_analyses(shared, maf):
    control, truth = simulate_conditions(build_design(variants=400, maf=maf), shared_dna=shared)
    columns, alone = compare(control, truth.counts, shared)[0], analyse(truth.counts)
    for name in ("log2_effect", "log2_low", "log2_high"):
        assert np.nanmean(np.abs(columns[f"{name}_treated"] - alone[name])) < 0.02


@for_each_design
def test_swapping_conditions_flips_the_sign(shared):
    control, truth = simulate_conditions(build_design(variants=300), shared_dna=shared)
    forward, backward = compare(control, truth.counts, shared)[0], compare(truth.counts, control, shared)[0]
    np.testing.assert_allclose(backward["log2_effect"], -forward["log2_effect"], atol=1e-5)
    np.testing.assert_allclose(backward["q_value"], forward["q_value"], atol=1e-5)


def test_barcodes_are_matched_between_files_in_any_order():
    control, truth = simulate_conditions(build_design(variants=200, barcodes=6, barcode_sd=0.5))
    barcodes = truth.counts.barcodes
    order = np.random.default_rng(0).permutation(len(barcodes.oligo))
    renamed = BarcodeCounts(
        999 - barcodes.oligo[order],
        barcodes.dna[order],
        barcodes.rna[order],
        999 - barcodes.ref_oligo,
        999 - barcodes.alt_oligo,
    )
    columns, stored = compare(control, replace(truth.counts, barcodes=renamed), True)
    assert stored["source"] == "barcodes"
    np.testing.assert_allclose(
        columns["p_value"], compare(control, truth.counts, True)[0]["p_value"], atol=1e-6
    )


@for_each_design
@pytest.mark.parametrize("barcodes", [None, 6])
def test_posterior_is_restored_from_stored_json_and_one_row(shared, barcodes):
    control, truth = simulate_conditions(build_design(variants=200, barcodes=barcodes), shared_dna=shared)
    columns, stored = compare(control, truth.counts, shared)
    row = columns["p_value"].argmin()
    values = {name: values[row] for name, values in columns.items()}
    rows = (drop_barcodes(counts.take([row])) for counts in (control, truth.counts))
    grid, density = restore_difference_posterior(
        json.loads(json.dumps(stored, allow_nan=False)), *rows, values
    )
    assert density[grid < values["log2_effect"]].sum() * (grid[1] - grid[0]) == pytest.approx(0.5, abs=0.02)
