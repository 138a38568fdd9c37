import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from birdbin.analyses.effects.table import build_draws_table
from birdbin.analyses.effects.variant import get_variant_detail
from birdbin.errors import InvalidInputError
from birdbin.models.registry import EFFECT_METHODS
from tests.analyses.reporter_frames import build_effects, clear_counts, run_analysis, simulate_table

METHODS = [method for method in EFFECT_METHODS if method != "bird-mcmc"]
POSTERIOR = {"call", "log2_effect", "log2_low", "log2_high", "prob_down", "prob_up", "prob_regulatory"}
TEST = {"call", "p_value", "q_value", "log2_ratio", "log2_ratio_se"}
COLUMNS = [
    "variant",
    "status",
    "call",
    "log2_effect",
    "log2_low",
    "log2_high",
    "prob_down",
    "prob_up",
    "prob_regulatory",
    "p_value",
    "q_value",
    "log2_ratio",
    "log2_ratio_se",
    "log2_activity_ref",
    "log2_activity_alt",
    "dna_ref",
    "dna_alt",
    "rna_ref",
    "rna_alt",
    "verdict",
]
TABLE = simulate_table(build_effects())


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_the_same_columns_with_nulls_for_missing_estimates(method):
    table = run_analysis("effects", TABLE, method=method).table
    expected = {"bird": POSTERIOR | TEST, "ratio": {"log2_ratio", "log2_ratio_se"}}
    expected |= dict.fromkeys(("fisher", "beta-binomial", "quasar"), TEST)

    assert table.columns[: len(COLUMNS)] == COLUMNS
    assert table["variant"].equals(TABLE["variant"])
    for name in POSTERIOR | TEST:
        assert table[name].null_count() == (0 if name in expected.get(method, POSTERIOR) else len(table)), (
            name
        )
    effects = table["log2_effect"].fill_null(table["log2_ratio"])
    assert effects[:30].sign().to_list() == [1] * 10 + [-1] * 20


@pytest.mark.parametrize(
    ("method", "one_allele"),
    [("bird", "one_allele_only"), ("quasar", "one_allele_only"), ("bird-published", "ok")],
)
def test_untested_row_has_a_status_and_no_call(method, one_allele):
    table = clear_counts(clear_counts(clear_counts(TABLE, 0, "^dna.*$"), 1, "^rna.*$"), 2, "^.*_alt$")
    result = run_analysis("effects", pl.concat([table, table[5]]), method=method).table

    assert result["status"][[0, 1, 2, -1]].to_list() == [
        "no_dna_reads",
        "no_rna_reads",
        one_allele,
        "duplicate",
    ]
    assert (result["call"].is_null() == (result["status"] != "ok")).all()
    assert not result.select(pl.col(pl.Float64).is_finite().not_().any()).max_horizontal().item()


def test_quasar_does_not_test_low_count_variants():
    result = run_analysis("effects", clear_counts(TABLE, 3, "^rna._alt$"), method="quasar")
    assert result.table["status"][3] == "too_few_reads"
    assert result.summary["counts"]["statuses"] == {"ok": 199, "too_few_reads": 1}


def test_table_without_reads_is_rejected():
    with pytest.raises(InvalidInputError, match="reads"):
        run_analysis("effects", TABLE.with_columns(pl.col("^rna.*$") * 0))


def test_passthrough_columns_do_not_overwrite_results():
    table = run_analysis(
        "effects", TABLE.with_columns(gene=pl.lit("007"), call=pl.lit("old")), method="fisher"
    ).table
    assert table.select("call", "gene", "input_call").row(0) == ("up", "007", "old")


def test_activity_is_rna_over_dna_scaled_by_library_size():
    table = pl.DataFrame(
        {
            "variant": ["a", "b"],
            "dna1_ref": [10, 40],
            "dna1_alt": [50, 0],
            "rna1_ref": [800, 0],
            "rna1_alt": [125, 75],
        }
    )
    result = run_analysis("effects", table, method="ratio").table
    assert result["log2_activity_ref"].to_list() == pytest.approx([3, np.log2(0.5 / 400)])
    assert result["log2_activity_alt"].to_list() == [-2, None]


def test_result_is_invariant_to_row_order():
    forward, backward = run_analysis("effects", TABLE), run_analysis("effects", TABLE.reverse())
    assert_frame_equal(forward.table, backward.table.reverse())
    assert forward.summary["findings"] == backward.summary["findings"]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "fisher", "min_effect": 1.5},
        {"method": "bird-published", "fdr": 0.1},
        {"method": "bird", "threshold": 0.9},
        {"method": "swift", "keep_draws": True},
    ],
)
def test_option_unused_by_the_method_is_rejected(options):
    with pytest.raises(InvalidInputError, match=f"{list(options)[1]} has no meaning for the method"):
        run_analysis("effects", TABLE, **options)


def test_controls_are_ids_or_globs():
    assert run_analysis("effects", TABLE, controls="v50, v1??").summary["controls"]["named"] == 101
    with pytest.raises(InvalidInputError, match=r"no variant's ID matches neg\*.*v0"):
        run_analysis("effects", TABLE, controls="neg*")


def test_replicates_table_equals_the_input():
    assert_frame_equal(run_analysis("effects", TABLE, method="ratio").tables["replicates"], TABLE)


def test_draws_table_has_one_row_per_draw():
    draws = np.array([[0.1, 0.2], [np.nan, np.nan], [0.3, 0.4]])
    table = build_draws_table(pl.Series(["a", "b", "c"]), draws)
    assert table.rows() == [("a", 1, 0.1), ("a", 2, 0.2), ("c", 1, 0.3), ("c", 2, 0.4)]


@pytest.mark.parametrize("method", ["bird", "bird-published", "swift"])
def test_variant_posterior_matches_its_row(method):
    detail = get_variant_detail(run_analysis("effects", TABLE, method=method), 12)
    grid, density = (np.array(values) for values in detail["posterior"].values())
    below = grid <= detail["row"]["log2_effect"]

    assert np.trapezoid(density[below], grid[below]) == pytest.approx(0.5, abs=0.05)
    assert [replicate["alt"] for replicate in detail["replicates"]] == list(TABLE.select("^.*_alt$").row(12))
    assert all(
        replicate["low"] < replicate["fraction"] < replicate["high"] for replicate in detail["replicates"]
    )


def test_untested_variant_has_counts_but_no_posterior():
    detail = get_variant_detail(run_analysis("effects", clear_counts(TABLE, 0, "^rna.*$")), 0)
    assert detail["posterior"] is None
    assert [replicate["fraction"] is None for replicate in detail["replicates"]] == [False] * 2 + [True] * 4


def test_dna_and_rna_samples_with_the_same_label_get_distinct_names():
    dna = {f"s{n}_{allele}": f"dna{n}_{allele}" for n in (1, 2) for allele in ("ref", "alt")}
    rna = {f"{allele}_s{n}": f"rna{n}_{allele}" for n in (1, 2) for allele in ("ref", "alt")}
    table = TABLE.select("variant", **dna, **rna)
    result = run_analysis("effects", table, method="ratio", dna=list(dna), rna=list(rna))
    names = [sample["name"] for sample in result.summary["samples"]]

    assert len(set(names)) == 4
    assert result.tables["replicates"].columns[1::2] == [f"{name}_ref" for name in names]
