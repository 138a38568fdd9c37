import json
import re
from html import unescape

import numpy as np
import polars as pl
import pytest
from plotly.graph_objects import Figure

import birdbin
from birdbin.analyses.calculator.figures import build_calculator_figures
from birdbin.analyses.calculator.options import SolveQuestion
from birdbin.analyses.calculator.pipeline import build_overview
from birdbin.analyses.effects.variant import get_variant_detail
from birdbin.analyses.effects.variant_figures import build_variant_figures
from birdbin.figures.gallery import figures_of
from birdbin.figures.points import MAX_POINTS, select_points
from birdbin.reporting.report import render_report

MARKUP = "</script><a href='//x'>%{y}</a> $x$"


@pytest.fixture(scope="module")
def counts():
    return birdbin.simulate(variants=300, theta=2, rna_replicates=4).table.drop("^true_.*$")


@pytest.fixture(scope="module")
def sites():
    return birdbin.simulate(study="imbalance", variants=1200, depth=60, gained_fraction=0.2).table


def validate_figures(figures):
    """Check that each figure is strict JSON and satisfies plotly's schema, and return them by name."""
    for figure in figures:
        Figure(json.loads(json.dumps({key: figure[key] for key in ("data", "layout")}, allow_nan=False)))
    return {figure["name"]: figure for figure in figures}


def test_volcano_coordinates_match_the_table(counts):
    result = birdbin.effects(counts)
    volcano = validate_figures(figures_of(result))["volcano"]
    assert sum(len(trace["x"]) for trace in volcano["data"]) == 300
    for trace in volcano["data"]:
        rows = result.table[trace["customdata"]]
        assert set(rows["call"]) == {trace["name"].lower().replace("not called", "none")}
        assert trace["text"] == rows["variant"].to_list()
        np.testing.assert_allclose(trace["x"], rows["log2_effect"], atol=1e-5)
        np.testing.assert_allclose(trace["y"], -np.log10(rows["p_value"]), atol=1e-5)


@pytest.mark.parametrize("method", ["bird", "bird-published", "swift", "fisher", "quasar", "ratio"])
def test_every_effect_method_has_figures_and_a_report(counts, method):
    result = birdbin.effects(counts, method=method)
    figures = validate_figures(figures_of(result))
    assert figures["depth"]["data"] and ("volcano" in figures) == (method != "ratio")
    assert "replicates" in validate_figures(
        [figure.as_json() for figure in build_variant_figures(get_variant_detail(result, 0))]
    )
    assert f"“{method}”" in render_report(result)


def test_each_treated_condition_has_its_own_figures(counts):
    shifted = [counts.with_columns(pl.col("^rna.*$") + shift) for shift in (1, 2)]
    figures = validate_figures(figures_of(birdbin.compare(counts, *shifted)))
    assert {"conditions-1", "volcano-1", "conditions-2", "volcano-2"} <= set(figures)
    assert sum(len(trace["x"]) for trace in figures["conditions-2"]["data"]) == 300


@pytest.mark.parametrize("method", ["npbin", "npbin-published", "binomial", "ebe"])
def test_every_imbalance_method_has_figures_and_a_report(sites, method):
    result = birdbin.imbalance(sites, method=method)
    figures = validate_figures(figures_of(result))
    assert sum(figures["histogram"]["data"][0]["y"]) == result.summary["counts"]["tested"]
    assert figures["genome"]["data"]
    assert "Zhang" in render_report(result)


def test_samples_without_positions_have_separate_figures(sites):
    table = sites.select("ref_count", "alt_count", sample=pl.Series(["a", "b"] * 600))
    figures = validate_figures(figures_of(birdbin.imbalance(table, method="binomial")))
    assert [figure["title"] for figure in figures.values()][1::2] == [
        f"Fraction against depth: {s}" for s in "ab"
    ]


def test_roc_has_a_panel_for_each_cell():
    result = birdbin.roc(variants=200, theta=[1.2, 2], maf=[0.1, 0.3, 0.5], methods=["fisher", "ratio"])
    curves = validate_figures(figures_of(result))["roc"]
    assert (curves["layout"]["grid"]["rows"], curves["layout"]["grid"]["columns"], len(curves["data"])) == (
        2,
        3,
        12,
    )
    assert "ROC curves" in render_report(result)


@pytest.mark.parametrize("question", [{}, {"study": "imbalance"}, {"theta": 1.001}])
def test_calculator_figure_marks_the_solution(question):
    answer_overview = build_overview(SolveQuestion(**question))
    curves = validate_figures([figure.as_json() for figure in build_calculator_figures(answer_overview)])[
        "power-curves"
    ]
    assert curves["data"][-1]["y"] == [pytest.approx(answer_overview.answer.power, abs=1e-3)]


def test_downsampling_keeps_the_strongest_calls_and_adds_a_note():
    rows = 10 * MAX_POINTS
    table = pl.DataFrame({"size": range(rows), "status": "ok", "call": ["none", "up"] * (rows // 2)})
    points = select_points(table, pl.lit("a"), pl.col("size"))
    assert points.rows["row"].n_unique() == 2 * MAX_POINTS
    assert set(range(rows - 199, rows, 2)) <= set(points.rows["row"])
    assert "2,500 of the 12,500 uncalled" in points.note and "Of 12,500 calls" in points.note


def test_names_are_escaped_in_figures_and_the_report(counts):
    with_markup = counts.with_columns(variant=MARKUP + pl.col("variant")).rename(
        lambda name: re.sub("^rna", "rna<b>", name)
    )
    result = birdbin.effects(with_markup)
    figures = figures_of(result)
    label = figures[0]["data"][0]["text"][0]
    assert unescape(label).startswith(MARKUP) and not re.search("[<%$]", label)
    assert "rna<b>" not in json.dumps(figures)
    report = render_report(result, title=MARKUP)
    assert "<a href='//x'>" not in report and "rna<b>" not in report
