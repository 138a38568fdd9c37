import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from birdbin.analyses.compare.variant import get_change_detail
from birdbin.errors import InvalidInputError
from birdbin.results.result import Result
from tests.analyses.reporter_frames import (
    build_effects,
    clear_counts,
    get_diagnostic_text,
    run_analysis,
    simulate_samples,
    simulate_table,
)

BASELINE = build_effects(up=slice(0, 20), down=slice(0))
CHANGE = build_effects(up=slice(40, 50), down=slice(50, 60))
CONTROL, TREATED = simulate_table(BASELINE, seed=1), simulate_table(BASELINE + CHANGE, seed=2)
SEPARATE = simulate_table(BASELINE + CHANGE, seed=2, dna_seed=3)
ONE_TABLE = CONTROL.hstack(TREATED.select("^rna.*$").rename(lambda name: f"rna{int(name[3]) + 4}{name[4:]}"))
CONDITIONS = CONTROL.select("variant", "^dna.*$").with_columns(
    **simulate_samples("dex_rna", 3, BASELINE + CHANGE, 4),
    **simulate_samples("mock_rna", 3, BASELINE, 5),
    **simulate_samples("ifn_rna", 3, BASELINE, 6),
)


@pytest.mark.parametrize(("treated", "shared"), [(TREATED, True), (SEPARATE, False)])
def test_changes_are_called_and_constant_effects_are_not(treated, shared):
    result = run_analysis("compare", CONTROL, treated)
    table = result.table

    assert result.summary["comparisons"][0]["shared_dna"] is shared
    assert table["call"][40:60].to_list() == ["up"] * 10 + ["down"] * 10
    assert (table["call"] != "none").sum() <= 23
    assert table["log2_effect"].to_numpy() == pytest.approx(CHANGE, abs=0.35)
    assert table["log2_effect_control"].to_numpy() == pytest.approx(BASELINE, abs=0.3)
    assert table["log2_effect_treated"].to_numpy() == pytest.approx(BASELINE + CHANGE, abs=0.3)

    detail = get_change_detail(result, 45)
    grid, density = (np.array(values) for values in detail["posterior"].values())
    assert np.trapezoid(grid * density, grid) == pytest.approx(table["log2_effect"][45], abs=0.02)
    assert len(detail["replicates"]) == (10 if shared else 12)


def test_variants_are_matched_by_id_and_missing_ones_get_a_status():
    table = run_analysis("compare", CONTROL[1:], TREATED[:-1].reverse()).table
    in_order = run_analysis("compare", CONTROL[1:-1], TREATED[1:-1]).table

    assert table.select("variant", "status", "call")[-2:].rows() == [
        ("v199", "missing_in_treated", None),
        ("v0", "missing_in_control", None),
    ]
    assert_frame_equal(table[:-2].drop("^log2_activity.*$"), in_order.drop("^log2_activity.*$"))


def test_variant_absent_from_one_file_has_no_reads_in_that_condition():
    table = run_analysis("compare", CONTROL, SEPARATE[:-1]).table
    expected = run_analysis("compare", CONTROL, clear_counts(SEPARATE, len(SEPARATE) - 1, "^[dr]na.*$")).table

    assert table.select("dna_ref", "dna_alt", "rna_ref", "rna_alt").row(-1) == (0, 0, 0, 0)
    assert_frame_equal(table.drop("status"), expected.drop("status"))


def test_row_untestable_in_one_condition_has_that_status():
    control = pl.concat([clear_counts(CONTROL, 0, "^rna.*$"), CONTROL[7]])
    table = run_analysis("compare", control, clear_counts(TREATED, 1, "^rna.*$")).table
    assert table["status"][[0, 1, 7, -1]].to_list() == ["no_rna_reads", "no_rna_reads", "ok", "duplicate"]


