import numpy as np
import polars as pl
import pytest

import birdbin
from birdbin.models.registry import IMBALANCE_METHODS
from birdbin.options.imbalance import ImbalanceTest
from birdbin.simulation.imbalance import simulate_sites
from validation.scenarios import ImbalanceScenario


@pytest.mark.parametrize(
    ("assay", "alpha", "beta", "pi0", "log_likelihood"),
    [
        ("ctcf", 36.446, 36.429, 0.8871, -69367.55),
        ("dnase", 12.176, 11.973, 0.8033, -72158.46),
        ("atac", 15.307, 15.307, 0.8263, -104956.85),
    ],
)
def test_matches_the_authors_r_code(shared, assay, alpha, beta, pi0, log_likelihood):
    result = birdbin.imbalance(shared / f"data/npbin/data_{assay}.txt", method="npbin-published")
    fit = result.summary["samples"][0]
    assert (fit["alpha"], fit["beta"], fit["pi0"]) == pytest.approx((alpha, beta, pi0), rel=0.012)
    assert fit["log_likelihood"] == pytest.approx(log_likelihood, abs=0.05)

    reference = pl.read_csv(shared / f"reference/npbin_{assay}.tsv", separator="\t")
    joined = result.table.join(reference, left_on=["total_reads", "allele_reads"], right_on=["m", "xm"])
    calls, r_calls = joined["call"] != "none", joined["fdr"] <= 0.05
    assert (calls & r_calls).sum() / (calls | r_calls).sum() >= 0.98
    assert (joined["lfdr"] - joined["lfdr_right"].clip(0, 1)).abs().max() < 0.02


def test_posterior_means_give_the_papers_baseball_error(shared):
    players = pl.read_csv(shared / "data/npbin/baseball2005.tsv", separator="\t").filter(pl.col("ab1") >= 11)
    counts = players.select(ref_count=pl.col("ab1") - pl.col("h1"), alt_count="h1")
    predicted = birdbin.imbalance(counts, method="npbin-published", intervals=20).table["fraction"]
    errors = (predicted - players["h2"] / players["ab2"]) ** 2
    assert errors.filter(players["ab2"] >= 11).sum() == pytest.approx(1.734, abs=0.001)


@pytest.mark.parametrize(
    ("name", "expected_calls", "deviation"), [("npbin-published", 642, 56), ("ebo", 371, 25), ("ebe", 66, 23)]
)
def test_calls_are_near_the_papers_table_1(name, expected_calls, deviation):
    method, call_counts = IMBALANCE_METHODS[name], []
    for seed in range(4):
        counts, truth = simulate_sites(ImbalanceScenario(), np.random.default_rng(seed))
        fit = method.fit(counts, ImbalanceTest(), *[truth] * method.requires_truth)
        call_counts.append(np.sum(fit.columns["q_value"] <= 0.05))
    assert np.mean(call_counts) == pytest.approx(expected_calls, abs=2 * deviation)
