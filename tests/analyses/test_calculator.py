import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import birdbin
from birdbin.analyses.calculator.options import SolveOptions
from birdbin.analyses.calculator.pipeline import build_overview
from birdbin.analyses.roc.options import RocOptions
from birdbin.analyses.studies.registry import STUDIES, list_studies
from birdbin.planning.presets import PRESETS

DESIGN = {
    "theta": 1.5,
    "maf": 0.1,
    "dna_reads": 4000,
    "rna_reads": 4000,
    "rna_replicates": 8,
    "concentration": 125,
}


@pytest.mark.parametrize(
    "design",
    [
        DESIGN,
        DESIGN | {"theta": 0.25, "maf": 0.01, "dna_reads": 1e5, "rna_reads": 1500, "concentration": 1e4},
        DESIGN | {"study": "compare", "theta": 1.8},
        {"preset": "tewhey2016", "theta": 1.1, "theta_max": 2, "both_directions": True},
        {"study": "imbalance", "depth": 100, "null_shape": 50},
    ],
    ids=["paper", "low depth", "two conditions", "nonuniform", "imbalance"],
)
def test_power_is_the_sensitivity_of_the_default_method(design):
    design = design | {"variants": 5000}
    row = birdbin.roc(**design, methods="npbin" if "depth" in design else "bird", fdr=0.05).table.row(
        0, named=True
    )
    answer = birdbin.power(**design)
    assert 0.2 < answer.power == row["predicted_power"] < 0.95
    assert answer.power == pytest.approx(row["sensitivity"], abs=0.07)


def test_expected_calls_and_cost_follow_from_the_design():
    answer = birdbin.power(**DESIGN, variants=10_000, price_per_million_reads=3, price_per_replicate=100)
    assert answer.true_calls == pytest.approx(1000 * answer.power)
    assert answer.false_calls / (answer.true_calls + answer.false_calls) == pytest.approx(0.05, abs=0.005)
    assert (answer.total_dna_reads, answer.total_rna_reads, answer.total_reads) == (4e7, 4e7, 8e7)
    assert (answer.cost_of_reads, answer.cost_of_replicates, answer.cost) == (240, 900, 1140)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"theta": 0.5}, {"log2_theta": -1}),
        ({"concentration": 300}, {"molecules": 300 * 6000}),
        ({"study": "imbalance", "null_shape": 49.5}, {"study": "imbalance", "overdispersion": 0.01}),
    ],
)
def test_alternative_options_give_the_same_answer(one, other):
    assert birdbin.power(**one) == birdbin.power(**other)


@pytest.mark.parametrize(
    ("unknown", "reduce_design"),
    [
        (
            "reads",
            lambda solution: {"dna_reads": solution.dna_reads * 0.97, "rna_reads": solution.rna_reads * 0.97},
        ),
        ("dna_reads", lambda solution: {"dna_reads": solution.dna_reads * 0.97}),
        ("rna_reads", lambda solution: {"rna_reads": solution.rna_reads * 0.97}),
        ("replicates", lambda solution: {"rna_replicates": solution.rna_replicates - 1}),
        ("effect", lambda solution: {"theta": solution.theta**0.98}),
        ("maf", lambda solution: {"maf": solution.maf * 0.97}),
    ],
)
def test_each_unknown_is_the_minimum_that_reaches_the_power(unknown, reduce_design):
    solution = birdbin.solve(**DESIGN, power=0.75, **{"for": unknown})
    design = {name: getattr(solution, name) for name in DESIGN}
    assert solution.reachable
    assert (
        birdbin.power(**design).power
        == solution.power
        >= 0.75
        > birdbin.power(**design | reduce_design(solution)).power
    )
    assert all(design[name] == DESIGN[name] for name in DESIGN.keys() - reduce_design(solution).keys())


def test_the_smallest_effect_keeps_its_direction():
    assert birdbin.solve(**DESIGN | {"theta": 0.9}, solve_for="effect").theta < 0.9


def test_unreachable_target_reports_ceiling_and_min_replicates():
    design = DESIGN | {"rna_replicates": 3}
    answer = birdbin.solve(**design)
    assert not answer.reachable
    assert answer.ceiling == birdbin.power(**design | {"dna_reads": 1e9, "rna_reads": 1e9}).power < 0.8
    assert f"{answer.ceiling:.0%}" in answer.sentence
    assert f"{answer.fewest_replicates} RNA replicates" in answer.sentence
    reached = [
        birdbin.solve(**design | {"rna_replicates": answer.fewest_replicates - deficit}).reachable
        for deficit in (0, 1)
    ]
    assert reached == [True, False]


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"barcodes": 2, "barcode_sd": 1, "theta": 2}, "more barcodes"),
        ({"dna_concentration": 20}, "more DNA replicates"),
        ({"theta": 1}, "no effect"),
        ({"study": "imbalance", "null_shape": 3, "strength": 0.1}, "remove duplicates"),
        ({"solve_for": "budget", "budget": 100}, "does not pay for the smallest design, which costs 401"),
        ({"solve_for": "replicates", "theta": 1.3}, "without more reads"),
    ],
)
def test_unreachable_target_names_its_cause_and_an_action(question, cause):
    answer = birdbin.solve(**question)
    assert not answer.reachable
    assert answer.advice[0].text in answer.sentence
    assert cause in " ".join([answer.sentence, *answer.notes, *(advice.text for advice in answer.advice)])