@pytest.mark.parametrize(
    "options",
    [
        {"control": "rna[1-4]", "treated": "rna5,rna6,rna7_*,rna8_ref"},
        {"control": "rna[1-4]"},
        {"treated": "rna[5-8]"},
    ],
)
def test_one_table_is_equivalent_to_two_files(options):
    assert_frame_equal(
        run_analysis("compare", ONE_TABLE, **options).table, run_analysis("compare", CONTROL, TREATED).table
    )


def test_control_and_treated_make_unrecognised_columns_rna():
    names = {f"rna{n}": f"{'naive' if n < 5 else 'hot'}{n}" for n in range(1, 9)}
    table = ONE_TABLE.rename(lambda column: names.get(column[:4], column[:4]) + column[4:])
    result = run_analysis("compare", table, control="naive*", treated="hot*")
    assert result.table["p_value"].equals(run_analysis("compare", CONTROL, TREATED).table["p_value"])


def test_conditions_may_have_their_own_dna_in_one_table():
    table = pl.DataFrame(
        [
            CONTROL["variant"],
            *(
                column.alias(f"{name}_{column.name}")
                for name, part in (("mock", CONTROL), ("dex", SEPARATE))
                for column in part.drop("variant")
            ),
        ]
    )
    assert (
        run_analysis("compare", table)
        .table["p_value"]
        .equals(run_analysis("compare", CONTROL, SEPARATE).table["p_value"])
    )


def test_rows_without_an_id_match_nothing():
    control, treated = (t.with_columns(pl.col("variant").replace("v3", ".")) for t in (CONTROL, TREATED))
    statuses = run_analysis("compare", control, treated, method="ratio").table["status"]
    assert statuses[[3, -1]].to_list() == ["missing_in_treated", "missing_in_control"]


def test_barcodes_stay_aligned_with_variants_and_conditions():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "variant": np.repeat([f"v{n}" for n in range(100)], 20),
            "allele": (["ref"] * 10 + ["alt"] * 10) * 100,
        }
    )
    activity = rng.lognormal(5, 0.5, 2000)
    fold = np.where((np.arange(2000) < 200) & (rows["allele"] == "alt").to_numpy(), 2, 1)
    counts = {"barcode": [f"b{n}" for n in range(2000)], "dna1": rng.poisson(150, 2000)}
    counts |= {
        f"{name}_rna{n}": rng.poisson(activity * f)
        for name, f in (("mock", 1), ("dex", fold))
        for n in (1, 2)
    }
    table = rows.with_columns(**{name: pl.Series(values) for name, values in counts.items()})

    one = run_analysis("compare", table).table
    two = run_analysis("compare", table.drop("^dex.*$"), table.drop("^mock.*$")[:-20].reverse()).table
    assert one["call"][:10].to_list() == two["call"][:10].to_list() == ["up"] * 10
    assert max((result["call"][10:] != "none").sum() for result in (one, two)) <= 2
    assert two["status"][-1] == "missing_in_treated"


def test_each_condition_is_compared_with_the_control():
    result = run_analysis("compare", CONDITIONS)
    called = {
        comparison["condition"]: comparison["counts"]["called"]
        for comparison in result.summary["comparisons"]
    }

    assert result.summary["control"] == "mock"
    assert result.table["condition"].to_list() == ["dex"] * 200 + ["ifn"] * 200
    assert called["dex"] >= 20
    assert called["ifn"] <= 2
    assert {replicate["condition"] for replicate in get_change_detail(result, 245)["replicates"]} == {
        "mock",
        "ifn",
    }
    assert run_analysis("compare", CONDITIONS, control="dex", treated="ifn").table["call"][45] == "down"


