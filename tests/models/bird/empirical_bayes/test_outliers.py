from dataclasses import replace

import pytest

from birdbin.models.bird.empirical_bayes.assay import restore_contrast
from tests.models.bird.empirical_bayes.libraries import (
    analyse,
    compute_fdp,
    fit_and_serialize,
    fit_library,
    is_called,
    join_diagnostics,
    scale_counts,
    simulate,
    with_outliers,
)
from validation.effects_calibration import RandomExperiment

LOW_POWER_DESIGN = {"variants": 2000, "maf": 0.1, "concentration": 125}


@pytest.mark.parametrize(("replicates", "theta"), [(2, 0.4), (3, 0.5)])
@pytest.mark.parametrize("fold", [0, 5, 50])
def test_outliers_reduce_power_only_for_affected_variants(replicates, theta, fold):
    truth = simulate(rna_replicates=replicates, theta=theta, **LOW_POWER_DESIGN)
    counts = with_outliers(truth.counts, fold=fold)
    affected = (counts.rna.total != truth.counts.rna.total).any(1)
    clean, contaminated = is_called(analyse(truth.counts)), is_called(analyse(counts))
    assert contaminated[truth.regulatory & ~affected].mean() > clean[truth.regulatory].mean() - 0.08 > 0.5
    assert contaminated[affected & ~truth.regulatory].sum() <= 1


def test_outlier_rate_is_estimated_and_reported():
    counts = simulate(variants=2000).counts
    assert fit_and_serialize(counts)["noise"]["rna"]["wild"] == 0
    fit = fit_library(with_outliers(counts))
    assert fit.serialize_hyperparameters()["noise"]["rna"]["wild"] == pytest.approx(0.01, rel=0.25)
    assert "jackpots" in join_diagnostics(fit)


def test_jackpots_in_both_replicates_are_not_called_at_the_outlier_rate():
    counts = with_outliers(simulate(variants=2000, rna_replicates=2, regulatory_fraction=0).counts)
    counts = replace(counts, rna=scale_counts(counts.rna, 0, alt=5))
    assert not is_called(analyse(counts)).any()


def test_hyperparameters_stored_without_outlier_keys_are_restored():
    counts = simulate(variants=50).counts
    stored = fit_and_serialize(counts)
    for dispersion in stored["noise"].values():
        for name in ("wild", "sizes", "most_uneven", "suspect_departures"):
            del dispersion[name]
    assert not restore_contrast(stored, counts).numerator.is_flagged.any()


def test_jackpots_in_a_single_replicate_are_not_called():
    truth = simulate(rna_replicates=1, theta=0.5, both_directions=True)
    counts = with_outliers(truth.counts, 0.02)
    columns = analyse(counts)
    assert compute_fdp(columns, truth.regulatory) < 0.12
    assert is_called(columns)[truth.regulatory].mean() > 0.85
    assert "as PCR jackpots do" in join_diagnostics(fit_library(counts))


@pytest.mark.parametrize("maf", [0.5, 0.05])
def test_large_effects_in_a_single_replicate_are_not_jackpots(maf):
    truth = simulate(rna_replicates=1, maf=maf, theta=5, both_directions=True)
    assert fit_library(truth.counts).jackpot_count == 0


def test_jackpots_are_detected_where_highly_active_elements_outnumber_them():
    experiment = RandomExperiment(0, 800, 2, 1, 1000, 0.5, 10_000, "none", 1, 0, 30, "outliers", 0, "both")
    assert fit_library(experiment.simulate().counts).jackpot_count >= 10
