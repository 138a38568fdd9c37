import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr

import birdbin
from birdbin.models.haplotypes import combine_windows, estimate_interactions


@pytest.mark.parametrize("variant_count", [2, 3, 5])
def test_interaction_interval_counts_the_reference_once(variant_count):
    size, ref_variance, alt_variance = variant_count + 1, 0.04, 0.01
    se, fraction = np.full(size, np.sqrt(0.05)), np.full(size, 0.8)
    columns = estimate_interactions(np.zeros(size, int), np.eye(size)[0], np.zeros(size), se, fraction)
    expected_variance = size * alt_variance + (variant_count - 1) ** 2 * ref_variance
    assert columns["log2_high"][0] == pytest.approx(1.959964 * np.sqrt(expected_variance))


def test_combined_p_values_of_null_windows_are_valid():
    group, z_scores = np.repeat(np.arange(20_000), 3), np.random.default_rng(0).normal(size=60_000)
    p_values = combine_windows(group, z_scores, np.ones(len(group)), 2 * ndtr(-np.abs(z_scores)))["p_value"]
    assert 0.035 < np.mean(p_values < 0.05) < 0.055


def build_library(log2_effects):
    """Return deep counts in which the named constructs share a reference, among 200 null variants."""
    rng, names = np.random.default_rng(0), [*log2_effects, *(f"null{index}" for index in range(200))]
    effects, columns = np.append(list(log2_effects.values()), np.zeros(200)), {"variant": names}
    for sample in ("dna1", "dna2", "dna3", "rna1", "rna2", "rna3"):
        ref = rng.poisson(3000, len(names))
        ref[: len(log2_effects)] = ref[0]
        columns |= {
            f"{sample}_ref": ref,
            f"{sample}_alt": rng.poisson(3000 * 2 ** (effects * ("rna" in sample))),
        }
    return pl.DataFrame(columns)


def test_interactions_table_compares_haplotypes_with_their_variants():
    result = birdbin.effects(build_library({"a": 0.5, "b": -0.2, "c": 0, "a,b": 0.3, "a+c": 1.5, "a,d": 0.5}))
    table = result.tables["interactions"]
    assert table.select("haplotype", "status", "call").rows() == [
        ("a,b", "ok", "none"),
        ("a+c", "ok", "up"),
        ("a,d", "missing_variant", None),
    ]
    assert table["log2_effect"][:2].to_list() == pytest.approx([0, 1], abs=0.12)
    assert "combined" not in result.tables


def test_combined_table_has_one_call_for_a_variant_in_several_windows():
    counts = build_library({"a@left": 0, "a@right": -1, "b@left": 0, "b@right": 0})
    table = birdbin.effects(counts).tables["combined"]
    assert table.select("variant", "call", "construct_count")[:3].rows() == [
        ("a", "down", 2),
        ("b", "none", 2),
        ("null0", "none", 1),
    ]


def test_strands_of_a_table_of_alleles_are_combined():
    wide = build_library({"a": 1, "b": 1}).with_columns(
        pl.col("variant").replace("b", "a"),
        strand=pl.when(pl.col("variant") == "b").then(pl.lit("-")).otherwise(pl.lit("+")),
    )
    alleles = [
        wide.select(
            "variant",
            "strand",
            pl.col(f"^.*_{allele}$").name.map(lambda name: name[:4]),
            allele=pl.lit(allele),
        )
        for allele in ("ref", "alt")
    ]
    table = birdbin.effects(pl.concat(alleles)).tables["combined"]
    assert table.select("variant", "call", "construct_count").row(0) == ("a", "up", 2)
