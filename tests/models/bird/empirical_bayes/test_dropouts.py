from dataclasses import replace

import numpy as np
import pytest

from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.empirical_bayes.assay import restore_contrast, restore_posterior
from birdbin.models.bird.empirical_bayes.conditions import fit_difference
from birdbin.models.calling import call_fitted, has_reads
from tests.models.bird.empirical_bayes.libraries import (
    TEST,
    analyse,
    fit_and_serialize,
    fit_library,
    is_called,
    join_diagnostics,
    scale_counts,
    simulate,
    swap_alleles,
    with_outliers,
)

DESIGN = {"variants": 2000, "maf": 0.2, "concentration": 125, "theta": 0.35}


@pytest.mark.parametrize("replicates", [1, 2, 3, 6])
@pytest.mark.parametrize("rate", [0.01, 0.1, 0.3])
def test_dropouts_preserve_fdr_and_sensitivity(replicates, rate):
    truth = simulate(rna_replicates=replicates, **DESIGN)
    counts = with_outliers(truth.counts, rate, fold=0)
    calls = is_called(columns := analyse(counts))
    has_intact_replicate = (counts.rna.total == truth.counts.rna.total).any(1)
    assert calls[truth.regulatory & has_intact_replicate].mean() > 0.7
    assert (~truth.regulatory[calls]).mean() < 0.1
    assert (columns["p_value"][~truth.regulatory] < 0.05).mean() < 0.07


def test_dropout_rate_is_estimated_and_reported_by_library_type():
    fit = fit_library(with_outliers(simulate(dna_replicates=3, **DESIGN).counts, 0.05, fold=0))
    assert list(fit.serialize_hyperparameters()["dropouts"]) == ["rna"]
    assert fit.serialize_hyperparameters()["dropouts"]["rna"]["rate"] == pytest.approx(0.05, rel=0.15)
    assert "dropout" in join_diagnostics(fit)


@pytest.mark.parametrize(
    "design", [{"maf": 0.002, "dna_reads": 10**5, "rna_reads": 10**5}, {"rna_reads": 40}]
)
def test_zeros_of_a_rare_allele_are_not_dropouts(design):
    counts = simulate(**DESIGN | {"rna_replicates": 4} | design).counts
    assert (counts.rna.alt == 0).mean() > 0.05
    assert fit_and_serialize(counts)["dropouts"] == {}


def test_allele_absent_from_all_replicates_is_called():
    counts = with_outliers(simulate(rna_replicates=5, **DESIGN).counts, 0.03, fold=0)
    counts = replace(counts, rna=scale_counts(counts.rna, 0, alt=0))
    assert analyse(counts)["call"][0] == -1


def test_p_values_are_invariant_to_allele_labels():
    counts = with_outliers(simulate(rna_replicates=2, **DESIGN).counts, 0.2, fold=0)
    assert analyse(swap_alleles(counts))["p_value"] == pytest.approx(
        analyse(counts)["p_value"], 1e-4, nan_ok=True
    )


def test_restored_posterior_masks_the_same_replicates():
    counts = with_outliers(simulate(rna_replicates=3, **DESIGN).counts, 0.1, fold=0)
    stored, columns = fit_and_serialize(counts), analyse(counts)
    row = np.flatnonzero(((counts.rna.alt == 0).sum(1) == 1) & counts.rna.ref.all(1))[0]
    variant_counts = ReporterCounts(counts.dna.take([row]), counts.rna.take([row]))
    assert restore_contrast(stored, variant_counts).numerator.df == [1]
    effects, density = restore_posterior(stored, variant_counts, {})
    below = np.cumsum(density * np.gradient(effects))
    assert np.interp(0.975, below, effects) == pytest.approx(columns["log2_high"][row], abs=0.03)


@pytest.mark.parametrize("shared_dna", [True, False])
def test_dropouts_are_not_differential_effects(shared_dna):
    counts = simulate(**DESIGN | {"dna_replicates": 4, "rna_replicates": 4}).counts
    counts = with_outliers(counts, 0.15, fold=0)
    control, treated = (
        ReporterCounts(counts.dna.select([0, 1] if shared_dna else indices), counts.rna.select(indices))
        for indices in ([0, 1], [2, 3])
    )
    rows = has_reads(control) & has_reads(treated)
    fit = fit_difference(control.take(rows), treated.take(rows), shared_dna, TEST, np.zeros(rows.sum(), bool))
    assert is_called(call_fitted(fit, rows, TEST)).sum() <= 1


def test_dropouts_in_a_shallow_single_replicate_are_not_called():
    counts = simulate(rna_replicates=1, rna_reads=60, regulatory_fraction=0).counts
    assert not is_called(analyse(with_outliers(counts, 0.05, fold=0))).any()


def test_zeros_from_large_effects_in_a_shallow_single_replicate_are_not_dropouts():
    counts = simulate(rna_replicates=1, rna_reads=60, theta=0.04).counts
    assert (counts.rna.alt == 0).sum() > 10
    assert fit_and_serialize(counts)["dropouts"] == {}
