import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import birdbin
from birdbin.analyses.registry import ANALYSES

DESIGN = {"study": "compare-imbalance", "variants": 1500, "depth": 150, "null_shape": 200, "strength": 0.25}


def count_calls(table):
    calls = table.filter(pl.col("call") != "none")
    return len(calls.filter(pl.col("true_state") != 0)), len(calls.filter(true_state=0))


def split_samples(counts, condition):
    frames = counts.filter(condition=condition).partition_by("sample")
    return [frame.drop("sample", "individual", "condition") for frame in frames]


@pytest.fixture(scope="module")
def counts():
    return birdbin.simulate(**DESIGN, replicates=2).table


@pytest.fixture(scope="module")
def result(counts):
    return birdbin.compare_imbalance(counts)


def test_changes_are_called_and_estimated(result):
    true_calls, false_calls = count_calls(result.table)
    assert true_calls > 120
    assert false_calls <= 0.08 * true_calls
    assert result.summary["dispersion_source"] == "replicates"
    up = result.table.filter(true_state=1)
    assert up["log2_effect"].mean() == pytest.approx(np.log2(3), abs=0.1)
    assert up["fraction_treated"].mean() == pytest.approx(0.74, abs=0.02)
    assert "One condition against the other" in birdbin.report(result)


def test_lists_of_files_are_replicates(counts, result):
    table = birdbin.compare_imbalance(
        split_samples(counts, "control"), split_samples(counts, "treated")
    ).table
    assert_frame_equal(table.select("log2_effect", "p_value"), result.table.select("log2_effect", "p_value"))


@pytest.mark.parametrize(
    "options", [{"control": "treated"}, {"contrast": ["condition", "control", "treated"]}]
)
def test_the_direction_can_be_reversed(counts, result, options):
    reversed_effects = birdbin.compare_imbalance(counts, **options).table["log2_effect"]
    assert np.allclose(reversed_effects, -result.table["log2_effect"])


def test_one_sample_a_side_takes_its_variance_from_unchanged_sites(counts):
    result = birdbin.compare_imbalance(
        split_samples(counts, "control")[0], split_samples(counts, "treated")[0]
    )
    true_calls, false_calls = count_calls(result.table)
    assert result.summary["dispersion_source"] == "unchanged rows"
    assert true_calls > 90
    assert false_calls <= 0.1 * true_calls


def test_large_changes_at_a_uniform_depth_are_not_taken_for_variance():
    counts = birdbin.simulate(**DESIGN | {"variants": 5000, "strength": 0.4}, replicates=1).table
    assert count_calls(birdbin.compare_imbalance(counts, copy_number="diploid").table)[0] > 430


def test_changes_of_bias_and_copy_number_are_not_called():
    counts = birdbin.simulate(**DESIGN, replicates=2, null_fraction=1, gained_fraction=0.2).table
    is_treated = pl.col("condition") == "treated"
    biased = counts.with_columns(
        ref_count=(pl.col("ref_count") * (1 + 0.5 * is_treated)).round().cast(pl.Int64)
    )
    assert birdbin.compare_imbalance(biased).summary["counts"]["called"] <= 2
    assert birdbin.compare_imbalance(biased, copy_number="diploid").summary["counts"]["called"] > 100


def test_individuals_are_paired_by_sample_name_and_regions_ignore_direction():
    counts = birdbin.simulate(
        **DESIGN | {"variants": 600}, individuals=4, heterozygosity=1, replicates=1
    ).table
    is_flipped = pl.col("individual").str.contains("[24]") & (pl.col("pos") <= 3e6)
    counts = counts.with_columns(
        ref_count=pl.when(is_flipped).then("alt_count").otherwise("ref_count"),
        alt_count=pl.when(is_flipped).then("ref_count").otherwise("alt_count"),
        sample="individual",
        gene=pl.col("pos").cast(pl.String),
    )
    files = [frame.drop("condition", "individual") for frame in counts.partition_by("condition")]
    result = birdbin.compare_imbalance(*files, region_column="gene", copy_number="diploid")
    is_changed, is_shared = result.table["true_state"] != 0, result.table["pos"] > 3e6
    assert result.summary["individual_count"] == 4
    assert (result.table.filter(is_changed & is_shared)["call"] != "none").mean() > 0.75
    assert (result.table.filter(is_changed & ~is_shared)["call"] != "none").mean() < 0.1
    assert (result.tables["regions"].filter(is_changed)["call"] != "none").mean() > 0.9
    assert len(ANALYSES["compare-imbalance"].get_row_detail(result, 0)["forest"]) == 4


def test_a_numeric_contrast_does_not_depend_on_its_unit(counts, result):
    names = counts["sample"].unique(maintain_order=True)
    sheet = pl.DataFrame({"sample": names, "dose": [0, 0, 50, 50]})
    table = birdbin.compare_imbalance(
        counts.drop("condition", "individual"), sample_sheet=sheet, design="~ dose", contrast="dose"
    ).table
    assert np.allclose(50 * table["log2_effect"], result.table["log2_effect"])
    assert np.allclose(table["q_value"], result.table["q_value"], atol=1e-4)


def test_a_few_sites_without_replicates_get_a_wide_null():
    control, treated = (
        pl.DataFrame({"id": ["a", "b"], "ref_count": [n, 0], "alt_count": [500, 9]}) for n in (500, 300)
    )
    result = birdbin.compare_imbalance(control, treated)
    assert result.table.select("status", "call").rows() == [("ok", "none"), ("one_allele_only", None)]


def test_unclear_or_unpaired_designs_are_refused(counts):
    with pytest.raises(birdbin.InvalidInputError, match="conditions of the samples"):
        birdbin.compare_imbalance(counts.drop("condition"))
    with pytest.raises(birdbin.InvalidInputError, match="within individuals"):
        birdbin.compare_imbalance(counts.with_columns(individual="condition"))
    with pytest.raises(birdbin.InvalidInputError, match="matches no sample"):
        birdbin.compare_imbalance(counts, control="mock")