DEMANDING_VALUES = {
    "preset": list(PRESETS),
    "log2_theta": [-0.15, 0, 0.38],
    "maf": [0.002, 0.5],
    "dna_reads": [30, 5000],
    "rna_reads": [30, 5000],
    "dna_replicates": [2],
    "rna_replicates": [1, 3],
    "molecules": [60_000],
    "barcodes": [2],
    "shared_dna": [False],
    "depth": [6, 300],
    "strength": [0.04, 0.15],
    "overdispersion": [0.15],
    "individuals": [2],
    "replicates": [1],
    "heterozygosity": [0.05],
    "control_sd": [0.6],
    "power": [0.5, 0.95],
}


@pytest.mark.parametrize("study", STUDIES)
@settings(max_examples=15, phases=[Phase.generate])  # shrinking would take minutes
@given(data=st.data())
def test_following_any_advice_reaches_the_target(study, data):
    required = {
        "study": st.just(study),
        "solve_for": st.sampled_from(sorted(STUDIES[study].unknowns.keys() - {"power"})),
        "budget": st.sampled_from([1, 700]),
    }
    optional = {
        name: st.sampled_from(values)
        for name, values in DEMANDING_VALUES.items()
        if name in SolveOptions.model_fields and study in list_studies(name)
    }
    question = data.draw(st.fixed_dictionaries(required, optional=optional))
    assume(not STUDIES[study].get_unknown_error(question["solve_for"], {"shared_dna": True} | question))
    answer = birdbin.solve(**question)
    assert answer.reachable != bool(answer.advice)
    for advice in answer.advice:
        followed = birdbin.solve(**question | advice.options)
        assert followed.reachable
        assert followed.power >= followed.target_power
        assert followed.cost == pytest.approx(advice.cost)


def test_named_minimum_budget_buys_a_design():
    assert "does not pay" in birdbin.solve(solve_for="budget", budget=400).sentence
    assert birdbin.solve(solve_for="budget", budget=401).cost <= 401


def test_cheapest_design_buys_only_the_shared_dna_that_testing_needs():
    question = {"study": "compare", "preset": "tewhey2016", "variants": 20_000}
    answer = birdbin.solve(**question, solve_for="cost")
    assert answer.cost < 1250
    assert birdbin.solve(**question, solve_for="budget", budget=1250).reachable
    design = {name: getattr(answer, name) for name in DESIGN.keys() - {"maf"} | {"dna_replicates"}}
    simulated = birdbin.roc(**question | design | {"variants": 4000}, methods="bird", fdr=0.05).table
    assert simulated["sensitivity"][0] == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("unknown", ["cost", "budget"])
@pytest.mark.parametrize("study", ["effects", "compare"])
def test_given_dna_replicates_are_held(study, unknown):
    question = {"study": study, "preset": "tewhey2016", "solve_for": unknown, "budget": 5000}
    assert (
        birdbin.solve(**question).dna_replicates
        != 7
        == birdbin.solve(**question, dna_replicates=7).dna_replicates
    )


@pytest.mark.parametrize(("held", "solved"), [("dna_reads", "rna_reads"), ("rna_reads", "dna_reads")])
def test_one_given_depth_is_held(held, solved):
    answer = birdbin.solve(**{held: 5000})
    assert getattr(answer, held) == 5000
    assert getattr(answer, solved) == getattr(birdbin.solve(**{held: 5000}, solve_for=solved), solved)


def test_replaced_options_are_noted():
    assert "only their ratio, 0.5" in birdbin.solve(dna_reads=100, rna_reads=200).notes[-1]
    assert "You gave 3 for RNA replicates" in birdbin.solve(solve_for="cost", rna_replicates=3).notes[-1]


def test_order_includes_the_reads_off_sites():
    answer = birdbin.solve(study="imbalance", on_site_fraction=0.01)
    assert answer.total_reads == 100 * answer.counted_reads
    assert answer.cost == pytest.approx(2 * answer.total_reads / 1e6)
    within_budget = birdbin.solve(study="imbalance", site_assay="atac-seq", solve_for="budget", budget=36)
    assert within_budget.depth == pytest.approx(18e6 * 0.03 / 6000, abs=1)


