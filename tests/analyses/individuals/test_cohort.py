import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from threadpoolctl import threadpool_limits

import birdbin
from birdbin.analyses.cohort import pipeline
from birdbin.analyses.registry import ANALYSES

ANALYSIS = ANALYSES["analyze-cohort"]


def set_counts(table, predicate, ref, alt):
    values = {"ref_count": ref, "alt_count": alt}
    return table.with_columns(
        pl.when(predicate).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def measure_calls(table):
    is_called, is_true = table["q_value"].to_numpy() <= 0.05, table["true_state"].to_numpy() != 0
    return is_called[is_true].mean(), np.mean(~is_true[is_called])


@pytest.fixture(scope="module")
def counts():
    design = {"variants": 800, "individuals": 8, "heterozygosity": 0.8, "depth": 60, "strength": 0.25}
    return birdbin.simulate(study="cohort", misspecified=True, **design).table


@pytest.fixture(scope="module")
def result(counts):
    return birdbin.analyze_cohort(counts)


def test_shared_effects_are_called_and_estimated(result):
    sensitivity, fdp = measure_calls(result.table)
    assert sensitivity > 0.7
    assert fdp <= 0.08
    effects = result.table.filter(pl.col("true_state") != 0, status="ok")
    assert effects["true_log2_effect"].is_between(effects["log2_low"], effects["log2_high"]).mean() > 0.85
    assert result.table.filter(call="up")["fraction"].min() > 0.5


def test_the_outlying_individual_is_reported(result):
    individuals = result.tables["individuals"]
    assert individuals["individual"][individuals["outlier_rate"].arg_max()] == "individual1"


def test_one_deep_individual_or_opposite_directions_make_no_call(counts, result):
    first, second = result.table.filter(true_state=0, individual_count=8)["pos"][:2]
    is_deep, is_even = pl.col("sample") == "individual2", pl.col("sample").str.contains("[2468]")
    changed = set_counts(counts, pl.col("pos") == first, 1, 1)
    changed = set_counts(changed, (pl.col("pos") == first) & is_deep, 10_000, 90_000)
    changed = set_counts(changed, pl.col("pos") == second, 90, 10)
    changed = set_counts(changed, (pl.col("pos") == second) & is_even, 10, 90)
    table = birdbin.analyze_cohort(changed).table
    assert table.filter(pl.col("pos").is_in([first, second]))["call"].to_list() == ["none", "none"]
    assert table.filter(pos=second)["heterogeneity"].item() > 0.8


def test_the_result_does_not_depend_on_the_tasks_or_the_files(counts, result, monkeypatch):
    monkeypatch.setattr(pipeline, "_SITES_PER_TASK", 1000)
    with threadpool_limits(1, "blas"):  # as in a worker and in `Analysis.run`
        plan = pickle.loads(pickle.dumps(ANALYSIS.plan(counts.partition_by("sample"), ANALYSIS.options())))
        assert len(plan.tasks) > 2
        assert_frame_equal(plan.run().table, result.table, check_exact=True)


def test_replicates_of_an_individual_count_once(counts):
    samples = ["individual2", "individual3", "individual4"]
    sheet = pl.DataFrame({"sample": samples, "individual": ["a", "a", "b"]})
    result = birdbin.analyze_cohort(counts.filter(pl.col("sample").is_in(samples)), sample_sheet=sheet)
    assert result.table["individual_count"].max() == 2
    assert set(result.table.filter(individual_count=1)["status"]) == {"too_few_individuals"}


def test_genes_imbalanced_in_either_direction_are_called_and_counted():
    rng = np.random.default_rng(0)
    gene, individual = np.divmod(np.arange(400 * 12), 12)
    is_imbalanced = (gene < 40) & (individual % 2 == gene % 2)
    alt = rng.binomial(100, 0.5 + is_imbalanced * rng.choice([-0.25, 0.25], len(gene)))
    columns = {"id": gene, "gene": gene, "sample": individual, "ref_count": 100 - alt, "alt_count": alt}
    result = birdbin.analyze_cohort(pl.DataFrame(columns), region_column="gene")
    regions = result.tables["regions"]
    assert (regions["call"][:40] == "up").all()
    assert (regions["call"][40:] == "up").sum() <= 2
    assert regions["imbalanced_count"][:40].mean() == pytest.approx(6, abs=1)
    assert regions["log2_effect"][:40].mean() == pytest.approx(np.log2(3), abs=0.25)
    assert "Imbalanced regions" in birdbin.report(result)


def test_the_forest_plot_has_each_individual_and_the_pooled_effect(result):
    row = result.table["individual_count"].arg_max()
    detail = ANALYSIS.get_row_detail(result, row)
    assert sum(each["Alt reads"] for each in detail["counts"]) == result.table["allele_reads"][row]
    [figure] = ANALYSIS.build_row_figures(detail)
    assert [len(trace["x"]) for trace in figure.data] == [8, 1]


def test_one_individual_is_refused(counts):
    with pytest.raises(birdbin.InvalidInputError, match="at least 2 individuals"):
        birdbin.analyze_cohort(counts, sample="individual1")


def test_individuals_without_shared_sites_are_a_problem(counts):
    halves = counts.filter(
        (pl.col("sample") == "individual2") & (pl.col("pos") < 4e6)
        | (pl.col("sample") == "individual3") & (pl.col("pos") > 4e6)
    )
    result = birdbin.analyze_cohort(halves, region_column="true_state", min_individuals=3)
    assert result.summary["findings"][0]["level"] == "problem"
    assert "Not tested" in birdbin.report(result)


def test_combine_refuses_different_people(shared):
    with pytest.raises(birdbin.InvalidInputError, match="analyze_cohort"):
        birdbin.imbalance(shared / "data/npbin/wasp_h3k27ac_10yri.tsv.gz", combine=True)


def test_combine_refuses_conflicting_genotypes_unless_the_individual_is_stated(counts):
    pair, is_odd = (
        counts.filter(pl.col("sample").is_in(["individual2", "individual3"])),
        pl.col("pos") % 40_000,
    )
    is_homozygous = is_odd == pl.when(sample="individual2").then(0).otherwise(10_000)
    pair = set_counts(pair, is_homozygous, 50, 0)
    with pytest.raises(birdbin.InvalidInputError, match="each homozygous"):
        birdbin.imbalance(pair, combine=True)
    assert (
        birdbin.imbalance(pair.with_columns(individual=pl.lit("a")), combine=True).summary["counts"]["tested"]
        > 0
    )


def test_the_calculator_finds_the_minimum_cohort_size():
    design = {"study": "cohort", "strength": 0.1}
    individuals = birdbin.solve(**design, solve_for="individuals").individuals
    assert birdbin.power(**design, individuals=individuals - 1).power < 0.8
    assert birdbin.power(**design, individuals=individuals).power >= 0.8
