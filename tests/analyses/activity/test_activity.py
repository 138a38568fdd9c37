"""``estimate_activity`` and the emVars of ``effects``, as a user calls them."""

import json

import numpy as np
import polars as pl
import pytest

import birdbin
from birdbin.analyses.registry import ANALYSES

LIBRARY = {"study": "activity", "variants": 1000, "rna_replicates": 3, "dna_replicates": 2, "theta": 4}
CONTROLS = {"negative_controls": "label=negative"}


@pytest.fixture(scope="module")
def sums():
    return birdbin.simulate(**LIBRARY, regulatory_fraction=0.2, both_directions=True, control_sd=0.2).table


def check_calls(table, min_sensitivity=0.95):
    truth, calls = np.sign(table["true_log2_effect"].to_numpy()), table["call"].to_numpy()
    signs = (calls == "up").astype(int) - (calls == "down")
    assert (signs == truth)[truth != 0].mean() >= min_sensitivity
    assert (signs != truth)[signs != 0].mean() < 0.08


def test_enhancers_and_silencers_are_found_from_sums(sums):
    result = birdbin.estimate_activity(sums, **CONTROLS)
    check_calls(result.table)
    assert result.table["element"].equals(sums["element"])
    assert result.table["is_control"].sum() == 200
    assert result.table.filter(true_theta=4)["log2_effect"].mean() == pytest.approx(2, abs=0.08)
    assert result.summary["tests"][0]["null"]["log2_sd"] == pytest.approx(0.2, abs=0.05)
    assert "200 negative controls" in birdbin.report(result)
    assert ANALYSES["estimate-activity"].get_row_detail(result, 3)["counts"][0]["Reads"] == sums["dna1"][3]
    json.dumps(result.summary, allow_nan=False)


def test_intervals_cover_and_a_jackpot_barcode_makes_no_call():
    counts = birdbin.simulate(**LIBRARY, barcodes=12, barcode_sd=0.6, control_sd=0).table
    is_jackpot = (pl.int_range(pl.len()) % 240 == 0) & (pl.col("label") == "candidate")
    counts = counts.with_columns(pl.col("^rna.$") * pl.when(is_jackpot).then(200).otherwise(1))
    table = birdbin.estimate_activity(counts, **CONTROLS).table
    check_calls(table)
    assert (
        0.92
        < table.select(pl.col("true_log2_effect").is_between("log2_low", "log2_high").mean()).item()
        < 0.99
    )
    assert table["barcode_count"].to_list() == [12] * 1000


def test_without_controls_the_inactive_mode_is_used_and_named():
    result = birdbin.estimate_activity(birdbin.simulate(**LIBRARY, regulatory_fraction=0.55).table)
    check_calls(result.table)
    notes = " ".join(item["text"] for item in result.summary["findings"])
    assert "inactive mode" in notes
    assert "column label has values such as negative" in notes


def add_condition(counts, factors):
    """Return `counts` as the condition mock, and as dex with three times the depth and `factors`."""
    generator, means = np.random.default_rng(0), counts["rna1"].to_numpy()[:, None] + 20.0
    reads = {
        "mock": generator.poisson(means * np.ones(3)),
        "dex": generator.poisson(3 * means * factors[:, None] * np.ones(3)),
    }
    columns = {f"{name}_rna{i + 1}": values[:, i] for name, values in reads.items() for i in range(3)}
    return counts.drop("^rna.$").with_columns(**columns, true_log2_effect=np.log2(factors))


@pytest.mark.parametrize(("options", "fraction"), [(CONTROLS, 0.8), ({}, 0.25)])
def test_a_contrast_is_the_change_relative_to_the_controls_or_the_majority(sums, options, fraction):
    is_changed = (sums["label"] == "candidate").to_numpy() & (np.arange(1000) < 1000 * fraction)
    counts = add_condition(sums, np.where(is_changed, 2.0, 1))
    table = birdbin.estimate_activity(counts, contrast="condition,dex,mock", **options).table
    check_calls(table)
    assert table.filter(is_changed)["log2_effect"].mean() == pytest.approx(1, abs=0.03)
    assert set(table["condition"]) == {"dex"}


def test_each_condition_has_its_rows(sums):
    result = birdbin.estimate_activity(add_condition(sums, np.ones(1000)), **CONTROLS)
    assert dict(result.table["condition"].value_counts().rows()) == {"mock": 1000, "dex": 1000}
    assert "Distribution: dex" in birdbin.report(result)