def test_imbalance_is_solved_for_depth():
    study = {"study": "imbalance", "null_shape": 50}
    solution = birdbin.solve(**study)
    assert (
        birdbin.power(**study, depth=solution.depth).power
        >= 0.8
        > birdbin.power(**study, depth=solution.depth * 0.9).power
    )
    assert solution.counted_reads == 6000 * solution.depth


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"maf": 0}, "maf"),
        ({"theta": -1}, "theta"),
        ({"rna_reads": float("nan")}, "rna_reads"),
        ({"rna_replicates": 2.5}, "rna_replicates"),
        ({"power": 80}, "power"),
        ({"theta": 2, "log2_theta": 1}, "log2_theta"),
        ({"molecules": 125}, "molecules"),
        ({"depth": 30}, "depth"),
        ({"study": "imbalance", "maf": 0.1}, "maf"),
        ({"study": "imbalance", "solve_for": "replicates"}, "solve_for"),
        ({"solve_for": "budget"}, "budget"),
        ({"pilot_fit": "{"}, "pilot_fit"),
        ({"dna": "plasmid*"}, "dna"),
        ({"barcode_sd": 0.3}, "barcode_sd"),
    ],
)
def test_invalid_option_error_names_its_field(options, field):
    with pytest.raises(birdbin.InvalidInputError, match=f"^{field}: "):
        birdbin.solve(**options)


@pytest.mark.parametrize(
    "question",
    [
        {},
        {"theta": 1},
        {"solve_for": "cost"},
        *({"study": name} for name in STUDIES),
        *({"preset": name} for name in PRESETS),
    ],
    ids=str,
)
def test_overview_is_consistent(question):
    result = build_overview(SolveOptions(**question))
    chosen, grid = result.map.chosen, result.map
    assert grid.power[grid.y.values.index(chosen.y)][grid.x.values.index(chosen.x)] == pytest.approx(
        result.answer.power, abs=1e-3
    )
    for row, contour_depth in zip(grid.power, grid.contour, strict=True):
        assert all(
            power < 0.805
            for power, x in zip(row, grid.x.values, strict=True)
            if x < 0.8 * (contour_depth or np.inf)
        )
    assert not result.answer.reachable or result.cheapest.cost <= result.answer.cost * 1.01
    assert RocOptions.parse(json.loads(json.dumps(result.roc_options))).study == result.answer.study


extreme_questions = st.fixed_dictionaries(
    {
        "solve_for": st.sampled_from(list(STUDIES["effects"].unknowns)),
        "budget": st.sampled_from([1e-3, 3000, 1e15]),
    },
    optional={
        name: st.sampled_from(values)
        for name, values in {
            "preset": list(PRESETS),
            "theta": [1 / 1024, 1, 1024],
            "theta_max": [1 / 1024, 1, 1024],
            "maf": [1e-6, 1 - 1e-6],
            "dna_reads": [1, 1e9],
            "rna_reads": [1, 1e9],
            "rna_replicates": [1, 1000],
            "concentration": [1, 1e12],
            "dna_concentration": [1],
            "variants": [1, 10**8],
            "regulatory_fraction": [0, 1],
            "fdr": [1e-12, 0.999],
            "power": [0.01, 0.999],
            "price_per_replicate": [0, 1e12],
        }.items()
    },
)


@pytest.mark.filterwarnings("error")
@given(extreme_questions)
def test_any_question_within_the_bounds_gets_an_answer(question):
    result = build_overview(SolveOptions(**question))
    json.dumps(result.model_dump(), allow_nan=False)
    assert result.answer.power >= result.answer.target_power or not result.answer.reachable


def test_a_design_over_the_budget_is_noted():
    assert "over the budget of 1,000" in birdbin.solve(budget=1000).notes[-1]


def test_needs_table_reaches_the_target():
    table = build_overview(SolveOptions(theta=0.5)).table
    for maf, reads, replicates in zip(table.y.values, table.reads, table.replicates, strict=True):
        cell = {"dna_reads": reads[0], "rna_reads": reads[0], "rna_replicates": replicates[0]}
        assert 0.8 <= birdbin.power(theta=table.x.values[0], maf=maf, **cell).power < 0.86


def test_roc_options_describe_the_solution():
    result = build_overview(
        SolveOptions(preset="tewhey2016", theta=1.2, theta_max=2, solve_for="effect", variants=300)
    )
    assert birdbin.roc(**result.roc_options, methods="bird").table["predicted_power"][0] == pytest.approx(
        result.answer.power
    )


def test_power_loads_no_heavy_library():
    code = "import birdbin, sys; birdbin.power(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numba", "polars", "scipy.stats", "scipy.optimize"} & set(loaded)
