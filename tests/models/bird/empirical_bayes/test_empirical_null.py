import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import birdbin
from birdbin.analyses.effects.table import build_replicates_table
from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.models.bird.empirical_bayes.centring import estimate_library_shift
from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.empirical_bayes.null_scale import estimate_null_scale
from birdbin.models.differential import call_changes
from tests.models.bird.empirical_bayes.libraries import TEST, analyse, compute_fdp, draw, is_called
from validation.effects_calibration import MAX_FAMILY_FDP, score_experiments
from validation.effects_scores import score_method
from validation.real_null_data import partition_barcodes, sum_barcodes


def draw_effects(rng, size, fraction, magnitude):
    return (rng.random(size) < fraction) * rng.choice([-magnitude, magnitude], size)


def draw_counts(rng, log_odds, replicates=3):
    rna = draw(rng, 2000, log_odds[:, None] + rng.normal(0, 0.08, (len(log_odds), replicates)))
    return ReporterCounts(draw(rng, 2000, np.zeros((len(log_odds), 3))), rna)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0, 50), st.floats(0, 0.4), st.floats(6, 200))
def test_null_scale_is_recovered_beside_large_effects(excess, fraction, magnitude):
    rng = np.random.default_rng(0)
    z_scores = np.sqrt(1 + excess) * (rng.normal(size=2000) + draw_effects(rng, 2000, fraction, magnitude))
    assert 1 + estimate_null_scale(z_scores).estimate_excess() == pytest.approx(1 + excess, rel=0.25)


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        (lambda rng: 0.1 + draw_effects(rng, 1000, 0.1, 0.7), 0.1),
        (lambda rng: -0.3 + draw_effects(rng, 1000, 0.1, 0.7), -0.3),
        (lambda rng: 0.1 + 0.2 * rng.standard_t(4, 1000), 0.1),
        (lambda rng: np.zeros(1000), 0),
        (lambda rng: np.full(1000, -0.69), 0),
        (lambda rng: rng.uniform(-0.55, -0.05, 1000), 0),
        (lambda rng: -0.2 * (rng.random(1000) < 0.3), 0),
        (lambda rng: -0.2 * (rng.random(1000) < 0.5), 0),
        (lambda rng: -0.3 * (rng.random(1000) < 0.75), 0),
    ],
)
def test_only_a_shared_shift_near_zero_is_removed(effects, expected):
    rng = np.random.default_rng(0)
    estimates = Estimates.from_effects(rng.normal(effects(rng), 0.07), 0.07**2)
    assert estimate_library_shift(estimates) == pytest.approx(expected, abs=0.025)


def test_barcode_effects_that_differ_between_conditions_are_not_called():
    rng = np.random.default_rng(0)
    change = draw_effects(rng, 600, 0.1, 2.5)
    control = draw_counts(rng, 0.15 * rng.standard_t(5, 600))
    treated = ReporterCounts(control.dna, draw_counts(rng, 0.15 * rng.standard_t(5, 600) + change).rna)
    columns = call_changes(control, treated, True, TEST)
    assert compute_fdp(columns, change != 0) < 0.08
    assert is_called(columns)[change != 0].mean() > 0.9


def test_headline_names_the_input_that_would_recover_calls():
    rng = np.random.default_rng(0)
    counts = draw_counts(rng, rng.normal(0, 0.3, 300))
    table = build_replicates_table(birdbin.simulate(variants=300).table["variant"], _label(counts)).collect()
    default, declared = birdbin.effects(table).summary, birdbin.effects(table, barcodes="none").summary
    assert default["counts"]["called"] == 0
    assert "counts for each barcode" in default["headline"]
    assert declared["counts"]["called"] > 100
    assert "barcode" not in declared["headline"]


def _label(counts):
    dna, rna = (
        type(reads)(reads.ref, reads.alt, tuple(f"{prefix}{index}" for index in range(3)))
        for prefix, reads in (("dna", counts.dna), ("rna", counts.rna))
    )
    return ReporterCounts(dna, rna)


def test_declaring_no_barcodes_contradicts_barcode_counts():
    with pytest.raises(InvalidInputError, match="barcodes is none, but"):
        birdbin.effects(birdbin.simulate(variants=20, barcodes=4).table, barcodes="none")


def test_overdispersion_of_one_dna_replicate_is_not_taken_for_barcodes():
    rng = np.random.default_rng(0)
    effects = draw_effects(rng, 800, 0.1, 0.9)
    counts = ReporterCounts(draw(rng, 2000, rng.normal(0, 0.2, (800, 1))), draw_counts(rng, effects).rna)
    columns = analyse(counts)
    assert "barcode_df" not in columns
    assert compute_fdp(columns, effects != 0) < 0.1
    assert is_called(columns)[effects != 0].mean() > 0.75


@pytest.mark.usefixtures("shared")
def test_partitioned_real_barcodes_hold_the_fdr_when_summed():
    scores = score_method(sum_barcodes(partition_barcodes("HepG2", 1, min_barcodes=20, sizes=(1, 3))))
    assert scores.fdr <= 0.15
    assert scores.sensitivity >= 0.5


def test_random_experiments_hold_the_fdr():
    scores = score_experiments(range(20_000, 20_040)).values()
    assert np.mean([score.fdr for score in scores]) <= MAX_FAMILY_FDP
    assert np.mean([score.sensitivity for score in scores]) > 0.2
