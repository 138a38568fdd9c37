import json
import pickle

import polars as pl
import pytest

import birdbin
from birdbin.analyses.roc.options import RocOptions
from birdbin.analyses.roc.pipeline import plan_roc
from birdbin.models.registry import EFFECT_METHODS, IMBALANCE_METHODS

GRID = {"variants": 300, "theta": "0.5, 0.75", "reads": [1000, 10_000], "methods": "bird,fisher"}


def test_a_grid_has_a_row_for_each_cell_method_and_level():
    result = birdbin.roc(**GRID, fdr=[0.05, 0.1])
    assert result.table.select("theta", "dna_reads", "method", "fdr").n_unique() == len(result.table) == 16
    assert result.table["dna_reads"].equals(result.table["rna_reads"], check_names=False)
    assert result.tables["curves"].select("cell", "method").n_unique() == 8
    assert json.loads(json.dumps(result.summary, allow_nan=False))["grid"] == {
        "theta": [0.5, 0.75],
        "rna_reads": [1000, 10_000],
    }


def test_results_do_not_depend_on_pickling_or_task_order():
    plan = pickle.loads(pickle.dumps(plan_roc(RocOptions(**GRID))))
    reversed_result = plan.finish([task() for task in plan.tasks[::-1]][::-1])
    assert reversed_result.table.equals(birdbin.roc(**GRID).table)


def test_a_cell_is_reproducible_from_its_seed():
    row = birdbin.roc(variants=500, theta=0.5, methods="bird", fdr=0.05).table.row(0, named=True)
    table = birdbin.effects(birdbin.simulate(variants=500, theta=0.5, seed=row["seed"]).table).table
    called = table.filter(pl.col("call") != "none")
    assert (len(called), len(called.filter(true_theta=0.5)) / 50) == (row["calls"], row["sensitivity"])


def test_every_reporter_method_ranks_clear_effects_first():
    methods = [name for name, method in EFFECT_METHODS.items() if not method.requires_stan]
    table = birdbin.roc(variants=300, theta=0.3, methods=methods, fdr=0.05).table
    assert table["method"].to_list() == methods
    assert table["auc"].min() > 0.95
    assert table.filter(pl.col("calls").is_null())["method"].to_list() == ["ratio"]


def test_every_imbalance_method_ranks_clear_imbalance_first():
    table = birdbin.roc(
        study="imbalance", variants=1500, strength=0.4, depth=80, methods=list(IMBALANCE_METHODS)
    ).table
    assert table["auc"].min() > 0.95


def test_a_method_that_ignores_overdispersion_is_reported():
    diagnostics = birdbin.roc(variants=2000, reads=50_000, methods="bird,fisher").summary["findings"]
    assert [diagnostic["topic"] for diagnostic in diagnostics if diagnostic["level"] == "note"] == ["fisher"]


def test_without_effects_the_calls_are_counted_and_the_areas_are_empty():
    result = birdbin.roc(variants=200, theta=1, methods="fisher")
    assert result.table["auc"].is_null().all()
    assert result.table["calls"].is_not_null().all()
    assert "no AUC" in result.summary["headline"]


def test_a_cell_with_almost_no_reads_does_not_fail_the_grid():
    table = birdbin.roc(variants=100, maf=1e-6, reads=[1, 30], methods="bird,quasar,swift,fisher").table
    assert table.filter(method="bird")["calls"].to_list() == [0] * 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"theta": list(range(1, 100)), "reads": list(range(1, 100))}, "at most 2,000 cells"),
        (
            {"variants": 10**6, "theta": list(range(1, 50)), "reads": list(range(1, 20))},
            "over its cells and methods",
        ),
        ({"methods": "bird-mcmc", "variants": 200_000}, "bird-published gives the same"),
        ({"methods": "npbin"}, "^methods: npbin is not a method of this study"),
        ({"study": "compare", "shared_dna": False, "methods": "fisher"}, "^methods: only bird"),
        ({"reads": 100, "rna_reads": 100}, "^reads: "),
    ],
)
def test_invalid_grids_are_rejected(options, message):
    with pytest.raises(birdbin.InvalidInputError, match=message):
        RocOptions.parse(options)


def test_default_imbalance_method_holds_its_rate_where_depths_are_nearly_equal():
    design = {"variants": 30_000, "null_shape": 200, "strength": 0.1, "null_fraction": 0.95, "depth": 158}
    (row,) = birdbin.roc(study="imbalance", methods="npbin", fdr=0.05, seed=4, **design).table.to_dicts()
    assert row["calls"] > 50
    assert row["realised_fdr"] < 0.1