@pytest.mark.parametrize("method", ["bird", "bird-published"])
def test_row_detail_of_a_later_treatment_is_read_from_a_lazy_table(method, tmp_path):
    result = run_analysis("compare", CONDITIONS, method=method)
    result.tables["replicates"].write_parquet(tmp_path / "replicates.parquet")
    stored = Result(
        result.table, result.summary, {"replicates": pl.scan_parquet(tmp_path / "replicates.parquet")}
    )

    detail = get_change_detail(stored, 245)
    grid, density = (np.array(values) for values in detail["posterior"].values())
    expected = CONDITIONS.select("^(dna|mock|ifn).*_alt$").row(45)

    assert (detail["row"]["variant"], detail["row"]["condition"]) == ("v45", "ifn")
    assert tuple(replicate["alt"] for replicate in detail["replicates"]) == expected
    assert np.trapezoid(grid * density, grid) == pytest.approx(detail["row"]["log2_effect"], abs=0.02)
    assert "tables" not in vars(stored)  # `Result.tables` would collect and cache every row


def test_conditions_are_named_after_files(tmp_path):
    paths = [tmp_path / name for name in ("K562.csv", "HepG2.csv", "A549.csv")]
    for path, table in zip(paths, (CONTROL, TREATED, SEPARATE), strict=True):
        table.write_csv(path)
    summary = run_analysis("compare", *paths).summary
    assert "from K562 to HepG2, A549" in summary["headline"]
    assert [comparison["shared_dna"] for comparison in summary["comparisons"]] == [True, False]


def test_passthrough_column_is_kept_from_each_file_if_they_differ():
    control, treated = (
        t.with_columns(gene=pl.lit("A"), batch=pl.lit(n)) for t, n in ((CONTROL, "x"), (TREATED, "y"))
    )
    table = run_analysis("compare", control, treated, method="ratio").table
    assert table.select("gene", "batch_control", "batch_treated").row(0) == ("A", "x", "y")


@pytest.mark.parametrize("method", ["fisher", "bird-published"])
def test_non_adaptive_methods_require_a_shared_dna_library(method):
    assert run_analysis("compare", CONTROL, TREATED, method=method).table["call"][45] == "up"
    with pytest.raises(InvalidInputError, match="share one DNA library"):
        run_analysis("compare", CONTROL, SEPARATE, method=method)


def test_alleles_swapped_between_files_and_a_file_given_twice_are_problems():
    swapped = SEPARATE.rename(lambda name: name.replace("ref", "ALT").replace("alt", "ref").lower())
    assert "which allele is ref" in get_diagnostic_text(
        run_analysis("compare", CONTROL, swapped), "samples", "problem"
    )
    assert "given twice" in get_diagnostic_text(
        run_analysis("compare", CONTROL, CONTROL), "samples", "problem"
    )


def test_sample_with_the_wrong_condition_is_reported():
    control, treated = (
        simulate_table(np.zeros(200), seed=1),
        simulate_table(np.resize([1, -1, 0], 200), seed=2),
    )
    assert not get_diagnostic_text(
        run_analysis("compare", control, treated, method="ratio"), "samples", "problem"
    )
    mixed = treated.with_columns(simulate_table(np.zeros(200), seed=3).select("^rna2.*$"))
    assert "counts of treated_rna2 look like the other" in get_diagnostic_text(
        run_analysis("compare", control, mixed, method="ratio"), "samples"
    )


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ([CONTROL], {}, "has one condition.*rna1, rna2"),
        ([CONTROL], {"control": "rna*"}, "in one group"),
        ([CONTROL], {"control": "rna1,rna2", "treated": "rna2,rna3"}, "both name rna2"),
        ([CONTROL], {"control": "rna1,rna9"}, "no condition or RNA sample matches rna9"),
        ([CONTROL, TREATED], {"control": "rna1"}, "the first is the control"),
        ([CONTROL, TREATED.with_columns(variant="x" + pl.col("variant"))], {}, "no variant ID in common"),
    ],
)
def test_invalid_comparison_is_rejected(sources, options, message):
    with pytest.raises(InvalidInputError, match=message):
        run_analysis("compare", *sources, **options)
