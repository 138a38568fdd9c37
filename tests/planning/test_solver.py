from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from birdbin.planning import solver
from birdbin.planning.reporter_power import ReporterStudy
from birdbin.planning.study import Prices
from validation.scenarios import ReporterScenario

PRICES = Prices(million_reads=5, replicate=150)


@given(st.floats(1, 1e9))
def test_bisection_returns_round_number_just_above_threshold(threshold):
    minimum = solver.bisect_minimum(lambda reads: reads >= threshold, 1, 1e9, is_integer=True)
    assert threshold <= minimum <= max(np.ceil(threshold), threshold * 1.015)
    assert minimum == float(f"{minimum:.3g}") == int(minimum)


@pytest.mark.parametrize("threshold", [1, 2, 7, 99, 100, 1000])
def test_bisection_over_replicates_is_exact(threshold):
    assert solver.bisect_minimum(lambda number: number >= threshold, 1, 1000, is_integer=True) == threshold


def test_bisection_returns_nan_if_infeasible():
    assert np.isnan(solver.bisect_minimum(lambda x: x >= np.array([5, 50]), 1, 10)).tolist() == [False, True]


@pytest.fixture(params=[np.inf, 2000], ids=["binomial DNA", "noisy DNA"])
def study(request):
    return ReporterStudy(ReporterScenario(theta=1.3, maf=0.2, dna_concentration=request.param), 0.05)


def evaluate_design_grid(study):
    reads = np.geomspace(1000, 100_000, 45)
    grid = np.array(list(product(range(2, 26), (1, 2, 3, 4), reads, reads))).T
    designs = dict(zip(("rna_replicates", "dna_replicates", "rna_reads", "dna_reads"), grid, strict=True))
    return study.compute_power(**designs), PRICES.compute_cost(study, **designs)


def test_no_design_on_a_fine_grid_is_cheaper_or_more_powerful_within_budget(study):
    power, cost = evaluate_design_grid(study)
    cheapest, best = (
        solver.solve(study, "cost", 0.8, PRICES),
        solver.solve(study, "budget", 0.8, PRICES, 2500),
    )
    assert cheapest.compute_power() >= 0.8
    assert PRICES.compute_cost(cheapest) <= cost[power >= 0.8].min() * 1.01
    assert PRICES.compute_cost(best) <= 2500
    assert best.compute_power() >= power[cost <= 2500].max() - 0.005