def test_missing_and_zero_counts_get_a_status_or_an_estimate(sums):
    row = pl.int_range(pl.len())
    counts = sums.with_columns(
        pl.when(row == 0).then(0).otherwise(pl.col("dna1", "dna2")).name.keep(),
        pl.when(row == 1).then(0).when(row == 2).then(None).otherwise(pl.col("rna1", "rna2")).name.keep(),
        rna3=0,
    )
    result = birdbin.estimate_activity(counts, **CONTROLS)
    assert result.table["status"].head(4).to_list() == ["no_dna_reads", "ok", "no_rna_reads", "ok"]
    assert result.table["call"][1] == "down"
    assert "rna3" in result.summary["findings"][0]["text"]


@pytest.mark.parametrize("row_count", [1, 2, 30])
@pytest.mark.parametrize("options", [{}, {"barcodes": 1}, {"barcodes": 3, "dna_reads": 9, "rna_reads": 3}])
def test_tiny_libraries_give_finite_results(row_count, options):
    counts = birdbin.simulate(study="activity", variants=row_count, rna_replicates=1, **options).table
    table = birdbin.estimate_activity(counts).table.filter(status="ok")
    assert np.isfinite(table.select("log2_effect", "log2_low", "q_value").to_numpy()).all()
    assert len(table)


def test_controls_are_ids_globs_or_column_values(sums):
    counts = sums.rename({"element": "insert"})
    result = birdbin.estimate_activity(
        counts, element_column="insert", negative_controls="element1?,element7,typo"
    )
    assert result.table["is_control"].sum() == 11
    assert any("no element matches typo" in item["text"] for item in result.summary["findings"])
    for pattern, message in (
        ("label=neg", "candidate, negative"),
        ("*", "every element"),
        ("x", "first IDs"),
    ):
        with pytest.raises(birdbin.InvalidInputError, match=message):
            birdbin.estimate_activity(sums, negative_controls=pattern)


def test_a_result_is_a_pilot_that_recovers_the_design(sums):
    answer = birdbin.power(study="activity", pilot=birdbin.estimate_activity(sums, **CONTROLS), theta=2)
    assert (answer.rna_replicates, answer.control_sd) == (3, pytest.approx(0.2, abs=0.05))
    assert answer.concentration == pytest.approx(125, rel=0.2)


@pytest.mark.parametrize("is_wide", [False, True])
def test_an_emvar_is_active_and_has_an_allelic_effect(is_wide):
    generator = np.random.default_rng(0)
    # Variants 0-49 are emVars, 50-99 active without an effect, and 100-149 inactive with a small one.
    activities = np.ones((500, 2)) * generator.lognormal(0, 0.3, (500, 1))
    activities[:100] *= 16
    activities[:50, 1] /= 16
    activities[100:150, 1] *= 1.3
    reads = {
        f"{name}{index}": generator.poisson(2000 * means).ravel()
        for name, means in (("dna", np.ones((500, 2))), ("rna", activities))
        for index in (1, 2, 3)
    }
    names = np.repeat([f"{'neg' if index >= 400 else 'rs'}{index}" for index in range(500)], 2)
    counts = pl.DataFrame({"variant": names, "allele": ["ref", "alt"] * 500, **reads})
    if is_wide:
        counts = counts.pivot("allele", index="variant")
    else:  # The controls are in no variant.
        counts = counts.filter(~(pl.col("variant").str.starts_with("neg") & (pl.col("allele") == "alt")))
    result = birdbin.effects(counts, negative_controls="neg*")
    assert result.table["active"][:100].all()
    assert result.table["emvar"][:50].all()
    assert result.table["emvar"][50:400].sum() < 12
    assert (result.table["call"][100:150] == "up").all()
    assert "Effect against activity" in birdbin.report(result)


def test_held_out_controls_of_a_real_library_are_calibrated(shared):
    counts = pl.read_csv(shared / "data/bird/lentimpra_labelled_barcodes.tsv.gz", separator="\t")
    controls = counts.filter(label="control")["name"].unique().sort().to_list()
    p_values = [
        birdbin.estimate_activity(counts, negative_controls=controls[fold::2]).table.filter(
            label="control", is_control=False
        )["p_value"]
        for fold in (0, 1)
    ]
    assert 0.01 < (pl.concat(p_values) < 0.05).mean() <= 0.07
