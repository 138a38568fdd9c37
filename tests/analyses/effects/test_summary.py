import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from birdbin.analyses.effects.follow_up import run_signed_rank_test
from birdbin.errors import InvalidInputError
from tests.analyses.reporter_frames import build_effects, get_diagnostic_text, run_analysis, simulate_table

TABLE = simulate_table(build_effects())


def test_valid_experiment_has_no_problems():
    result = run_analysis("effects", TABLE)
    counts = result.summary["counts"]

    assert result.summary["headline"].startswith(
        f"{counts['called']} of 200 tested variants show an allelic effect"
    )
    assert {finding["level"] for finding in result.summary["findings"]} <= {"note", "ok"}
    assert counts["called"] + counts["no_effect"] + counts["undecided"] == 200
    assert [sample["noise"] for sample in result.summary["samples"]] == pytest.approx(
        [1, 1, 5, 5, 5, 5], rel=0.3
    )
    assert "lower bound" in get_diagnostic_text(result, "self-check", "ok")


def test_swapped_replicate_is_first_diagnostic_and_in_headline():
    summary = run_analysis("effects", TABLE.with_columns(rna3_ref="rna3_alt", rna3_alt="rna3_ref")).summary
    assert summary["findings"][0]["text"].startswith("Ref and alt seem to be swapped in rna3,")
    assert "problem" in summary["headline"]


def test_empty_replicate_is_reported_and_leaves_calls_unchanged():
    result = run_analysis("effects", TABLE.with_columns(rna5_ref=0, rna5_alt=0), method="bird-published")
    assert "no reads in rna5." in get_diagnostic_text(result, "samples")
    assert result.table["call"].equals(run_analysis("effects", TABLE, method="bird-published").table["call"])


def test_verdict_distinguishes_no_effect_from_low_depth():
    deep, shallow = (
        run_analysis("effects", simulate_table(np.zeros(200), reads=reads)) for reads in (5000, 10)
    )
    assert deep.summary["counts"]["no_effect"] > 150
    assert shallow.summary["counts"]["undecided"] == 200
    assert "For 200 there are too few reads" in get_diagnostic_text(shallow, "power", "note")


def test_posterior_threshold_is_not_described_as_fdr():
    result = run_analysis("effects", TABLE, method="bird-published")
    assert "not a false discovery rate" in get_diagnostic_text(result, "threshold")
    assert "false discovery" not in result.summary["headline"]


def test_binomial_test_of_overdispersed_replicates_is_a_problem():
    result = run_analysis("effects", TABLE, method="fisher")
    assert "binomial variance only" in get_diagnostic_text(result, "method", "problem")
    assert "of the calls here would be false" in get_diagnostic_text(result, "self-check", "problem")


def test_global_shift_is_reported_and_removed_unless_center_is_none():
    table = simulate_table(build_effects() + 0.4)
    uncentred, centred = (
        run_analysis("effects", table, **options) for options in ({"center": "none"}, {"controls": "v1??"})
    )
    default = run_analysis("effects", table)

    assert default.summary["median_effect"] == pytest.approx(0, abs=0.05)
    assert "a shift of +0.4" in get_diagnostic_text(default, "shift", "note")
    assert uncentred.summary["median_effect"] == pytest.approx(0.4, abs=0.05)
    assert "negative controls" in get_diagnostic_text(uncentred, "median effect", "note")
    assert centred.summary["median_effect"] == pytest.approx(0, abs=0.05)
    assert "of 100 tested negative controls" in get_diagnostic_text(centred, "controls", "ok")


def test_follow_up_tests_match_scipy():
    frequency = np.where(np.arange(200) % 4 < 1 + 2 * (np.arange(200) < 30), 0.95, 0.3)
    result = run_analysis("effects", TABLE.with_columns(af=frequency), frequency_column="af")
    direction, rarity = result.summary["follow_up"].values()
    called = result.table.filter(verdict="effect")["log2_effect"]

    assert direction["p_value"] == pytest.approx(stats.wilcoxon(called).pvalue)
    assert rarity["table"] == [[23, 7], [42, 128]]
    assert rarity["p_value"] == pytest.approx(stats.fisher_exact(rarity["table"]).pvalue)
    assert "higher among uncommon variants" in get_diagnostic_text(result, "rarity")


@given(
    st.lists(st.integers(-9, 9).filter(bool), min_size=2, max_size=9)
    | st.lists(st.integers(-30, 40).filter(bool), min_size=51)
)
def test_signed_ranks_match_scipy_with_ties(values):
    assert run_signed_rank_test(np.array(values, float))[1] == pytest.approx(stats.wilcoxon(values).pvalue)


def test_missing_frequencies_are_excluded_and_invalid_ones_rejected():
    def run_with_first_frequency(value):
        table = TABLE.with_columns(af=pl.Series([value] + ["0.2"] * 199))
        return run_analysis("effects", table, method="ratio", frequency_column="af")

    assert np.sum(run_with_first_frequency("NA").summary["follow_up"]["rarity"]["table"]) == 199
    with pytest.raises(InvalidInputError, match="af is '12%' for v0"):
        run_with_first_frequency("12%")
    with pytest.raises(InvalidInputError, match="no column 'af'"):
        run_analysis("effects", TABLE, frequency_column="af")
