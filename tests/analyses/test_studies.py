"""The contract that every entry of the study registry must meet."""

import pytest

import birdbin
from birdbin.analyses.calculator.figures import build_calculator_figures
from birdbin.analyses.calculator.options import SolveOptions
from birdbin.analyses.calculator.pipeline import build_overview
from birdbin.analyses.roc.options import RocOptions
from birdbin.analyses.studies.definition import COMMON_UNKNOWNS
from birdbin.analyses.studies.registry import STUDIES


@pytest.fixture(params=STUDIES)
def kind(request):
    return STUDIES[request.param]


def test_declared_names_exist(kind):
    options = SolveOptions(study=kind.name)
    study = kind.resolve_study(options, None)
    assert set(kind.specific_options) <= {*SolveOptions.model_fields, *RocOptions.model_fields}
    assert set(kind.grid_axes) <= set(kind.specific_options)
    assert set(kind.default_methods) <= set(kind.methods)
    assert set(kind.unknowns) <= {*COMMON_UNKNOWNS, *study.search_ranges}
    assert set(study.to_options()) <= set(type(birdbin.power(study=kind.name)).model_fields)
    assert kind.get_preset(options).pilot.assay == kind.pilot_assay


def test_schema_lists_the_studies_of_each_option(kind):
    properties = RocOptions.model_json_schema()["properties"]
    assert all(kind.name in properties[name]["studies"] for name in (*kind.grid_axes, "variants"))
    assert properties["shared_dna"]["studies"] != list(STUDIES)


def test_every_unknown_is_solved(kind):
    for unknown in kind.unknowns:
        options = {"study": kind.name, "solve_for": unknown, "power": 0.1, "budget": 1e5}
        if not kind.get_unknown_error(unknown, dict(SolveOptions(study=kind.name))):
            assert birdbin.solve(**options).reachable, unknown


def test_overview_has_figures_and_can_be_checked_by_simulation(kind):
    overview = build_overview(SolveOptions(study=kind.name, variants=300, solve_for="power"))
    assert len(build_calculator_figures(overview)) == 2
    table = birdbin.roc(**overview.roc_options).table
    assert table["method"].to_list() == list(kind.default_methods)
    assert table["predicted_power"][0] == pytest.approx(overview.answer.power)
