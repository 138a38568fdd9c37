from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import birdbin
from birdbin.models.bird import published
from birdbin.models.calling import call_effects
from birdbin.models.registry import EFFECT_METHODS
from birdbin.options.effects import EffectTest
from tests.models.bird.dense import build_variant_counts, compute_dense_posterior, compute_relative_error

CASES = Path(__file__).parent / "cases"
METHODS = ["bird-published", "bird-no-shrinkage", "bird-nr1", "bird-nr2", "swift"]
HARD_CASES = {
    "common": ([400], [100], [90, 200, 150], [11, 31, 14]),
    "absent from DNA": ([500], [0], [90, 85, 78], [2, 0, 2]),
    "absent from RNA": ([83], [17], [30], [0]),
    "a mode on a plateau": ([0], [30], [131], [369]),
    "discordant replicates": ([300], [300], [100, 0, 55], [0, 100, 45]),
}

reads = st.one_of(st.integers(0, 3), st.integers(0, 1000), st.integers(0, 10**9))
replicate_lists = st.lists(st.tuples(reads, reads), min_size=1, max_size=6).filter(
    lambda replicates: np.sum(replicates) > 0
)


def compute_posterior(case, method="bird-published"):
    columns = call_effects(build_variant_counts(*case), EffectTest(method=method))
    return {name: values[0] for name, values in columns.items()}


def test_reference_cases():
    table = birdbin.effects(CASES / "bird_cases.txt", method="bird-published").table
    expected = pl.read_csv(CASES / "bird_cases.expected.tsv", separator="\t")
    assert table["variant"].to_list() == expected["variant"].to_list()
    assert compute_relative_error(table, expected).max() <= 1


@pytest.mark.parametrize("method", METHODS[:4])
@pytest.mark.parametrize("case", HARD_CASES.values(), ids=HARD_CASES)
def test_matches_dense_integration(case, method):
    assert (
        compute_relative_error(compute_posterior(case, method), compute_dense_posterior(*case, method)) <= 1
    )


@pytest.mark.parametrize(
    "case", [*HARD_CASES.values(), ([10**6], [90], [10**7], [3000])], ids=[*HARD_CASES, "deep"]
)
def test_swift_matches_its_sampler(case):
    b, a, m, k = (totals := np.array([sum(counts) for counts in case])) + (totals == 0).any()
    rng = np.random.default_rng(0)
    p = rng.beta(a + 1, b + 1, 400_000)
    q = rng.beta(p * (5.5 / p - 2) + k, (1 - p) * (5.5 / p - 2) + m)
    draws = np.log2(q / (1 - q) * (1 - p) / p)
    actual = compute_posterior(case, "swift")
    cdf = [
        np.mean(draws < value)
        for value in (actual["log2_low"], actual["log2_effect"], actual["log2_high"], 0)
    ]
    assert cdf == pytest.approx([0.025, 0.5, 0.975, actual["prob_down"]], abs=0.003)


def test_a_billion_reads_reach_the_normal_limit():
    actual = compute_posterior(([6 * 10**8], [4 * 10**8], [5 * 10**8], [5 * 10**8]), "bird-nr1")
    half_width = 1.959964 * np.sqrt(1 / 6e8 + 1 / 4e8 + 2 / 5e8) / np.log(2)
    assert actual["log2_effect"] == pytest.approx(np.log2(1.5), abs=half_width / 100)
    assert actual["log2_high"] - actual["log2_low"] == pytest.approx(2 * half_width, rel=0.005)


@given(replicate_lists, replicate_lists, st.sampled_from(METHODS))
def test_any_counts_give_a_proper_posterior(dna, rna, method):
    actual = compute_posterior((*zip(*dna, strict=True), *zip(*rna, strict=True)), method)
    assert -90 < actual["log2_low"] < actual["log2_effect"] < actual["log2_high"] < 90
    assert actual["prob_down"] + actual["prob_up"] == pytest.approx(1)
    assert 0 <= actual["prob_regulatory"] <= max(actual["prob_down"], actual["prob_up"]) + 1e-12


@given(replicate_lists, replicate_lists)
def test_swapping_alleles_mirrors_the_posterior(dna, rna):
    (dna_ref, dna_alt), (rna_ref, rna_alt) = zip(*dna, strict=True), zip(*rna, strict=True)
    actual, swapped = (
        compute_posterior((dna_ref, dna_alt, rna_ref, rna_alt)),
        compute_posterior((dna_alt, dna_ref, rna_alt, rna_ref)),
    )
    assert (swapped["log2_low"], swapped["prob_up"]) == pytest.approx(
        (-actual["log2_high"], actual["prob_down"]), abs=1e-3
    )


def test_empty_replicates_and_their_order_have_no_effect():
    expected = compute_posterior(([400], [100], [90, 200], [11, 31]))
    assert compute_posterior(([150, 250], [60, 40], [200, 0, 90], [31, 0, 11])) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["bird-published", "bird-mcmc"])
def test_the_plotted_density_is_the_posterior(method):
    counts = build_variant_counts(*HARD_CASES["common"])
    effect, density = published.compute_published_density(EFFECT_METHODS[method], counts.dna, counts.rna)
    cdf = np.cumsum(density) * (effect[1] - effect[0])
    assert cdf[-1] == pytest.approx(1, abs=0.01)
    assert np.interp(0.5, cdf, effect) == pytest.approx(
        compute_posterior(HARD_CASES["common"])["log2_effect"], abs=0.02
    )


def test_a_method_without_a_published_posterior_has_no_density():
    counts = build_variant_counts(*HARD_CASES["common"])
    with pytest.raises(TypeError, match="Ratio"):
        published.compute_published_density(EFFECT_METHODS["ratio"], counts.dna, counts.rna)


def test_tewhey_has_the_papers_fraction_of_calls(shared):
    table = birdbin.effects(shared / "data/bird/tewhey2016.tsv", method="bird-published").table
    assert table["call"].is_in(["up", "down"]).sum() == pytest.approx(447, abs=3)
